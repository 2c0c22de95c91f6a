"""A cubin as nvdisasm and cuobjdump print it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tools.toolchain import CUOBJDUMP, NVDISASM, output_of

WORD = 16
_SECTION = re.compile(r"^//-+ (\S+) +-+$", re.MULTILINE)
_LINE = re.compile(
    r"^(?:(?P<label>\S+):$"
    r"|\s+/\*[0-9a-f]+\*/ +(?P<instruction>[^;\n]*);.*\n\s+/\* (?P<high>0x\w+) \*/"
    r"|\s+//## (?P<location>.*)"
    r"|\s+//-+ nvinfo : (?P<attribute>\w+)"
    r"|\s+(?:/\*[0-9a-f]+\*/)?\s*(?P<directive>\.\w+.*))",
    re.MULTILINE,
)
_FRAME_ENTRY = re.compile(r"^ Debug Frame .* Entry\n((?:  .*\n)*)", re.MULTILINE)
_FIELD = re.compile(r"^  ([\w ]+): +(\S+)", re.MULTILINE)
_ADDEND = re.compile(r"^(0x\w+) +\S+ +R_CUDA_64 +(0x\w+)", re.MULTILINE)
_LENGTH_BYTES, _START_AT = 12, 20  # in an entry of 64-bit DWARF
_ADVANCE = re.compile(r"DW_CFA_advance_loc\d? delta (-?\d+)")


class Instruction(NamedTuple):
    text: str
    high_word: str  # holds the control code, which tells one NOP from another
    source_lines: tuple[str, ...]  # from .debug_line, innermost first
    ptx_line: str  # from .nv_debug_line_sass


class Directive(NamedTuple):
    text: str
    attribute: str  # the one that it is part of, if any


class Position(NamedTuple):
    section: str
    offset: int


class Frame(NamedTuple):
    symbol: str
    start: int
    end: int
    rows: tuple[int, ...]


@dataclass
class Listing:
    code: dict[str, list[Instruction]] = field(default_factory=dict)
    directives: dict[str, list[Directive]] = field(default_factory=dict)
    labels: dict[str, Position] = field(default_factory=dict)  # those in code, symbols included
    frames: list[Frame] = field(default_factory=list)


def read_listing(cubin: Path) -> Listing:
    listing = Listing(frames=_read_frames(output_of(CUOBJDUMP, "-elf", cubin)))
    _, *parts = _SECTION.split(output_of(NVDISASM, "-hex", "-gi", "-gp", cubin))
    for section, body in zip(parts[::2], parts[1::2], strict=True):
        _read_section(listing, section, body)
    return listing


def _read_section(listing: Listing, section: str, body: str) -> None:
    is_code = section.startswith(".text.")
    code = listing.code.setdefault(section, []) if is_code else []
    directives = listing.directives.setdefault(section, [])
    source_lines: tuple[str, ...] = ()
    fresh: list[str] = []
    ptx_line = attribute = ""
    for label, instruction, high, location, begun, directive in _LINE.findall(body):
        if instruction:
            if fresh:
                source_lines, fresh = tuple(fresh), []
            code.append(Instruction(" ".join(instruction.split()), high, source_lines, ptx_line))
        elif directive:
            directives.append(Directive(" ".join(directive.split()), attribute))
        elif label and is_code:
            listing.labels[label] = Position(section, len(code) * WORD)
        elif ".nv_debug_ptx_txt" in location:
            ptx_line = location
        elif location:
            fresh.append(location)
        attribute = begun or attribute


def _read_frames(dump: str) -> list[Frame]:
    """An entry starts where its relocation says: newer toolkits leave another number in the entry itself."""
    relocations = dump.partition("\n.section .rela.debug_frame")[2].partition("\n\n")[0]
    starts = {int(place, 16): int(addend, 16) for place, addend in _ADDEND.findall(relocations)}
    frames = []
    at, scale = 0, 1
    for entry in _FRAME_ENTRY.findall(dump.partition("\n.section .debug_frame")[2]):
        fields = dict(_FIELD.findall(entry))
        scale = int(fields.get("code align factor", scale))
        if "function" in fields:
            rows = [start := starts[at + _START_AT]]
            for delta in _ADVANCE.findall(entry):
                rows.append((rows[-1] + int(delta) * scale) % (1 << 32))
            frames.append(
                Frame(fields["function"], start, start + int(fields["address_range"], 16), tuple(rows[1:]))
            )
        at += _LENGTH_BYTES + int(fields["length"])
    return frames
