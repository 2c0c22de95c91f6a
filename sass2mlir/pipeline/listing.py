"""A disassembly, as text or JSON, a kernel at a time so that a large cubin needs little memory."""

import functools
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sass2mlir.binary.function import Function
from sass2mlir.ir.attributes import spell_control
from sass2mlir.isa.codec import decode
from sass2mlir.isa.control import control_of
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import NAME_OF, Register
from sass2mlir.isa.render import render_all
from sass2mlir.kernel.load import words_of
from sass2mlir.pipeline.names import printable
from sass2mlir.pipeline.selection import Selection
from sass2mlir.pipeline.spreading import Batch, Progress, Task, spread

if TYPE_CHECKING:
    from concurrent.futures import Executor

LISTING_VERSION = 1
_SWELLING = 8  # bytes of JSON for each of code


def listing(
    selection: Selection,
    *,
    as_json: bool = False,
    controls: bool = False,
    executor: "Executor | None" = None,
    progress: Progress | None = None,
) -> Iterator[str]:
    render = _kernel_json if as_json else functools.partial(kernel_text, controls=controls)
    batches = (
        Batch(
            None,
            [Task(functools.partial(render, each, part.label), len(each.text))],
            _SWELLING * len(each.text),
        )
        for part in selection.parts
        for each in part.functions()
    )
    kernels = (text for _, (text,) in spread(batches, executor, progress))
    holdings = selection.holdings
    if not as_json:
        yield from kernels
        yield from (f"// {line}\n" for line in (holdings.lines() if holdings else ()))
        return
    yield f'{{"version": {LISTING_VERSION}, "kernels": ['
    yield from (f"{',' * (number > 0)}\n{text}" for number, text in enumerate(kernels))
    yield f'], "container": {json.dumps(holdings.document())}}}\n' if holdings else "]}\n"


def kernel_text(function: Function, member: str | None = None, controls: bool = False) -> str:
    words = words_of(function)
    lines = [f"  /*{offset:04x}*/  {text} ;" for offset, text in render_all(words)]
    if controls:
        lines = [
            f"{line:<80} // {spell_control(control_of(word))}"
            for line, word in zip(lines, words, strict=True)
        ]
    return "\n".join([f"{printable(function.name)}:{f'  // in {member}' if member else ''}", *lines, "\n"])


def _kernel_json(function: Function, member: str | None) -> str:
    """Written by hand, since an instruction's text needs no escapes and its effects repeat."""
    words = words_of(function)
    entries = [
        f'{{"offset": {offset}, "text": "{text}", {effects}}}'
        for (offset, text), effects in zip(render_all(words), map(_effects, words), strict=True)
    ]
    place = f', "member": {json.dumps(member)}' if member else ""
    return f'{{"name": {json.dumps(function.name)}{place}, "instructions": [\n' + ",\n".join(entries) + "]}"


@functools.lru_cache(maxsize=1 << 16)
def _effects(word: int) -> str:
    operation = decode(word)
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
