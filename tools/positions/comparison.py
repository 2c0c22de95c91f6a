"""Hold each kind of code position in a padded cubin to the original's."""

import re
import struct
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tools.positions.alignment import Alignment
from tools.positions.listing import WORD, Directive, Instruction, Listing, Position, read_listing

_NAME = re.compile(r"[.$\w]+")
_OPCODE = re.compile(r"(?:@\S+ )?(\w+)")
_MOVE = re.compile(r"((?:@\S+ )?(?:U?MOV|IMAD\.MOV)\S* .*, )(0x[0-9a-f]+)$")
_BASE = re.compile(r"(BRXU?\S* [^`]*?)(-?0x[0-9a-f]+)")  # before linking it is printed with labels instead
_DATA_LABEL = re.compile(r"\.L_\d+")
_TABLE_SECTION = ".nv.constant2."


@dataclass
class Comparison:
    misplaced: list[str] = field(default_factory=list)
    compared: Counter[str] = field(default_factory=Counter)  # positions, by kind
    inserted: int = 0  # NOPs


def misplaced(original: Path, padded: Path) -> list[str]:
    return compare(original, padded).misplaced


def compare(original: Path, padded: Path) -> Comparison:
    old = read_listing(original)
    try:
        new = read_listing(padded)
    except subprocess.CalledProcessError as error:
        return Comparison([f"{Path(error.cmd[0]).name} rejects the padded cubin: {error.stderr.strip()}"])
    return _Comparer(old, new).run()


