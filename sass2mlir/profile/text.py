"""Profiles as text for a person."""

import itertools
import math
from collections.abc import Iterable, Iterator

from sass2mlir.pipeline.names import counted, placed, printable
from sass2mlir.profile.cells import Row, aligned, figure, reasons
from sass2mlir.profile.model import Basis, KernelProfile, Traffic
from sass2mlir.profile.tables import Tables, pipe_rows, top_of

_MOST_REPORTS = 12
_REASONS_SHOWN = 5


def report(profiles: Iterable[KernelProfile], top: int, listing: bool = False) -> Iterator[str]:
    """Many kernels get only a row each, unless their listings are asked for."""
    rest = iter(profiles)
    first = list(itertools.islice(rest, _MOST_REPORTS + 1))
    is_brief, rows = len(first) > _MOST_REPORTS and not listing, list[Row]()
    for profile in itertools.chain(first, rest):
        if not is_brief:
            yield from [""] * bool(rows)
            yield from _kernel(profile, top, listing)
        rows.append(_overview(profile))
    if len(rows) > 1:
        yield from [""] * (not is_brief)
        yield from aligned(rows)
    if is_brief or not rows:
        yield counted(len(rows), "profile") + "; cycles are estimates. Choose some with --kernel" * is_brief


def _overview(profile: KernelProfile) -> Row:
    totals, counts = profile.totals, profile.totals.counts
    return {
        "counts": profile.basis,
        "instructions": figure(counts.warps),
        "bound": totals.bound or "",
        "cycles": figure(max(totals.pipes.values(), default=0)),
        "banks": figure(totals.bank_cycles),
        "conflicts": figure(counts.wavefronts.excess if counts.wavefronts else 0),
        "spills": figure(totals.spills) if profile.spills else "?",
        "samples": figure(totals.measured.samples if totals.measured else 0),
        "kernel": placed(profile.name, profile.member),
    }


def _kernel(profile: KernelProfile, top: int, listing: bool) -> Iterator[str]:
    tables = Tables(profile)
    yield placed(profile.name, profile.member)
    yield from (f"  {label:<10}{text}" for label, text in _summary(profile))
    yield from _section("Pipes, in estimated cycles", pipe_rows(profile.totals))
    for title, rows in tables.rankings().items():
        yield from _section(*top_of(title, rows, top))
    if listing:
        yield from _section("Instructions", tables.listing())


def _section(title: str, rows: list[Row]) -> Iterator[str]:
    if rows:
        yield from ("", f"  {title}")
        yield from (f"    {line}" for line in aligned(rows))


def _summary(profile: KernelProfile) -> Iterator[tuple[str, str]]:
    totals, counts = profile.totals, profile.totals.counts
    size = sum(block.totals.instructions for block in profile.blocks)
    yield "counts", _origin(profile)
    yield "code", f"{size:,} instructions, {profile.registers} registers, {profile.stack:,} bytes of stack"
    if profile.basis is not Basis.STATIC and counts.warps:
        lanes = f", of {counts.lanes / counts.warps:.1f} lanes, {counts.enabled / counts.warps:.1f} enabled"
        yield "executed", f"{counts.warps:,} warp instructions" + lanes * bool(counts.lanes)
    if totals.bound:
        banks = f"; register banks add {totals.bank_cycles:,} to issue" * bool(totals.bank_cycles)
        yield "bound", f"{totals.bound}, at an estimated {totals.pipes[totals.bound]:,} cycles{banks}"
    if counts.wavefronts:
        yield "shared", _traffic(counts.wavefronts, "wavefronts")
    if counts.sectors:
        yield "global", _traffic(counts.sectors, "sectors")
    yield "spills", _spills(profile)
    yield from (("ncu", line) for line in _measured(profile))
    if profile.run and profile.run.follows_sample:
        yield "note", "an earlier launch was sampled, and may have left this one's inputs unfilled"
    yield from (("note", printable(note)) for note in profile.notes)


def _origin(profile: KernelProfile) -> str:
    if run := profile.run:
        total, threads = math.prod(run.grid), counted(math.prod(run.block), "thread")
        if profile.basis is Basis.SAMPLED:
            ran = f"{run.emulated_blocks:,} of {total:,} blocks of {threads}"
            return f"estimated: scaled up from emulating {ran} (see --blocks)"
        return f"emulated, for the whole grid: {counted(total, 'block')} of {threads}"
    if profile.basis is Basis.MEASURED:
        return "measured by Nsight Compute"
    return "static: each instruction once. --launch gives executed counts, and the cost of addresses"


def _traffic(traffic: Traffic, unit: str) -> str:
    each = traffic.actual / max(traffic.requests, 1)
    return f"{traffic.actual:,} {unit}, {each:.1f} a request; ideally {traffic.ideal:,}"


def _spills(profile: KernelProfile) -> str:
    if (spills := profile.spills) is None:
        return "not known: this compiler does not mark them"
    if not (spills.stores or spills.loads):
        return "none"
    static = f"{spills.stores:,} bytes of stores and {spills.loads:,} of loads in the code"
    if spills.stored is None:
        return static
    moved = f"store {spills.stored:,} bytes and load {spills.loaded:,}"
    return f"{static}; {profile.totals.spills:,} warp instructions {moved}"


def _measured(profile: KernelProfile) -> Iterator[str]:
    if not (measured := profile.totals.measured):
        return
    several = f" in {profile.measured_launches} launches, whose counts are averaged"
    stalls = f": {reasons(measured, _REASONS_SHOWN)}" * bool(measured.stalls)
    yield f"{measured.samples:,} samples{several * (profile.measured_launches > 1)}{stalls}"
    if profile.run and measured.counts:
        pairs = [(each.counts, each.measured.counts) for each in profile.instructions if each.measured]
        differing = sum(theirs is not None and ours.warps != theirs.warps for ours, theirs in pairs)
        verdict = (
            f"ours differ at {counted(differing, 'offset')}" if differing else "ours agree at every offset"
        )
        yield f"{measured.counts.warps:,} warp instructions; {verdict}"
