"""What a report says of a replacement, as JSON and for a person."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from sass2mlir.contracts.verdict import Outcome
from sass2mlir.ir.replacers import Account, Substitute
from sass2mlir.launch.sidecar.model import Aligned, Condition, Disjoint, Equal, Holds, OneOf
from sass2mlir.launch.sidecar.writing import describe_binding, describe_condition
from sass2mlir.pipeline.names import counted
from sass2mlir.pipeline.results import PassReport


def replacement_document(report: PassReport) -> dict[str, Any]:
    assert report.launch
    document: dict[str, Any] = {
        "launch": {"grid": list(report.launch.grid), "block": list(report.launch.block)}
    }
    if report.proposed:
        proposal = report.proposed.proposal
        document["recovery"] = _recovery(proposal.account)
        if proposal.substitute:
            document["replacement"] = _replacement(proposal.substitute)
        elif proposal.objection:
            document["reason"] = proposal.objection
    return document


def _recovery(account: Account) -> dict[str, Any]:
    return {
        "summary": account.summary,
        "program": account.program,
        "domain": list(map(describe_condition, account.domain)),
        "method": account.method,
        "assumptions": list(account.assumptions),
        "witnesses": {str(step): list(offsets) for step, offsets in account.witnesses.items()},
        "inert": list(account.inert),
        "unreached": list(account.unreached),
    }


def _replacement(substitute: Substitute) -> dict[str, Any]:
    options = {key: value for key, value in asdict(substitute.tiling).items() if isinstance(value, int | str)}
    return {
        "kernel": substitute.kernel,
        "tiling": options,
        "binding": describe_binding(substitute.binding),
        "roundings": list(substitute.roundings),
    }


def replacement_lines(report: PassReport) -> Iterator[str]:
    assert report.launch
    head = f"for the grid {list(report.launch.grid)}"
    if not report.proposed:
        yield f"{head}:"
        return
    proposal, account = report.proposed.proposal, report.proposed.proposal.account
    counts = [f"{len(offsets)} {step}" for step, offsets in account.witnesses.items() if offsets]
    entries = [
        ("domain", spell_domain(report.proposed.domain)),
        ("established", account.method),
        *(("assumes", each) for each in account.assumptions),
        ("witnesses", f"{', '.join(counts)}; {len(account.inert)} inert, {len(account.unreached)} unreached"),
    ]
    if proposal.objection:
        entries.append(("kept", proposal.objection))
    elif (substitute := proposal.substitute) and not report.refusal:
        proved = (each for each in report.findings if each.verdict.outcome is Outcome.PROVED)
        entries += (
            ("launches", f"{substitute.kernel}: {substitute.tiling}"),
            *(("moved", each) for each in substitute.roundings),
            ("proved", ", ".join(each.graded_contract for each in proved if not each.verdict.sides)),
            *((each.contract, each.verdict.reason) for each in report.findings if each.verdict.sides),
        )
    yield f"{head}: {account.summary}"
    yield from labelled(entries)


def labelled(entries: Sequence[tuple[str, str]]) -> Iterator[str]:
    return (f"    {label + ':':<13}{text}" for label, text in entries)


def spell_domain(domain: Sequence[Condition]) -> str:
    sizes = [f"{c.measure} {' or '.join(map(json.dumps, c.values))}" for c in domain if isinstance(c, OneOf)]
    counts = {
        "fixed parameter byte": sum(len(c.data) for c in domain if isinstance(c, Holds)),
        "aligned pointer": len({c.place for c in domain if isinstance(c, Aligned)}),
        "equal pair": sum(isinstance(c, Equal) for c in domain),
        "disjoint pair": sum(isinstance(c, Disjoint) for c in domain),
    }
    return ", ".join(
        (*dict.fromkeys(sizes), *(counted(count, noun) for noun, count in counts.items() if count))
    )
