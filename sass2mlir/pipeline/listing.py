"""A disassembly, as text or JSON, a kernel at a time so that a large cubin needs little memory."""

import functools
import json
from collections.abc import Iterable, Iterator

from sass2mlir.binary.function import Function
from sass2mlir.ir.attributes import spell_control
from sass2mlir.isa.codec import decode
from sass2mlir.isa.control import control_of
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import NAME_OF, Register
from sass2mlir.isa.render import render_all
from sass2mlir.kernel.load import words_of
from sass2mlir.pipeline.names import printable

LISTING_VERSION = 1


def as_text(functions: Iterable[Function], controls: bool) -> Iterator[str]:
    for function in functions:
        words = words_of(function)
        lines = [f"  /*{offset:04x}*/  {text} ;" for offset, text in render_all(words)]
        if controls:
            lines = [
                f"{line:<80} // {spell_control(control_of(word))}"
                for line, word in zip(lines, words, strict=True)
            ]
        yield "\n".join([f"{printable(function.name)}:", *lines, "\n"])


def as_json(functions: Iterable[Function]) -> Iterator[str]:
    """Written by hand, since an instruction's text needs no escapes and its effects repeat."""
    yield f'{{"version": {LISTING_VERSION}, "kernels": ['
    for number, function in enumerate(functions):
        words = words_of(function)
        entries = [
            f'{{"offset": {offset}, "text": "{text}", {effects}}}'
            for (offset, text), effects in zip(render_all(words), map(_effects, words), strict=True)
        ]
        head = f'{"," * (number > 0)}\n{{"name": {json.dumps(function.name)}, "instructions": [\n'
        yield head + ",\n".join(entries) + "]}"
    yield "]}\n"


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
