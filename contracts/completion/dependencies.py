"""Every pair of dependent instructions that issue close enough together for a fixed latency to matter."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from sass2mlir.contracts.completion.code import Code
from sass2mlir.isa.timing.counters import signals
from sass2mlir.isa.timing.distances import (
    cycles_of,
    greatest_distance,
    horizon_of,
    least_stall,
)
from sass2mlir.isa.timing.links import SCOREBOARD_LINK, Link, links, stall_link
from sass2mlir.isa.timing.profile import STATE

Dependency: TypeAlias = tuple[Link, int, int, int]  # the cycles between two issues, and the two indices

# `greatest_distance`, by the earlier shape and the later one. Most pairs are cleared by this one look-up.
_ENOUGH: defaultdict[str, dict[str, int]] = defaultdict(dict)


def dependencies(code: Code, *, doubtful_only: bool = False) -> Iterator[Dependency]:
    """With `doubtful_only`, most of those that are long enough are left out."""
    return itertools.chain(_on_issue(code, doubtful_only), _on_registers(code, doubtful_only))


def _on_issue(code: Code, doubtful_only: bool) -> Iterator[Dependency]:
    """What an instruction asks of the very next one: its least stall, and time to raise its scoreboards."""
    controls, profiles = code.controls, code.profiles
    one_of_each = {profile.pool: profile for profile in profiles}
    enough = {pool: least_stall(profile) for pool, profile in one_of_each.items()} if doubtful_only else None
    for index in code.reachable:
        control, profile = controls[index], profiles[index]
        if enough is None or control.stall < enough[profile.pool]:
            # ptxas drains the pipelines, with a stall of 0, only after fences and the like.
            yield stall_link(profile), cycles_of(control) if profile.orders else control.stall, index, index
        if profile.unit.variable:
            for later in code.after(index):
                wait = controls[later].wait
                if wait and wait & signals(code.operations[index], control)[0]:
                    yield SCOREBOARD_LINK, cycles_of(control), index, later


def _on_registers(code: Code, doubtful_only: bool) -> Iterator[Dependency]:
    """Follow each instruction forward to its horizon, on every path.

    A register drops out where it is certainly overwritten. An instruction under the opposite guard is passed
    over, since no thread runs both.
    """
    profiles, jumps = code.profiles, code.jumps
    cycles = list(map(cycles_of, code.controls))
    touches = [profile.reads | profile.writes for profile in profiles]
    forks: list[tuple[int, int, int, int]] = []
    for first in code.reachable:
        earlier = profiles[first]
        written, guard = earlier.timed_writes, earlier.guard
        among = written | earlier.timed_reads
        if not among:
            continue
        if guard and written >> abs(guard) & 1:
            guard = 0
        limit = horizon_of(earlier.unit)
        enough = _ENOUGH[earlier.shape] if doubtful_only and not earlier.orders else None
        index, distance = first, 0
        while True:
            distance += cycles[index]
            if distance < limit and index not in jumps:
                index += 1
            else:
                if distance < limit:
                    forks += [(successor, distance, among, guard) for successor in jumps[index]]
                if not forks:
                    break
                index, distance, among, guard = forks.pop()
            if not touches[index] & among:
                continue
            later = profiles[index]
            overwritten = later.writes & among
            if not (overwritten or later.reads & written):
                continue
            if enough is not None and later.shape not in enough:
                enough[later.shape] = greatest_distance(earlier, later)
            if enough is None or distance < enough[later.shape]:
                visible = among & STATE if guard and later.guard == -guard else among
                for link in links(earlier, later, visible):
                    yield link, distance, first, index
            if overwritten:
                if not later.guarded or (guard and later.guard == guard):
                    among ^= overwritten
                if overwritten >> abs(guard) & 1:
                    guard = 0
