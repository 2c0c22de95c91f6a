"""Counts a pattern after each pass, and names those that add to it."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from sass2mlir.binary.function import Function
from sass2mlir.diagnosis.histories import History
from sass2mlir.errors import BadInputError
from sass2mlir.ir.attributes import spell_control
from sass2mlir.isa.control import control_of
from sass2mlir.isa.render import render_all
from sass2mlir.kernel.load import words_of
from sass2mlir.pipeline.names import counted, placed
from sass2mlir.pipeline.results import INPUT

_EXAMPLES = 3


class Count(NamedTuple):
    after: str
    matches: int
    change: int
    examples: tuple[tuple[int, str], ...]  # of lines that the code before the pass did not have


class Blame(NamedTuple):
    kernel: str
    member: str | None
    counts: tuple[Count, ...]


def pattern_of(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise BadInputError(f"'{text}' is no regular expression: {error}") from None


def blame(pattern: re.Pattern[str], history: History) -> Blame:
    counts, before = [], Counter[str]()
    for after, code, is_rejected, _ in history.snapshots:
        if is_rejected:
            counts.append(Count(after, before.total(), 0, ()))
            continue
        lines = [
            (offset, text) for offset, text, control in _lines(code) if pattern.search(f"{text} // {control}")
        ]
        now = Counter(text for _, text in lines)
        change = 0 if after == INPUT else now.total() - before.total()
        new = [line for line in lines if now[line[1]] > before[line[1]]] if change > 0 else []
        counts.append(Count(after, now.total(), change, tuple(new[:_EXAMPLES])))
        before = now
    return Blame(history.kernel, history.member, tuple(counts))


def _lines(code: Function) -> Iterator[tuple[int, str, str]]:
    """Without the NOPs that pad its end, whose number follows from the others'."""
    words = words_of(code)
    lines = render_all(words)
    while lines and lines[-1][1] == "NOP":
        lines.pop()
    for (offset, text), word in zip(lines, words, strict=False):
        yield offset, text, spell_control(control_of(word))


def culprits(blames: list[Blame]) -> dict[str, int]:
    """What each pass has added, in all the kernels where it has added some. Most first."""
    added = Counter[str]()
    for count in (count for each in blames for count in each.counts if count.change > 0):
        added[count.after] += count.change
    return dict(added.most_common())


def blame_lines(blames: list[Blame]) -> Iterator[str]:
    matching = [each for each in blames if any(count.matches for count in each.counts)]
    for kernel, member, counts in matching:
        yield placed(kernel, member)
        for after, matches, change, examples in counts:
            yield f"    {after:<14} {matches:>6}  {f'{change:+}' if change else ''}".rstrip()
            yield from (f"        /*{offset:04x}*/  {text}" for offset, text in examples)
    if added := culprits(blames):
        yield "introduced by " + ", ".join(f"{name} (+{count})" for name, count in added.items())
    elif matching:
        yield f"no pass adds to it: it is in the input, in {counted(len(matching), 'kernel')}"
    else:
        yield "nothing matches, in the input or after any pass"


def blame_document(blames: list[Blame]) -> dict[str, Any]:
    kernels = [
        {
            "name": kernel,
            **({"member": member} if member else {}),
            "counts": [
                {"after": each.after, "matches": each.matches, "change": each.change} for each in counts
            ],
        }
        for kernel, member, counts in blames
    ]
    return {"version": 1, "kernels": kernels, "introduced_by": culprits(blames)}
