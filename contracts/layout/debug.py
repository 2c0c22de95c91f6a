"""Unwind entries and line programs say of each instruction what they said before."""

from collections.abc import Iterator

from sass2mlir.binary.frames import frame_rows, with_rows
from sass2mlir.binary.function import Frame, LineSequence
from sass2mlir.binary.lines import LineTable, read_lines
from sass2mlir.contracts.layout.origins import Origins
from sass2mlir.contracts.verdict import Verdict, violated
from sass2mlir.isa.operation import WORD_BYTES


def findings(origins: Origins) -> Iterator[Verdict]:
    old, new = origins.old.function, origins.new.function
    if not origins.moved:
        if (old.frames, old.lines) != (new.frames, new.lines):
            yield violated("debug information has changed, though no code has moved")
    elif (len(old.frames), len(old.lines)) != (len(new.frames), len(new.lines)):
        yield violated("an unwind entry or a line sequence has been lost or gained")
    else:
        for frames in zip(old.frames, new.frames, strict=True):
            yield from _frame(origins, *frames)
        for sequences in zip(old.lines, new.lines, strict=True):
            yield from _sequence(origins, *sequences)


def _frame(origins: Origins, old: Frame, new: Frame) -> Iterator[Verdict]:
    old_end, new_end = old.offset + old.size, new.offset + new.size
    if new.offset not in origins.edges(old.offset) or new_end not in origins.edges(old_end):
        yield violated("an entry of .debug_frame no longer covers its routine", new.offset // WORD_BYTES)
    if _rules(old) != _rules(new):
        yield violated("the unwinding rules in .debug_frame have changed", new.offset // WORD_BYTES)
    previous = new.offset
    for before, now in zip(frame_rows(old), frame_rows(new), strict=False):
        # Rules are cumulative, so one may wait for its predecessor when their instructions swap.
        places = [place for place in origins.edges(before) if place is not None]
        if not any(now in (place, max(place, previous)) for place in places):
            yield violated(f"the row of .debug_frame that was at {before:#x} is stale", now // WORD_BYTES)
        previous = now


def _rules(frame: Frame) -> tuple[int, bytes, bytes]:
    return frame.scale, frame.preamble, with_rows(frame, [frame.offset] * len(frame_rows(frame))).program


def _sequence(origins: Origins, old: LineSequence, new: LineSequence) -> Iterator[Verdict]:
    before, after = read_lines(old), read_lines(new)
    if (old.section, old.format) != (new.section, new.format):
        yield violated(f"a sequence of {old.section} has changed its format")
    if new.offset not in origins.edges(old.offset) or after.end not in origins.edges(before.end):
        yield violated(f"a sequence of {old.section} no longer covers its routine")
    if any(row.offset % WORD_BYTES for row in after.rows):
        yield violated(f"a row of {old.section} begins inside an instruction")
    numbering: dict[tuple[int, ...], int] = {}
    was = _locations(before, len(origins.old.instructions), numbering)
    now = _locations(after, len(origins.new.instructions), numbering)
    for index, origin in enumerate(origins.of):
        if origin is not None and was[origin] != now[index] and was[origin] is not None:
            yield violated(f"{old.section} gives this instruction another source line than before", index)


def _locations(table: LineTable, count: int, numbering: dict[tuple[int, ...], int]) -> list[int | None]:
    """By instruction, a number for its source line together with the calls that it was inlined through."""
    numbers = [-1]
    for _, line, (is_statement, file, column, caller, function), flags in table.rows:
        key = (line, is_statement, file, column, numbers[caller], function, *flags)
        numbers.append(numbering.setdefault(key, len(numbering)))
    starting = {row.offset: number for row, number in zip(table.rows, numbers[1:], strict=True)}
    locations: list[int | None] = []
    current = None
    for offset in range(0, count * WORD_BYTES, WORD_BYTES):
        current = starting.get(offset, current) if offset < table.end else None
        locations.append(current)
    return locations
