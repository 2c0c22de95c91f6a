"""The differences for a person: a unified listing, in which `-` is A and `+` is B."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sass2mlir.diff.limits import Breach, Judgement
from sass2mlir.diff.model import Cause, Change, Diff, Figures, KernelDiff, Row, Side, Status
from sass2mlir.ir.attributes import spell_control
from sass2mlir.isa.control import control_of
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.render import render
from sass2mlir.pipeline.names import counted, placed

_MOST_CHANGES = 20  # of one kernel or cubin. The JSON has them all
_TEXT_WIDTH = 60


def lines(diff: Diff, judgement: Judgement, context: int | None) -> Iterator[str]:
    """With no context, the instructions are only counted."""
    for kernel in diff.kernels:
        if (status := kernel.status) is not Status.SAME:
            yield f"{status:<8} {placed(kernel.latest.function.name, kernel.latest.member)}"
            yield from (f"    {line}" for line in (*_figures(kernel), *_changes(kernel.changes)))
            if kernel.rows:
                yield f"    code: {spell_counts(kernel)}"
            if kernel.rows and context is not None:
                yield from (*_listing(kernel, context), "")
    for member, changes in diff.shared:
        yield f"changed  outside the kernels{f' of {member}' if member else ''}"
        yield from (f"    {line}" for line in _changes(changes))
    yield tally(diff)
    yield from verdict_lines(judgement)


def tally(diff: Diff) -> str:
    counts = Counter(kernel.status for kernel in diff.kernels)
    each = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
    outside = sum(len(shared.changes) for shared in diff.shared)
    rest = f"; {counted(outside, 'change')} outside them" if outside else ""
    return f"{counted(len(diff.kernels), 'kernel')}{': ' * bool(each)}{each}{rest}"


def verdict_lines(judgement: Judgement) -> Iterator[str]:
    for breach in judgement.breaches:
        side = breach.kernel.latest
        state = "failed" if breach.is_certain else "unknown"
        yield f"{state}: {spell_breach(breach)}: {placed(side.function.name, side.member)}"
    if judgement.forbidden:
        yield f"failed: changes of {', '.join(judgement.forbidden)}"


def spell_breach(breach: Breach) -> str:
    if not breach.is_certain:
        return f"{breach.limit} cannot be judged, since the toolkit did not mark its spills"
    before = "" if breach.before in (None, breach.after) else f"{breach.before} -> "
    return f"{breach.limit.figure} {before}{breach.after}, over {breach.limit}"


def spell_counts(kernel: KernelDiff) -> str:
    words = {"control": "with only another control code"}
    return ", ".join(f"{count} {words.get(kind, kind)}" for kind, count in kernel.counts.items() if count)


def hunks(rows: Sequence[Row], context: int) -> Iterator[Sequence[Row]]:
    start = end = -1
    for index in (index for index, row in enumerate(rows) if row.kind != "same"):
        if index - context > end or end < 0:
            yield from [rows[start:end]] * (end >= 0)
            start = max(index - context, 0)
        end = index + context + 1
    yield from [rows[start:end]] * (end >= 0)


def word_at(side: Side, index: int) -> int:
    return int.from_bytes(side.function.text[index * WORD_BYTES : (index + 1) * WORD_BYTES], "little")


def _figures(kernel: KernelDiff) -> Iterator[str]:
    if not (kernel.a and kernel.b):
        figures = kernel.latest.figures._asdict().items()
        yield ", ".join(f"{name} {value}" for name, value in figures if value)
        return
    pairs = zip(Figures._fields, kernel.a.figures, kernel.b.figures, strict=True)
    if changed := [_figure(name, a, b) for name, a, b in pairs if a != b]:
        yield ", ".join(changed)


def _figure(name: str, a: int | None, b: int | None) -> str:
    if a is None or b is None:
        return f"{name} {'?' if a is None else a} -> {'?' if b is None else b}"
    return f"{name} {a} -> {b} ({f'{(b - a) / a:+.1%}' if name == 'size' else f'{b - a:+}'})"


def _changes(changes: Sequence[Change]) -> Iterator[str]:
    for _, what, a, b in changes[:_MOST_CHANGES]:
        yield f"{what}: {a or 'none'} -> {b or 'none'}"
    if len(changes) > _MOST_CHANGES:
        yield f"and {len(changes) - _MOST_CHANGES} more, which --json lists"


def _listing(kernel: KernelDiff, context: int) -> Iterator[str]:
    a, b = kernel.a, kernel.b
    assert a and b
    width = max(4, len(f"{max(a.figures.size, b.figures.size) - 1:x}"))

    def line(sign: str, i: int | None, j: int | None, remark: str | None = None) -> str:
        side, index = (b, j) if j is not None else (a, i or 0)
        word = word_at(side, index)
        offsets = " ".join(" " * width if at is None else f"{at * WORD_BYTES:0{width}x}" for at in (i, j))
        text = render(word, index * WORD_BYTES)
        return f"{sign} {offsets}  {text:<{_TEXT_WIDTH}}  // {remark or spell_control(control_of(word))}"

    def control_change(i: int, j: int) -> str:
        return f"{spell_control(control_of(word_at(a, i)))} -> {spell_control(control_of(word_at(b, j)))}"

    for hunk in hunks(kernel.rows, context):
        firsts = (next((row[side] for row in hunk if row[side] is not None), None) for side in (0, 1))
        starts = (
            f"{sign}{at * WORD_BYTES:#x}"
            for sign, at in zip("-+", firsts, strict=True)
            if isinstance(at, int)
        )
        yield f"@@ {' '.join(starts)} @@"
        for row in hunk:
            if row.a is None or row.b is None:
                yield line("+" if row.a is None else "-", row.a, row.b) + " (moved)" * row.is_moved
            elif not row.causes:
                yield line(" ", row.a, row.b)
            elif row.causes == (Cause.CONTROL,):
                yield line("~", row.a, row.b, control_change(row.a, row.b))
            else:
                yield from (line("-", row.a, None), line("+", None, row.b))
            yield from (f"!{'':{2 * width + 4}}{note}" for note in row.notes)
