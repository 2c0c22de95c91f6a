"""The findings, for a person and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sass2mlir.equiv.findings import Answer, Finding
from sass2mlir.kernel.numerics import Numerics

VERSION = 1


class Row(NamedTuple):
    kernel: str
    finding: Finding
    saved: Path | None = None  # the witness's launch file


def lines(rows: Sequence[Row], numerics: Numerics) -> Iterator[str]:
    for kernel, finding, saved in rows:
        yield f"{kernel}: {finding.answer}"
        details = {
            "because": finding.reason,
            "for": finding.domain,
            "trusts": ", ".join(finding.trusted),
            "witness": saved,
        }
        yield from (f"  {label:<8} {text}" for label, text in details.items() if text)
    counts = Counter(row.finding.answer for row in rows)
    summary = ", ".join(f"{counts[answer]} {answer}" for answer in reversed(Answer) if counts[answer])
    yield f"{summary}, under {', '.join(sorted(numerics)) or 'exact'}"


def document(rows: Sequence[Row], numerics: Numerics) -> dict[str, object]:
    return {"version": VERSION, "numerics": sorted(numerics), "kernels": list(map(_kernel, rows))}


def _kernel(row: Row) -> dict[str, object]:
    finding = row.finding
    witness: dict[str, object] | None = None
    if finding.witness:
        witness = {"launch": row.saved and str(row.saved), "output": None}
        if element := finding.witness.element:
            a, b = (
                {"bits": f"{bits:#x}", "value": value}
                for bits, value in zip(element.bits, element.values, strict=True)
            )
            witness["output"] = {"buffer": element.buffer, "index": element.position, "a": a, "b": b}
    return {
        "name": row.kernel,
        "verdict": finding.answer,
        "reason": finding.reason,
        "domain": finding.domain or None,
        "trusted": finding.trusted,
        "witness": witness,
    }
