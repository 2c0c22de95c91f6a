"""A few lines of SASS as a kernel that runs: it loads what they read, and stores what they write."""

import re
from collections.abc import Iterable, Iterator, Sequence

from sass2mlir.authoring.spelling import read_instruction
from sass2mlir.authoring.views import Kernel
from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.function import PARAMETERS
from sass2mlir.codegen.controls import fresh_controls
from sass2mlir.emit.drafts import intent_of
from sass2mlir.emit.emitter import emit
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.isa.operation import EncodingError, Operation
from sass2mlir.isa.registers import (
    FILE_OF,
    NAME_OF,
    REGISTER_NAMED,
    STACK_POINTER,
    File,
    Register,
    registers_in,
)
from sass2mlir.kernel.draft import Listing
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.pipeline import files
from sass2mlir.pipeline.batch import check
from sass2mlir.pipeline.binaries import Binary, load
from sass2mlir.tiles.generation import assembler

_NAME = "sass2mlir_snippet"
_THREADS = 64
_SPARE = 4  # registers that the snippet does not name, for a pass to use
_EMPTY_KERNEL = f"""
.version 8.0
.target sm_90a
.address_size 64
.visible .entry {_NAME}(.param .u64 inputs, .param .u64 outputs) .reqntid {_THREADS} {{ ret; }}
"""

_JUMP = re.compile(r"(.*\bBRA\b.*?)(\w+)")


def assemble(text: str, *, outputs: Iterable[str] | None = None) -> Binary:
    """Instructions end at a newline or a semicolon, and a BRA may name a label. Control codes are assigned.

    Each register begins with test data. `outputs` are compared: by default, all that they write.
    """
    lines = list(_read(text))
    operations = [operation for _, operation, _ in lines if operation]
    read = written = 0
    for effects in (operation.effects for operation in operations):
        read, written = read | effects.read_mask, written | effects.write_mask
    if (read | written) >> STACK_POINTER & 1:
        raise BadInputError("R1 is the stack pointer, so a snippet cannot use it")
    kept = list(registers_in(written) if outputs is None else map(_register, _listed(outputs)))
    frame = _Frame(list(dict.fromkeys([*registers_in(read | written), *kept])))
    listing = Listing()
    _add(listing, frame.opening(), "first line")
    for label, operation, target in lines:
        listing.label(label)
        if operation:
            listing.add(operation, target)
    _add(listing, (), "past the last line")
    for line in frame.closing(kept):
        listing.add(read_instruction(line))
    if missing := {target for *_, target in lines if target} - listing.labels.keys():
        raise BadInputError(f"the snippet has no label '{min(missing)}'")
    image = _image(listing)
    if reasons := [reason for kernel in check(image).kernels for reason in kernel.reasons]:
        raise BadInputError(f"the snippet is no sound kernel: {reasons[0]}")
    return load(image)


def is_snippet(kernel: Kernel) -> bool:
    return kernel.name == _NAME


def own_lines(lines: Sequence[str]) -> Sequence[str]:
    """Of a snippet's listing, those between the two branches that fence it in."""
    fences = [index for index, line in enumerate(lines) if line.startswith("BRA ")]
    return lines[fences[0] + 1 : fences[-1]]


def _read(text: str) -> Iterator[tuple[str | None, Operation | None, str | None]]:
    """Each line's label, its instruction, and the label that it names."""
    for raw in re.split(r"[;\n]", re.sub(r"(#|//).*|/\*.*?\*/", "", text)):
        label, _, line = (part.strip() for part in raw.rpartition(":"))
        jump = _JUMP.fullmatch(line)
        try:
            yield (
                label or None,
                read_instruction(f"{jump[1]}0x0" if jump else line) if line else None,
                jump and jump[2],
            )
        except EncodingError as error:
            raise BadInputError(f"{line}: {error}") from None


def _listed(names: Iterable[str]) -> Iterable[str]:
    return names.replace(",", " ").split() if isinstance(names, str) else names


def _register(name: str) -> Register:
    if name not in REGISTER_NAMED:
        raise BadInputError(f"there is no register '{name}'")
    return REGISTER_NAMED[name]


def _add(listing: Listing, lines: Iterable[str], fence: str) -> None:
    """No pass moves an instruction past the branch."""
    for line in lines:
        listing.add(read_instruction(line))
    listing.add(read_instruction("BRA 0x0"), fence)
    listing.label(fence)


def _image(listing: Listing) -> bytes:
    cubin = Cubin.parse(assembler.assemble(_EMPTY_KERNEL))
    try:
        kernel = decode_kernel(emit(decode_kernel(cubin.functions[0]), intent_of(listing.lines(), {})))
        return files.assemble(cubin, [emit(kernel, fresh_controls(kernel, lower(lift(kernel))))])
    except RefusalError as refusal:
        raise BadInputError(f"the snippet is no sound kernel: {refusal.reason}") from None


class _Frame:
    """The code around a snippet. Each register has a row of the buffers, and each thread a column."""

    def __init__(self, registers: list[Register]) -> None:
        if strangers := [each for each in registers if FILE_OF[each] not in (File.R, File.P, File.UR)]:
            raise BadInputError(f"a snippet cannot use {NAME_OF[strangers[0]]}: compile CUDA C++ for that")
        self._registers = registers
        highest = {
            file: max((r - file.first for r in registers if FILE_OF[r] is file), default=1) for file in File
        }
        first = highest[File.R] + _SPARE | 1
        self._address, self._value = f"R{first + 1}", f"R{first + 3}"
        self._descriptor = f"UR{(highest[File.UR] | 1) + 1}"

    def opening(self) -> Iterator[str]:
        yield from ("LDC R1, c[0x0][0x28]", f"ULDC.64 {self._descriptor}, c[0x0][0x208]")
        yield f"LDC.64 {self._address}, c[0x0][{PARAMETERS:#x}]"
        for name, cell in self._cells(self._registers, File.UR):
            yield from (f"LDG.E {self._value}, {cell}", f"R2UR {name}, {self._value}")
        yield from self._to_the_column()
        for name, cell in self._cells(self._registers, File.P):
            yield from (
                f"LDG.E {self._value}, {cell}",
                f"LOP3.LUT {name}, RZ, {self._value}, 0x1001, RZ, 0xc0, !PT",
            )
        yield from (f"LDG.E {name}, {cell}" for name, cell in self._cells(self._registers, File.R))

    def closing(self, outputs: list[Register]) -> Iterator[str]:
        yield f"LDC.64 {self._address}, c[0x0][{PARAMETERS + 8:#x}]"
        yield from self._to_the_column()
        yield from (f"STG.E {cell}, {name}" for name, cell in self._cells(outputs, File.R))
        for file, copy in ((File.P, "SEL {}, RZ, 0x1, !{}"), (File.UR, "MOV {}, {}")):
            for name, cell in self._cells(outputs, file):
                yield from (copy.format(self._value, name), f"STG.E {cell}, {self._value}")
        yield "EXIT"

    def _to_the_column(self) -> Iterator[str]:
        yield f"S2R {self._value}, SR_TID.X"
        yield f"IMAD.WIDE.U32 {self._address}, {self._value}, 0x4, {self._address}"

    def _cells(self, registers: list[Register], file: File) -> Iterator[tuple[str, str]]:
        for each in (each for each in registers if FILE_OF[each] is file):
            row = self._registers.index(each) * _THREADS * 4
            yield NAME_OF[each], f"desc[{self._descriptor}][{self._address}.64+{row:#x}]"
