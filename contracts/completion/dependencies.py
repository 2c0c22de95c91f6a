"""Every pair of dependent instructions that issue close enough together for a fixed latency to matter."""

import itertools
from collections.abc import Iterator
from typing import TypeAlias

from sass2mlir.contracts.completion.code import Code
from sass2mlir.isa.timing.counters import signals
from sass2mlir.isa.timing.distances import cycles_of, horizon_of
from sass2mlir.isa.timing.links import SCOREBOARD_LINK, Link, links, stall_link
from sass2mlir.isa.timing.profile import STATE

Dependency: TypeAlias = tuple[Link, int, int, int]  # the cycles between two issues, and the two indices


def dependencies(code: Code) -> Iterator[Dependency]:
    return itertools.chain(_on_issue(code), _on_registers(code))


def _on_issue(code: Code) -> Iterator[Dependency]:
    """What an instruction asks of the very next one: its least stall, and time to raise its scoreboards."""
    controls = code.controls
    for index in code.reachable:
        control, profile = controls[index], code.profiles[index]
        # ptxas drains the pipelines, with a stall of 0, only after fences and the like.
        yield stall_link(profile), cycles_of(control) if profile.orders else control.stall, index, index
        if profile.unit.variable:
            raised = signals(code.operations[index], control)[0]
            for later in code.after(index):
                if raised & controls[later].wait:
                    yield SCOREBOARD_LINK, cycles_of(control), index, later


def _on_registers(code: Code) -> Iterator[Dependency]:
    """Follow each instruction forward to its horizon, on every path.

    A register drops out where it is certainly overwritten. An instruction under the opposite guard is passed
    over, since no thread runs both.
    """
    profiles, jumps = code.profiles, code.jumps
    cycles = [cycles_of(control) for control in code.controls]
    reads = [profile.reads for profile in profiles]
    writes = [profile.writes for profile in profiles]
    for first in code.reachable:
        earlier = profiles[first]
        written, limit = earlier.timed_writes, horizon_of(earlier.unit)
        among = written | earlier.timed_reads
        if not among:
            continue
        guard = 0 if written >> abs(earlier.guard) & 1 else earlier.guard
        paths = [(index, cycles[first], among, guard) for index in code.after(first)]
        while paths:
            index, distance, among, guard = paths.pop()
            while distance < limit:
                if writes[index] & among or reads[index] & written:
                    later = profiles[index]
                    visible = among & STATE if guard and later.guard == -guard else among
                    for link in links(earlier, later, visible):
                        yield link, distance, first, index
                    if not later.guarded or (guard and later.guard == guard):
                        among &= ~later.writes
                    if later.writes >> abs(guard) & 1:
                        guard = 0
                distance += cycles[index]
                if index in jumps:
                    paths += [(successor, distance, among, guard) for successor in jumps[index]]
                    break
                index += 1
