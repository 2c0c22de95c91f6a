"""Whether a kernel would do the same in a second copy of its module.

A copy has variables of its own, which miss whatever the host and the other kernels put in the first one's.
So the kernel's code, and all that it calls, must reach none. Its arguments' pointers lead where they did.
"""

import re
from collections.abc import Iterator

from sass2mlir.binary import attributes
from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.data import ModuleData, read_module_data
from sass2mlir.binary.function import Function
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operand, Operation
from sass2mlir.isa.registers import RZ, URZ
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.moves import moved_integer
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.tracing import Tracer
from sass2mlir.kernel.transfers import refusal
from sass2mlir.launch.model import POINTER_SIZE

_DRIVER_BANK, _COMPILER_BANK, _USER_BANK, _ADDRESS_BANK = 0, 2, 3, 4
_USER_BANK_ADDRESS = range(0xD0, 0xD8)  # in bank 0: ptxas adds it to make a pointer to a __constant__
_BANK_FROM_INDEX = frozenset(("IL", "IS", "ISL"))
_CALLEE = 75  # the type of relocation
_DRIVER_FUNCTIONS = frozenset(("vprintf", "__assertfail", "malloc", "free"))
# What nvcc and Triton call string literals and the tables of the math library. No program can write to those.
_LITERAL = re.compile(
    r"\$str(\$\d+)?|__unnamed_\d+|__cudart_\w+|(assert(Message|File|Func)|printf(Format|Prefix))_\d+"
)


def require_self_contained(cubin: Cubin, function: Function) -> None:
    """Raises RefusalError unless the function is known to reach no variable of its module."""
    data, reached = read_module_data(cubin.data), [function]
    for caller in reached:
        kernel = decode_kernel(caller)
        _require_plain_instructions(kernel, data)
        for offset, kind, symbol, _ in caller.relocations:
            callees = [each for each in cubin.functions if each.name == symbol] if kind == _CALLEE else []
            reached += [callee for callee in callees if callee not in reached]
            if not callees and caller.origin_of(symbol) is None:
                _require_harmless(symbol, data, offset // WORD_BYTES)


def _require_plain_instructions(kernel: Kernel, data: ModuleData) -> None:
    linked = {relocation.offset for relocation in kernel.function.relocations if relocation.type == _CALLEE}
    linked.update(offset for (offset,) in attributes.entries(kernel.function, attributes.Id.SYSCALL_OFFSETS))
    for index, (operation, _, _) in enumerate(kernel.instructions):
        if not operation.known:
            raise refusal("an unknown instruction may use its module's variables", index)
        if _leaves_function(operation) and index * WORD_BYTES not in linked:
            raise refusal("it calls through a pointer, to code that may use its module's variables", index)
        for operand in operation.operands:
            if operand.kind in (Kind.CONSTANT, Kind.BINDLESS):
                _require_plain_constant(kernel, data, index, operand)


def _leaves_function(operation: Operation) -> bool:
    is_absolute_call = operation.opcode == "CALL" and "ABS" in operation.modifiers
    return is_absolute_call or operation.opcode in ("JMP", "JMX", "JMXU")


def _require_plain_constant(kernel: Kernel, data: ModuleData, index: int, operand: Operand) -> None:
    modifiers = kernel.instructions[index].operation.modifiers
    if operand.kind is Kind.BINDLESS or _BANK_FROM_INDEX.intersection(modifiers):
        raise refusal("it reads a constant bank that is chosen at run time", index)
    takes_address = operand.bank == _DRIVER_BANK and operand.value in _USER_BANK_ADDRESS
    if operand.bank == _USER_BANK or takes_address:
        raise refusal(_not_shared("a __constant__ variable"), index)
    if operand.bank == _ADDRESS_BANK:
        _require_harmless_addresses(kernel, data, index, operand)
    elif operand.bank not in (_DRIVER_BANK, _COMPILER_BANK):
        raise refusal(_not_shared(f"constant bank {operand.bank}"), index)


def _require_harmless_addresses(kernel: Kernel, data: ModuleData, index: int, operand: Operand) -> None:
    bank = data.sections.get(f".nv.constant{_ADDRESS_BANK}")
    symbols = {relocation.offset: relocation.symbol for relocation in bank.relocations} if bank else {}
    for offset in _offsets(kernel, index, operand):
        if offset is None or (entry := offset - offset % POINTER_SIZE) not in symbols:
            raise refusal("it takes an address from its module that cannot be traced", index)
        _require_harmless(symbols[entry], data, index)


def _offsets(kernel: Kernel, index: int, operand: Operand) -> Iterator[int | None]:
    """All that a constant operand may read, with None for one that is not known."""
    registers = [register for register in operand.registers if register not in (RZ, URZ)]
    if not registers:
        yield operand.value
        return
    tracer = Tracer(outline := kernel.analysis(Outline))
    for routine in outline.routines:
        if outline.block_of[index] in outline.body(routine):
            definitions, arguments = tracer.sources(routine, [(index, registers[0])])
            bases = [moved_integer(outline.operations[definition]) for definition in definitions]
            if arguments or outline.patched & definitions:
                yield None
            yield from (None if base is None else base + operand.value for base in bases)


def _require_harmless(symbol: str, data: ModuleData, index: int) -> None:
    section = data.symbols[symbol].section if symbol in data.symbols else None
    if section is None and symbol in _DRIVER_FUNCTIONS:
        return
    if section == ".nv.global.init" and _LITERAL.fullmatch(symbol):
        return
    if section is None or not section.startswith(".nv.shared"):
        raise refusal(_not_shared(symbol), index)


def _not_shared(what: str) -> str:
    return f"it uses {what}, which a second copy of its module would not share"
