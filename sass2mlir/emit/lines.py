"""Line programs. Each instruction keeps its source line, and an inserted one takes the line before it."""

from sass2mlir.binary.function import LineSequence
from sass2mlir.binary.lines import Row, read_lines, write_lines
from sass2mlir.emit.placement import Placement
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES


def fix_lines(placement: Placement) -> tuple[LineSequence, ...]:
    return tuple(_move(placement, sequence) for sequence in placement.source.function.lines)


class _Rows:
    """The new rows. An inlined row names its call site's row by number, so that one must come first."""

    def __init__(self, old: list[Row]) -> None:
        self._old = old
        self._numbers: dict[int, int] = {}  # both counted from 1
        self.new: list[Row] = []

    def add(self, numbers: list[int], offset: int) -> None:
        pending = numbers[::-1]
        while pending:
            _, line, scope, flags = self._old[pending[-1] - 1]
            if scope.caller and scope.caller not in self._numbers:
                pending.append(scope.caller)
                continue
            if scope.caller:
                scope = scope._replace(caller=self._numbers[scope.caller])
            self.new.append(Row(offset, line, scope, flags))
            self._numbers[pending.pop()] = len(self.new)


def _move(placement: Placement, sequence: LineSequence) -> LineSequence:
    old, old_end = read_lines(sequence)
    start, end = placement.boundary(sequence.offset), placement.boundary(old_end)
    groups: dict[int, list[int]] = {}
    for number, row in enumerate(old, 1):
        if row.offset % WORD_BYTES:
            raise RefusalError(f"{sequence.section} names the offset {row.offset:#x}, inside an instruction")
        groups.setdefault(row.offset, []).append(number)
    covering = _covering_groups(groups, sequence.offset, old_end)
    rows = _Rows(old)
    current = None
    for index in range(start // WORD_BYTES, min(end // WORD_BYTES, len(placement.origins))):
        group = covering.get(placement.origins[index], current)
        if group is not current and group is not None:
            # What was inserted ahead of the first row has no line before it, and takes this one.
            at_start = current is None and sequence.offset in groups
            rows.add(group, start if at_start else index * WORD_BYTES)
            current = group
    rows.add(groups.get(old_end, []), end)
    return write_lines(sequence._replace(offset=start), rows.new, end)


def _covering_groups(groups: dict[int, list[int]], start: int, end: int) -> dict[int | None, list[int]]:
    """By source instruction, the rows at the last offset that is not beyond it."""
    covering: dict[int | None, list[int]] = {}
    group = None
    for offset in range(start, end, WORD_BYTES):
        if group := groups.get(offset, group):
            covering[offset // WORD_BYTES] = group
    return covering
