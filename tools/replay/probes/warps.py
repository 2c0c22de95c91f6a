"""Shuffles, votes, matches, reductions, elections and barriers, by whole warps and by parts of them."""

from collections.abc import Iterator

import numpy as np

from sass2mlir.launch.arrays import Array
from tools.replay.case import Case
from tools.replay.probes.probe import Probe, case_of, seeded, words

_THREADS = 1024
_TRUTH = "setp.ne.u32 p, x0, 0;"
# x1 is the mask of the lanes that take part. The others pass by.
_MEMBERS_ONLY = (
    "and.b32 r0, TID, 31; shr.b32 r0, x1, r0; and.b32 r0, r0, 1; setp.eq.u32 q, r0, 0; @q bra OUT;"
)


def _by_warp(values: Array) -> Array:
    return np.repeat(values[::32], 32, axis=0)


def _shuffles() -> Iterator[Probe]:
    for mode in ("idx", "up", "down", "bfly"):
        chance = seeded(mode)
        inputs = chance.randint(0, 1 << 32, (_THREADS, 3), np.uint32)
        widths = chance.choice([1, 2, 4, 8, 16, 32], _THREADS // 2)
        inputs[: _THREADS // 2, 2] = _by_warp(32 - widths << 8 | 31 * (mode != "up"))
        forms = ("x1, x2", "5, x2", "x1, 0x181f", "3, 0x1c00", "17, 31", "1, 0", "2, 0x1009")
        lines = (
            f"shfl.sync.{mode}.b32 y{2 * i}|p, x0, {form}, -1; selp.u32 y{2 * i + 1}, 1, 0, p;"
            for i, form in enumerate(forms)
        )
        yield Probe(f"shuffle_{mode}", " ".join(lines), inputs)


def _among_members(name: str, lines: str, values: Array) -> Iterator[Probe]:
    masks = _by_warp(words(seeded(name), _THREADS))
    inputs = np.column_stack((values[:, 0], masks, values[:, 1]))
    yield Probe(name, lines.replace("MASK", "-1"), inputs)
    yield Probe(f"{name}_by_some", f"{_MEMBERS_ONLY} {lines.replace('MASK', 'x1')} OUT:", inputs)


def _collectives() -> Iterator[Probe]:
    chance = seeded("collectives")
    few = (chance.rand(_THREADS, 2) < _by_warp(chance.choice([0, 0.03, 0.5, 0.97, 1], (_THREADS, 2)))) * 7
    votes = (
        f"vote.sync.{mode}.pred q, {sign}p, MASK; selp.u32 y{2 + 2 * i + bool(sign)}, 1, 0, q;"
        for i, mode in enumerate(("all", "any", "uni"))
        for sign in ("", "!")
    )
    ballots = "vote.sync.ballot.b32 y0, p, MASK; vote.sync.ballot.b32 y1, !p, MASK;"
    yield from _among_members("vote", f"{_TRUTH} {ballots} {' '.join(votes)}", few)
    matches = """mov.b64 w0, {x0, x2}; match.any.sync.b32 y0, x0, MASK; match.any.sync.b64 y1, w0, MASK;
        match.all.sync.b32 y2|p, x0, MASK; selp.u32 y3, 1, 0, p;
        match.all.sync.b64 y4|p, w0, MASK; selp.u32 y5, 1, 0, p;"""
    yield from _among_members("match", matches, few)
    kinds = ("add.u32", "add.s32", "min.u32", "min.s32", "max.u32", "max.s32", "and.b32", "or.b32", "xor.b32")
    reductions = " ".join(f"redux.sync.{kind} y{i}, x0, MASK;" for i, kind in enumerate(kinds))
    yield from _among_members("reduce", reductions, words(chance, _THREADS, 2) | 0x100)
    yield from _among_members("elect", "elect.sync y0|p, MASK; selp.u32 y1, 1, 0, p;", few)


def _barriers() -> Iterator[Probe]:
    truths = (
        seeded("barriers").rand(_THREADS, 1) < np.repeat([0, 0.01, 0.5, 0.99, 1, 1, 0, 0.2], 128)[:, None]
    )

    def reductions(barrier: str) -> str:
        return f"""{_TRUTH} bar.red.popc.u32 y0, {barrier}, p; bar.red.popc.u32 y1, {barrier}, !p;
            bar.red.and.pred q, {barrier}, p; selp.u32 y2, 1, 0, q;
            bar.red.or.pred q, {barrier}, p; selp.u32 y3, 1, 0, q;"""

    halves = "shr.u32 r0, TID, 6; add.u32 r0, r0, 3;"
    yield Probe("barrier_of_all", reductions("1"), truths)
    yield Probe(
        "barrier_by_halves",
        f"{halves} and.b32 r1, x0, 0x100; add.u32 r1, r1, 64; {reductions('r0, r1')}",
        truths,
    )
    yield Probe("barrier_after_exits", f"setp.ge.u32 q, TID, 72; @q exit; {reductions('0')}", truths)


def _absent_lanes() -> Iterator[Probe]:
    """PTX leaves these results open, and yet kernels ask for them."""
    inputs = seeded("absent").randint(0, 1 << 32, (256, 2), np.uint32)
    inputs[:, 1] = _by_warp(inputs[:, 1])
    shuffle = "shfl.sync.bfly.b32 y0|p, x0, 3, 31, MASK; selp.u32 y1, 1, 0, p;"
    yield Probe("shuffle_from_bystanders", f"{_MEMBERS_ONLY} {shuffle.replace('MASK', 'x1')} OUT:", inputs)
    yield Probe(
        "shuffle_from_exited", f"setp.lt.s32 q, x0, 0; @q exit; {shuffle.replace('MASK', '-1')}", inputs
    )


def cases() -> Iterator[Case]:
    yield case_of("warps", (*_shuffles(), *_collectives(), *_barriers()))
    yield case_of("absent_lanes", _absent_lanes())
