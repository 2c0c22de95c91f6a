"""Sums of counts."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sass2mlir.profile.model import Counts, Instruction, Measured, Totals, Traffic


def totals_of(instructions: Sequence[Instruction]) -> Totals:
    pipes = _merged(each.pipes for each in instructions)
    return Totals(
        len(instructions),
        summed_counts([each.counts for each in instructions]),
        pipes,
        next(iter(pipes), None),
        sum(each.bank_cycles for each in instructions),
        sum(each.counts.warps for each in instructions if each.is_spill),
        summed_measures([each.measured for each in instructions if each.measured]),
    )


def summed_traffic(parts: Iterable[Traffic | None]) -> Traffic | None:
    known = [(part.requests, part.actual, part.ideal) for part in parts if part]
    return Traffic(*map(sum, zip(*known, strict=True))) if known else None


def summed_counts(parts: Sequence[Counts]) -> Counts:
    return Counts(
        sum(part.warps for part in parts),
        sum(part.lanes for part in parts),
        sum(part.enabled for part in parts),
        summed_traffic(part.wavefronts for part in parts),
        summed_traffic(part.sectors for part in parts),
    )


def summed_measures(parts: Sequence[Measured]) -> Measured | None:
    if not parts:
        return None
    counts = [part.counts for part in parts if part.counts]
    samples, stalls = sum(part.samples for part in parts), _merged(part.stalls for part in parts)
    return Measured(summed_counts(counts) if counts else None, samples, stalls)


def scaled(counts: Counts, numerator: int, denominator: int) -> Counts:
    def scale(*numbers: int) -> list[int]:
        return [(2 * number * numerator + denominator) // (2 * denominator) for number in numbers]

    warps, lanes, enabled = scale(counts.warps, counts.lanes, counts.enabled)
    traffic = (
        each and Traffic(*scale(each.requests, each.actual, each.ideal))
        for each in (counts.wavefronts, counts.sectors)
    )
    return Counts(warps, lanes, enabled, *traffic)


def _merged(parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """The largest first, and no zeros."""
    sums = Counter[str]()
    for part in parts:
        for name, number in part.items():
            sums[name] += number
    return {name: number for name, number in sums.most_common() if number}