class _Comparer:
    def __init__(self, old: Listing, new: Listing) -> None:
        self._old, self._new = old, new
        self._result = Comparison()
        self._alignments: dict[str, Alignment] = {}

    def run(self) -> Comparison:
        if list(self._old.directives) != list(self._new.directives):
            return Comparison(["the two cubins have different sections"])
        for section, code in self._old.code.items():
            try:
                self._alignments[section] = Alignment(code, self._new.code[section])
            except ValueError as error:
                return Comparison([f"{section}: {error}"])
            self._result.inserted += self._alignments[section].inserted
        for section in self._old.code:
            self._instructions(section)
            self._return_addresses(section)
        for section in self._old.directives:
            self._directives(section)
        self._symbols()
        self._frames()
        return self._result

    def _judge(self, kind: str, is_right: bool, where: str) -> None:
        self._result.compared[kind] += 1
        if not is_right:
            self._result.misplaced.append(f"{kind}: {where}")

    def _position(self, kind: str, old: Position, new: Position, *, exact: bool = False) -> None:
        alignment = self._alignments[old.section]
        is_same = alignment.is_same_instruction if exact else alignment.is_same_destination
        is_right = old.section == new.section and is_same(old.offset, new.offset)
        self._judge(kind, is_right, f"{old.section}+{old.offset:#x} became {new.offset:#x}")

    def _labelled(self, kind: str, old: str, new: str, *, exact: bool = False) -> None:
        """Two lines must be equal but for their labels, and those must name the same places."""
        old_shape, old_positions = _split(old, self._old)
        new_shape, new_positions = _split(new, self._new)
        if old_shape != new_shape:
            self._result.misplaced.append(f"{kind}: `{old}` became `{new}`")
            return
        for before, after in zip(old_positions, new_positions, strict=True):
            self._position(kind, before, after, exact=exact)

    def _instructions(self, section: str) -> None:
        old_code, new_code = self._old.code[section], self._new.code[section]
        for old_index, new_index in self._alignments[section].pairs:
            old, new = old_code[old_index], new_code[new_index]
            if old.source_lines or new.source_lines or old.ptx_line or new.ptx_line:
                self._lines(f"{section}+{old_index * WORD:#x}", old, new)
            if old.text != new.text or "(" in old.text or "BRX" in old.text:
                self._instruction(section, old.text, new.text, old_index, new_index)

    def _instruction(self, section: str, old: str, new: str, old_index: int, new_index: int) -> None:
        if (old_move := _MOVE.match(old)) and (new_move := _MOVE.match(new)) and old_move[1] == new_move[1]:
            return  # a changed immediate is judged as a return address
        if (old_base := _BASE.search(old)) and (new_base := _BASE.search(new)):
            bases = (int(old_base[2], 16) + old_index * WORD, int(new_base[2], 16) + new_index * WORD)
            self._judge("BRX base", bases[0] == bases[1], f"{section}+{old_index * WORD:#x}")
            old, new = _BASE.sub(r"\1", old, 1), _BASE.sub(r"\1", new, 1)
        self._labelled("relocation" if "32@" in old else _opcode(old), old, new)

    def _lines(self, where: str, old: Instruction, new: Instruction) -> None:
        self._judge(".debug_line", old.source_lines == new.source_lines, where)
        self._judge(".nv_debug_line_sass", old.ptx_line == new.ptx_line, where)

    def _return_addresses(self, section: str) -> None:
        """A move of the offset after a call. Constants may equal one, so one such move must follow it."""
        old_code, new_code, alignment = (
            self._old.code[section],
            self._new.code[section],
            self._alignments[section],
        )
        sites = {(index + 1) * WORD for index, old in enumerate(old_code) if _calls_a_routine(old.text)}
        loaded: dict[int, set[int]] = {}
        for old_index, new_index in alignment.pairs:
            old, new = old_code[old_index].text, new_code[new_index].text
            if (sites or old != new) and (before := _MOVE.match(old)) and (after := _MOVE.match(new)):
                loaded.setdefault(int(before[2], 16), set()).add(int(after[2], 16))
        for value, values in loaded.items():
            where = f"{section}: {value:#x} became {', '.join(map(hex, sorted(values)))}"
            if value in sites:
                right = alignment.following(value)
                self._judge("return address", right in values and values <= {right, value}, where)
            elif values != {value}:
                self._result.misplaced.append(f"constant: {where}")

    def _directives(self, section: str) -> None:
        old, new = self._old.directives[section], self._new.directives[section]
        if section.startswith((".debug", ".nv_debug")):  # their bytes are compared as frames and lines
            old, new = ([line for line in lines if line.text.startswith(".dword")] for lines in (old, new))
        elif section.startswith(_TABLE_SECTION):
            self._jump_tables(section)
            old, new = ([line for line in lines if not line.text.startswith(".byte")] for lines in (old, new))
        if len(old) != len(new):
            self._result.misplaced.append(f"{section}: {len(old)} lines became {len(new)}")
            return
        for (before, attribute), (after, _) in zip(old, new, strict=True):
            if before != after or "@srel" in before or before.startswith((".size", ".dword", ".word (")):
                exact = (
                    bool(attribute) and "@srel" in before and attribute != "EIATTR_INDIRECT_BRANCH_TARGETS"
                )
                self._labelled(attribute or _kind_of(section), before, after, exact=exact)

    def _jump_tables(self, section: str) -> None:
        """Where nvdisasm prints the bank as bytes, its entries are the words that equal a branch's target."""
        text = ".text." + section.removeprefix(_TABLE_SECTION)
        branches = (old.text for old in self._old.code.get(text, ()) if "BRANCH_TARGETS" in old.text)
        targets = {position.offset for branch in branches for position in _split(branch, self._old)[1]}
        old, new = _words(self._old.directives[section]), _words(self._new.directives[section])
        if len(old) != len(new):
            self._result.misplaced.append(f"{section}: {len(old)} words became {len(new)}")
        for before, after in zip(old, new, strict=False):
            if before in targets:
                self._position("jump table", Position(text, before), Position(text, after))
            elif before != after:
                self._result.misplaced.append(f"constant: {section}: {before:#x} became {after:#x}")

    def _symbols(self) -> None:
        for name, position in self._old.labels.items():
            if not name.startswith((".L_", ".text.")):
                self._position("symbol", position, self._new.labels.get(name, Position("nowhere", 0)))

    def _frames(self) -> None:
        old_frames, new_frames = self._old.frames, self._new.frames
        if [(old.symbol, len(old.rows)) for old in old_frames] != [
            (new.symbol, len(new.rows)) for new in new_frames
        ]:
            self._result.misplaced.append(".debug_frame: entries or rows were lost or gained")
            return
        for old, new in zip(old_frames, new_frames, strict=True):
            section = self._old.labels[old.symbol].section
            for before, after in zip(
                (old.start, old.end, *old.rows), (new.start, new.end, *new.rows), strict=True
            ):
                exact = old.start < before < old.end
                self._position(
                    ".debug_frame", Position(section, before), Position(section, after), exact=exact
                )


def _split(line: str, listing: Listing) -> tuple[str, list[Position]]:
    """A line without its code labels, and the positions that they name."""
    positions = []

    def blank(name: re.Match[str]) -> str:
        if name[0] not in listing.labels:
            return name[0]
        positions.append(listing.labels[name[0]])
        return "#"

    return _NAME.sub(blank, _DATA_LABEL.sub(".L", line)), positions


def _opcode(text: str) -> str:
    match = _OPCODE.match(text)
    return match[1] if match else text


def _calls_a_routine(text: str) -> bool:
    """ptxas also uses CALL as a plain jump, to a label that is no symbol."""
    return "CALL.REL" in text and "`(.L_" not in text


def _kind_of(section: str) -> str:
    if section.startswith(".text."):
        return "symbol"
    return "jump table" if section.startswith(_TABLE_SECTION) else f"relocation in {section}"


def _words(directives: list[Directive]) -> tuple[int, ...]:
    lines = (line.text for line in directives if line.text.startswith(".byte"))
    data = bytes(int(byte, 16) for line in lines for byte in re.findall(r"0x\w\w", line))
    return struct.unpack_from(f"<{len(data) // 4}I", data)
