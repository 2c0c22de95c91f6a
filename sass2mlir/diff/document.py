"""The differences as JSON. Scripts rely on these names, so they are only ever added to."""

from sass2mlir.diff.limits import Breach, Judgement
from sass2mlir.diff.model import Aspect, Change, Diff, KernelDiff, Row, Side
from sass2mlir.diff.report import word_at
from sass2mlir.ir.attributes import spell_control
from sass2mlir.isa.control import control_of
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.isa.render import render
from sass2mlir.pipeline.documents import Document

DIFF_VERSION = 1


def diff_document(diff: Diff, judgement: Judgement, with_instructions: bool) -> Document:
    aspects = diff.aspects
    return {
        "version": DIFF_VERSION,
        "equal": not aspects,
        "outcome": judgement.outcome,
        "aspects": _in_order(aspects),
        "forbidden": list(judgement.forbidden),
        "limits": list(map(_breach, judgement.breaches)),
        "kernels": [_kernel(kernel, with_instructions) for kernel in diff.kernels],
        "outside": [
            {**_member(member), **_change(change)} for member, changes in diff.shared for change in changes
        ],
    }


def _in_order(aspects: set[Aspect]) -> list[Aspect]:
    return [aspect for aspect in Aspect if aspect in aspects]


def _member(member: str | None) -> Document:
    return {"member": member} if member else {}


def _identity(side: Side) -> Document:
    return {"name": side.function.name, **_member(side.member)}


def _kernel(kernel: KernelDiff, with_instructions: bool) -> Document:
    a, b = (side and {**_identity(side), **side.figures._asdict()} for side in (kernel.a, kernel.b))
    document = {
        **_identity(kernel.latest),
        "status": kernel.status,
        "aspects": _in_order(kernel.aspects),
        "a": a,
        "b": b,
        "changes": list(map(_change, kernel.changes)),
        "counts": kernel.counts,
    }
    if with_instructions:
        document["instructions"] = [_row(kernel, row) for row in kernel.rows if row.kind != "same"]
    return document


def _change(change: Change) -> Document:
    return change._asdict()


def _row(kernel: KernelDiff, row: Row) -> Document:
    a, b = _instruction(kernel.a, row.a), _instruction(kernel.b, row.b)
    return {"kind": row.kind, "a": a, "b": b, "causes": row.causes, "notes": row.notes}


def _instruction(side: Side | None, index: int | None) -> Document | None:
    if side is None or index is None:
        return None
    word, offset = word_at(side, index), index * WORD_BYTES
    control = spell_control(control_of(word))
    return {"offset": offset, "text": render(word, offset), "control": control, "word": f"{word:#034x}"}


def _breach(breach: Breach) -> Document:
    return {
        **_identity(breach.kernel.latest),
        "figure": breach.limit.figure,
        "limit": breach.limit.text,
        "a": breach.before,
        "b": breach.after,
        "outcome": "failed" if breach.is_certain else "unknown",
    }
