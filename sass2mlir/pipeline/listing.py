"""A disassembly, as text or JSON, a kernel at a time so that a large cubin needs little memory."""

import functools
import json
from collections.abc import Iterable, Iterator

from sass2mlir.ir.attributes import spell_control
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operation
from sass2mlir.isa.registers import NAME_OF, Register
from sass2mlir.isa.text import render
from sass2mlir.kernel.model import Kernel
from sass2mlir.pipeline.documents import REPORT_VERSION
from sass2mlir.pipeline.tables import printable


def as_text(kernels: Iterable[Kernel], controls: bool) -> Iterator[str]:
    for kernel in kernels:
        lines = [f"{printable(kernel.name)}:"]
        for index, (operation, control, _) in enumerate(kernel.instructions):
            offset = index * WORD_BYTES
            line = f"  /*{offset:04x}*/  {render(operation, control, offset)} ;"
            lines.append(f"{line:<80} // {spell_control(control)}" if controls else line)
        yield "\n".join(lines) + "\n\n"


def as_json(kernels: Iterable[Kernel]) -> Iterator[str]:
    """Written by hand, since an instruction's text needs no escapes and its effects repeat."""
    yield f'{{"version": {REPORT_VERSION}, "kernels": ['
    for number, kernel in enumerate(kernels):
        entries = [
            f'{{"offset": {offset}, "text": "{render(operation, control, offset)}", {_effects(operation)}}}'
            for offset, (operation, control, _) in zip(
                range(0, len(kernel.function.text), WORD_BYTES), kernel.instructions, strict=True
            )
        ]
        head = f'{"," * (number > 0)}\n{{"name": {json.dumps(kernel.name)}, "instructions": [\n'
        yield head + ",\n".join(entries) + "]}"
    yield "]}\n"


@functools.lru_cache(maxsize=1 << 16)
def _effects(operation: Operation) -> str:
    effects = operation.effects
    filling = _fill_predicate(operation)
    writes, keeps = effects.writes + filling, (effects.writes if effects.keeps_old else ()) + filling
    head = f'"known": {"true" if operation.known else "false"}, "reads": {_names(effects.reads)}'
    return f'{head}, "writes": {_names(writes)}, "keeps": {_names(keeps)}'


def _fill_predicate(operation: Operation) -> tuple[Register, ...]:
    """nvdisasm lists a load's zero-fill predicate as written, so we do too, and as keeping its value."""
    if operation.opcode not in ("LD", "LDG", "LDGSTS") or operation.operands[-1].kind is not Kind.REGISTER:
        return ()
    return tuple(use.first for use in operation.effects.uses if use.operand == len(operation.operands) - 1)


@functools.lru_cache(maxsize=1 << 16)
def _names(registers: tuple[Register, ...]) -> str:
    return "[" + ", ".join([f'"{NAME_OF[register]}"' for register in dict.fromkeys(registers)]) + "]"
