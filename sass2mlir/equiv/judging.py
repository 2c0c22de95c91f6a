"""One kernel's verdict: a proof if there is one, else a witness, else what is known."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from sass2mlir.binary.cubin import Cubin
from sass2mlir.equiv.alignment import for_every_launch
from sass2mlir.equiv.findings import Answer, Build, Finding
from sass2mlir.equiv.premises import broken_premise
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.launch.model import Launch

Pair: TypeAlias = tuple[Build | None, Build | None]


def matched(a: Cubin | None, b: Cubin | None) -> list[Pair]:
    """By name. A linked cubin may repeat one, and then the order decides."""
    first, second = _named(a), _named(b)
    return [(first.get(key), second.get(key)) for key in first | second]


def _named(cubin: Cubin | None) -> dict[tuple[str, int], Build]:
    if cubin is None:
        return {}
    builds, seen = {}, Counter[str]()
    for function in cubin.functions:
        builds[function.name, seen[function.name]] = Build(cubin, function)
        seen[function.name] += 1
    return builds


def judge(pair: Pair, launches: Sequence[Launch], numerics: Numerics) -> Finding:
    a, b = pair
    if a is None or b is None:
        return Finding(Answer.UNKNOWN, f"only {'A' if a else 'B'} has it")
    finding = _compared((a, b), launches, numerics)
    if finding.answer in (Answer.PROVED, Answer.TESTED) and (broken := broken_premise((a, b))):
        return Finding(Answer.UNKNOWN, f"the instructions agree, but {broken}")
    return finding


def _compared(builds: tuple[Build, Build], launches: Sequence[Launch], numerics: Numerics) -> Finding:
    """Each launch is judged alone. A proof holds for all contents, so also for what an earlier one leaves."""
    general = for_every_launch(builds, numerics)
    if general.answer is Answer.PROVED:
        return general
    if any(sum(each.name == function.name for each in cubin.functions) > 1 for cubin, function in builds):
        return replace(general, reason=f"{general.reason}; its name is repeated, so no launch can choose it")

    from sass2mlir.equiv import launched  # NumPy is slow to load, and a pass's output does not need it

    if not launches:
        doubt = replace(general, reason=f"{general.reason}; a launch file may settle it")
        return launched.on_guesses(builds, numerics) or doubt
    findings = [launched.on_launch(builds, launch, numerics) for launch in dict.fromkeys(launches)]
    gravest = min(findings, key=lambda finding: list(Answer).index(finding.answer))
    if gravest.answer is not Answer.PROVED:
        return gravest
    trusted = tuple(dict.fromkeys(rule for finding in findings for rule in finding.trusted))
    return replace(gravest, domain="; ".join(finding.domain for finding in findings), trusted=trusted)
