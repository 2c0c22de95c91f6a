"""The first edit after which something is wrong, by halving the number of edits that a kernel gets."""

import bisect
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from sass2mlir.binary.function import Function
from sass2mlir.diagnosis.variants import Variant, Workshop
from sass2mlir.isa.render import render_all
from sass2mlir.kernel.load import words_of
from sass2mlir.pipeline.names import printable
from sass2mlir.pipeline.selection import Selection
from sass2mlir.pipeline.transaction import Plan

Symptom: TypeAlias = Callable[[Variant], str | None]  # what is wrong with it, if anything


class Culprit(NamedTuple):
    kernel: str
    number: int  # from 1, as `--max-edits` counts
    total: int
    pass_name: str
    offset: int | None  # in the code that the pass was given. None for a pass whose edits count as one
    instruction: str | None
    symptom: str


def first_bad_edit(shop: Workshop, selection: Selection, plan: Plan, symptom: Symptom) -> Culprit | None:
    """In the first kernel that shows the symptom when it alone is rewritten."""
    for name in dict.fromkeys(choice.name for choice in selection.choices):
        if culprit := _in_kernel(shop, selection.only({name}), plan, symptom):
            return culprit
    return None


def _in_kernel(shop: Workshop, selection: Selection, plan: Plan, symptom: Symptom) -> Culprit | None:
    whole = shop.make(selection, plan)
    report = whole.result.reports[0]
    edits, given = [], report.snapshots[0].code
    for snapshot in report.snapshots[1:]:
        edits += [(snapshot.after, given, offset) for offset in snapshot.edits]
        given = given if snapshot.is_rejected else snapshot.code

    @functools.cache
    def after(count: int) -> str | None:
        return symptom(whole if count == len(edits) else shop.make(selection, replace(plan, max_edits=count)))

    if not edits or not after(len(edits)):
        return None
    number = bisect.bisect_left(range(len(edits) + 1), True, lo=1, key=lambda count: bool(after(count)))
    name, code, offset = edits[number - 1]
    return Culprit(report.name, number, len(edits), name, offset, _text_at(code, offset), after(number) or "")


def _text_at(code: Function, offset: int | None) -> str | None:
    return dict(render_all(words_of(code))).get(-1 if offset is None else offset)


def refusal_in(variant: Variant) -> str | None:
    steps = (step for report in variant.result.reports for step in report.passes)
    return next((f"{step.name} is refused: {step.refusal.reason}" for step in steps if step.refusal), None)


def culprit_lines(culprit: Culprit) -> Iterator[str]:
    kernel, number, total, name, offset, instruction, symptom = culprit
    yield f"{printable(kernel)}: edit {number} of {total}, by {name}"
    if offset is not None:
        yield f"    /*{offset:04x}*/  {instruction}"
    yield f"    {printable(symptom)}"
    yield f"`rewrite --max-edits {number - 1}` stops just before it"


def culprit_document(culprit: Culprit | None) -> dict[str, Any]:
    names = ("kernel", "edit", "edits", "pass", "offset", "instruction", "symptom")
    return {"version": 1, "culprit": culprit and dict(zip(names, culprit, strict=True))}
