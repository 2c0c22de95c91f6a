"""Loads and stores of each width and space, asynchronous copies, and the moves of matrix tiles."""

from collections.abc import Iterator

import numpy as np

from tools.replay.case import Case
from tools.replay.probes.probe import BLOCK, Probe, case_of, listed, seeded, words

_THREADS = 2 * BLOCK
_TO_GENERIC = "cvt.u64.u32 w1, SHARED; cvta.shared.u64 w1, w1;"
# Each leaves in w0 the address of 32 bytes that hold the thread's inputs.
_PLACES = {
    ".global": "cvta.to.global.u64 w0, GLOBAL;",
    ".shared": "cvt.u64.u32 w0, SHARED;",
    ".local": """.local .align 16 .b8 stack[32]; mov.u64 w0, stack;
        st.local.v4.b32 [w0], {x0, x1, x2, x3}; st.local.v4.b32 [w0+16], {x4, x5, x6, x7};""",
    "": f""".local .align 16 .b8 stack[32]; cvta.local.u64 w2, stack; {_TO_GENERIC}
        st.v4.b32 [w2], {{x0, x1, x2, x3}}; st.v4.b32 [w2+16], {{x4, x5, x6, x7}};
        rem.u32 r0, x1, 3; setp.eq.u32 p, r0, 0; setp.eq.u32 q, r0, 1;
        selp.b64 w0, w1, w2, p; selp.b64 w0, GLOBAL, w0, q;
        isspacep.global p, w0; selp.u32 y19, 1, 0, p; isspacep.local p, w0; selp.u32 y20, 1, 0, p;
        isspacep.shared p, w0; selp.u32 y21, 1, 0, p;
        isspacep.shared::cluster p, w0; selp.u32 y22, 1, 0, p;""",
}
_WIDTHS = {"u8": 1, "s8": 1, "u16": 2, "s16": 2, "b32": 4, "v2.b32": 8, "v4.b32": 16}


def _transfers() -> Iterator[Probe]:
    for space, place in _PLACES.items():
        loads: list[str] = []
        stores: list[str] = []
        result = 0
        for step, (kind, size) in enumerate(_WIDTHS.items()):
            count = -(-size // 4)
            at = f"""bfe.u32 r0, x0, {3 * step}, 5; and.b32 r0, r0, {-size};
                cvt.u64.u32 w3, r0; add.u64 w3, w3, w0;"""
            loads.append(f"{at} ld{space}.{kind} {listed('y', result, count)}, [w3];")
            stores.insert(0, f"{at} st{space}.{kind} [w3], {listed('x', 8 - count - step % 2 * 2, count)};")
            result += count
        again = (
            f"ld{space}.v4.b32 {listed('y', 11, 4)}, [w0]; ld{space}.v4.b32 {listed('y', 15, 4)}, [w0+16];"
        )
        inputs = seeded(space).randint(0, 1 << 32, (_THREADS, 8), np.uint32)
        yield Probe(f"transfers{space or '_generic'}", " ".join((place, *loads, *stores, again)), inputs)


def _copies() -> Iterator[Probe]:
    for cache, size in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
        copy = f"cp.async.{cache}.shared.global"
        lines = f"""cvta.to.global.u64 w0, GLOBAL; rem.u32 r0, x0, {size + 1}; setp.lt.s32 p, x0, 0;
            {copy} [SHARED], [w0+16], {size}; cp.async.commit_group;
            {copy} [SHARED+16], [w0+32], {size}, r0; cp.async.commit_group;
            {copy} [SHARED+32], [w0], {size}, p; cp.async.commit_group;
            cp.async.wait_group 2; ld.shared.b32 y0, [SHARED];
            cp.async.wait_group 1; ld.shared.b32 y1, [SHARED+16]; cp.async.wait_all;"""
        inputs = seeded(f"{cache}{size}").randint(0, 1 << 32, (_THREADS, 12), np.uint32)
        yield Probe(f"copy_{cache}_{size}", lines, inputs)


def _tiles() -> Iterator[Probe]:
    """Each lane points at the 16 bytes of another lane of its warp."""
    row = "and.b32 r0, TID, 31; sub.u32 r0, x4, r0; mad.lo.u32 r0, r0, 32, SHARED;"
    for count in (1, 2, 4):
        for transposed in ("", ".trans"):
            shape = f"sync.aligned.m8n8.x{count}{transposed}.shared.b16"
            chance = seeded(shape)
            inputs = chance.randint(0, 1 << 32, (_THREADS, 8), np.uint32)
            inputs[:, 4] = chance.rand(_THREADS // 32, 32).argsort().ravel()
            load = f"ldmatrix.{shape} {listed('y', 0, count)}, [r0];"
            store = f"stmatrix.{shape} [r0+16], {listed('x', 0, count)};"
            yield Probe(f"tiles_{count}{transposed}", f"{row} {load} {store}", inputs)
    yield Probe(
        "transpose", "movmatrix.sync.aligned.m8n8.trans.b16 y0, x0;", words(seeded("move"), _THREADS, 1)
    )


def cases() -> Iterator[Case]:
    yield case_of("memory", (*_transfers(), *_copies(), *_tiles()))
