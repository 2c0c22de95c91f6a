"""Small launches for a kernel that came with none. They are guesses: good for a witness, not a proof."""

import math
from collections.abc import Iterator
from itertools import chain, repeat

from sass2mlir.binary import attributes
from sass2mlir.binary.function import PARAMETERS, Function
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import Register
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.moves import moved
from sass2mlir.launch.model import POINTER_SIZE, Argument, Buffer, Dimensions, Element, Fill, Launch, Pointer
from sass2mlir.launch.scalars import pack_float
from sass2mlir.machine.threads import WARP

# For the first integer and for the others: round, odd, enough for an unrolled loop, and too few for one.
_COUNTS = ((256, 24), (67, 67), (1300, 3), (24, 256))
_FACTOR = 0.375
_THREADS, _MOST_THREADS = 128, 256
_BUFFER_ELEMENTS = 1 << 16
_DYNAMIC_SHARED = 16 << 10
_INTEGERS = {1: Element.U8, 2: Element.I16, 4: Element.I32, 8: Element.I64}
_FLOATS = {"D": Element.F64, "H": Element.F16, "F": Element.F32}
_ARITHMETIC = ("ADD", "MUL", "FMA", "SETP", "MNMX", "CHK", "MMA")


def invented_launches(function: Function) -> Iterator[Launch]:
    """None if a parameter is a struct, whose fields cannot be told."""
    parameters = attributes.parameters(function)
    if not function.is_entry or any(parameter.size not in _INTEGERS for parameter in parameters):
        return
    operations = [operation for operation, _, _ in decode_kernel(function).instructions]
    pointers, floats = _roles(operations)
    formats = [format for operation in operations if (format := _format_of(operation))]
    element = next((each for each in _FLOATS.values() if each in formats), Element.I32)
    specials = {mark for operation in operations for operand in operation.operands for mark in operand.marks}
    x, y, z = (1 + (f"SR_CTAID.{axis}" in specials) for axis in "XYZ")
    block, cluster = _block(function, "SR_TID.Y" in specials), attributes.required_cluster(function)

    def argument(name: str, offset: int, size: int, counts: Iterator[int]) -> Argument:
        if size == POINTER_SIZE and offset in pointers:
            buffer = Buffer(name, element, _BUFFER_ELEMENTS, Fill.UNIFORM)
            return Argument(name, bytes(size), (Pointer(0, buffer),))
        if (kind := floats.get(offset)) and kind.size == size:
            return Argument(name, pack_float(kind, _FACTOR), scalar=kind)
        return Argument(name, (next(counts) % 256**size).to_bytes(size, "little"), scalar=_INTEGERS[size])

    series = (chain([first], repeat(others)) for first, others in _COUNTS)
    lists = (
        tuple(argument(f"arg{n}", *each, counts) for n, each in enumerate(parameters)) for counts in series
    )
    for arguments in dict.fromkeys(lists):
        yield Launch(function.name, cluster or (x, y, z), block, _DYNAMIC_SHARED, arguments)


def _block(function: Function, has_rows: bool) -> Dimensions:
    if required := attributes.required_threads(function):
        return required
    threads = min(math.prod(attributes.max_threads(function) or [_THREADS]), _MOST_THREADS)
    return (WARP, threads // WARP, 1) if has_rows and threads >= WARP else (threads, 1, 1)


def _format_of(operation: Operation) -> Element | None:
    is_arithmetic = operation.opcode[1:].startswith(_ARITHMETIC) and moved(operation) is None
    return _FLOATS.get(operation.opcode[:1]) if is_arithmetic else None


def _roles(operations: list[Operation]) -> tuple[set[int], dict[int, Element]]:
    """The offsets of the parameters that are added into an address, and of those that are used as floats.

    One pass in the order of the text is enough for a guess.
    """
    held: dict[Register, set[int]] = {}
    pointers: set[int] = set()
    floats: dict[int, Element] = {}
    for operation in operations:
        sources = [set[int]() for _ in operation.operands]
        for first, _, position in operation.effects.uses:
            if position >= 0:
                sources[position] |= held.get(first, set())
        for operand, offsets in zip(operation.operands, sources, strict=True):
            if operand.kind is Kind.CONSTANT and operand.bank == 0:
                offsets.add(operand.value - PARAMETERS)
            if operand.kind in (Kind.ADDRESS, Kind.DESCRIBED):
                pointers |= offsets
        passed = set[int]().union(*sources[_first_addend(operation) :])
        if format := _format_of(operation):
            floats = dict.fromkeys(passed, format) | floats
        if format or Trait.LOADS in traits_of(operation):
            passed = set()
        for word, register in enumerate(operation.effects.writes):
            own = {offset + 4 * word for offset in passed} if operation.opcode.endswith("LDC") else passed
            held[register] = own | held.get(register, set()) if operation.guarded else own
    return pointers, floats


def _first_addend(operation: Operation) -> int:
    """What is scaled is no pointer."""
    if operation.opcode.endswith("IMAD") and "IADD" not in operation.modifiers:
        is_sum = any(operand.kind is Kind.INTEGER and operand.value == 1 for operand in operation.operands)
        return 0 if is_sum else len(operation.operands) - 1 - ("X" in operation.modifiers)
    return 3 if operation.opcode.endswith("LEA") else 0
