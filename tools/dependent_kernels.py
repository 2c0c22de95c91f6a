"""Random kernels that are one long chain of dependencies, so that ptxas must show every latency it knows.

They are compiled and never run. Shipped libraries seldom put a rare producer right before a rare consumer.
"""

import random
import re

# In a template, a letter in angle brackets is an operand: r a register, d a 64-bit one, v2 and v4 vectors,
# p a predicate, u a value that is uniform over the warp and q a uniform predicate. A capital is a result.
_VECTOR = """
    lop3.b32 <R>, <r>, <r>, <r>, 0x6a | shf.l.wrap.b32 <R>, <r>, <r>, 5 | prmt.b32 <R>, <r>, <r>, <r>
    min.s32 <R>, <r>, <r> | max.f32 <R>, <r>, <r> | selp.b32 <R>, <r>, <r>, <p> | add.s64 <D>, <d>, <d>
    setp.lt.s32 <P>, <r>, <r> | setp.lt.and.f32 <P>, <r>, <r>, <p> | mov.b32 <R>, <r> | mov.b64 <D>, 0
    fma.rn.f32 <R>, <r>, <r>, <r> | mul.rn.f32 <R>, <r>, <r> | mad.lo.s32 <R>, <r>, <r>, <r>
    dp4a.s32.s32 <R>, <r>, <r>, <r> | mad.wide.u32 <D>, <r>, <r>, <d> | mul.hi.u32 <R>, <r>, <r>
    mul.lo.u64 <D>, <d>, <d> | mul.hi.u64 <D>, <d>, <d> | mov.b32 <R>, 0x1234 | mov.u64 <D>, %clock64
    fma.rn.f16x2 <R>, <r>, <r>, <r> | add.rn.f16x2 <R>, <r>, <r> | fma.rn.bf16x2 <R>, <r>, <r>, <r>
    mul.rn.f16x2 <R>, <r>, <r> | max.f16x2 <R>, <r>, <r> | set.lt.u32.f16x2 <R>, <r>, <r>
    mov.b32 {h, k}, <r>; setp.lt.and.f16 <P>, h, k, <p> | mov.b32 {h, k}, <r>; cvt.f32.f16 <R>, k
    cvt.rn.f16x2.f32 <R>, <r>, <r> | cvt.rn.f32.s32 <R>, <r> | cvt.rzi.s32.f32 <R>, <r> | cvt.f64.f32 <D>, <r>
    fma.rn.f64 <D>, <d>, <d>, <d> | add.rn.f64 <D>, <d>, <d> | setp.lt.and.f64 <P>, <d>, <d>, <p>
    cvt.rn.f32.f64 <R>, <d> | ex2.approx.ftz.f32 <R>, <r> | popc.b32 <R>, <r> | div.rn.f32 <R>, <r>, <r>
    ld.shared.b32 <R>, [<r>] | st.shared.b32 [<r>], <r> | ld.global.b64 <D>, [<d>] | st.global.b64 [<d>], <d>
    ld.b32 <R>, [<d>] | add.s32 t, <r>, lane; ld.const.b32 <R>, [t]
    atom.global.add.u32 <R>, [<d>], <r> | red.shared.or.b32 [<r>], <r>
    shfl.sync.up.b32 <R>|<P>, <r>, <r>, 0, -1 | vote.sync.ballot.b32 <R>, <p>, -1
    vote.sync.any.pred <P>, <p>, -1
    redux.sync.add.s32 <R>, <r>, -1 | match.any.sync.b32 <R>, <r>, -1 | elect.sync <R>|<P>, -1
    bar.sync <r> | bar.red.popc.u32 <R>, 1, <p> | bar.arrive 2, 64 | nanosleep.u32 <r> | bar.warp.sync <r>
    cp.async.ca.shared.global [<r>], [<d>], 4, <p>
    tex.1d.v4.f32.s32 <V4>, [%1, {<r>}] | mbarrier.try_wait.parity.shared.b64 <P>, [<r>], <r>
    barrier.cluster.arrive | barrier.cluster.wait | griddepcontrol.wait | griddepcontrol.launch_dependents
    red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [<r>], <r>, [<r>]
    sust.b.1d.b32.trap [%1, {<r>}], {<r>} | suld.b.1d.b32.trap {<R>}, [%1, {<r>}] | cp.async.wait_all
    fence.acq_rel.gpu | fence.acq_rel.cta | fence.proxy.async | @<p> exit | @<p> bra.uni end | @<p> bra end
"""
_UNIFORM = """
    add.s32 <U>, <u>, <u> | mad.lo.s32 <U>, <u>, <u>, <u> | shr.u32 <U>, <u>, 3 | xor.b32 <U>, <u>, <u>
    setp.lt.s32 <Q>, <u>, <u> | selp.b32 <U>, <u>, <u>, <q> | mov.b32 <U>, 0x77 | mov.b32 <U>, <u>
    ld.const.b32 <U>, [<u>] | shfl.sync.idx.b32 <U>, <r>, 0, 31, -1 | vote.sync.ballot.b32 <U>, <p>, -1
    vote.sync.all.pred <Q>, <p>, -1 | ld.shared.b32 <R>, [<u>] | cvt.rn.f32.s32 <R>, <u>
    mov.b64 <D>, {<u>, <u>}
    cvt.u64.u32 w, <u>; add.s64 w, w, %0; ld.global.b32 <R>, [w] | cp.async.bulk.prefetch.L2.global [%0], <u>
    mov.b64 w, {<u>, <u>}; fma.rn.f64 <D>, w, <d>, <d> | fma.rn.f16x2 <R>, <r>, <u>, <r>
    cp.async.bulk.global.shared::cta.bulk_group [%0], [<u>], <u> | mad.wide.u32 <D>, <r>, <u>, <d>
"""
_MATRIX = """
    m16n8k16.row.col.f32.f16.f16.f32 <V4>, <v4>, <v2>, <v4>
    m16n8k8.row.col.f32.f16.f16.f32 <V4>, <v2>, {<r>}, <v4>
    m16n8k16.row.col.f16.f16.f16.f16 <V2>, <v4>, <v2>, <v2>
    m16n8k8.row.col.f16.f16.f16.f16 <V2>, <v2>, {<r>}, <v2>
    m16n8k8.row.col.f32.tf32.tf32.f32 <V4>, <v4>, <v2>, <v4>
    m16n8k4.row.col.f32.tf32.tf32.f32 <V4>, <v2>, {<r>}, <v4>
    m16n8k32.row.col.s32.s8.s8.s32 <V4>, <v4>, <v2>, <v4>
    m16n8k16.row.col.s32.s8.s8.s32 <V4>, <v2>, {<r>}, <v4>
    m8n8k16.row.col.s32.s8.s8.s32 <V2>, {<r>}, {<r>}, <v2>
    m16n8k256.row.col.s32.b1.b1.s32.and.popc <V4>, <v4>, <v2>, <v4>
"""
_SPARSE = """
    m16n8k32.row.col.f32.f16.f16.f32 <V4>, <v4>, <v4>, <v4>, <r>, 0
    m16n8k16.row.col.f32.f16.f16.f32 <V4>, <v2>, <v2>, <v4>, <r>, 0
    m16n8k64.row.col.s32.s8.s8.s32 <V4>, <v4>, <v4>, <v4>, <r>, 0
"""
_WGMMA = (
    "add.s32 t, <u>, n; mov.b64 w, {t, n}; wgmma.fence.sync.aligned; "
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {r0, r1, r2, r3}, {r4, r5, r6, r7}, w, <q>, 1, 1, 0; "
    "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0"
)
_POOL_SIZES = {"r": 8, "p": 3, "u": 4, "q": 2}
_STATEMENTS = 48


def _templates(text: str, prefix: str = "") -> list[str]:
    return [prefix + template.strip() for template in re.split(r" \| |\n", text.strip())]


class _Chain:
    """Fills in templates, mostly with the values that were written last."""

    def __init__(self, chance: random.Random, uniform_share: float) -> None:
        self.chance, self.uniform_share = chance, uniform_share
        self.newest = dict.fromkeys(_POOL_SIZES, 0)

    def statement(self, template: str) -> str:
        before: list[str] = []
        after: list[str] = []
        written: dict[str, int] = {}

        def operand(match: re.Match[str]) -> str:
            kind, is_result = match[1].lower(), match[1][0].isupper()
            if not is_result and kind in "rp" and self.chance.random() < self.uniform_share:
                kind = "u" if kind == "r" else "q"
            pool, width = (kind, 1) if kind in _POOL_SIZES else ("r", 4 if kind == "v4" else 2)
            fresh = not is_result and self.chance.random() < 0.5
            number = self.newest[pool] if fresh else self.chance.randrange(_POOL_SIZES[pool])
            if is_result:
                written[pool] = number
            names = ", ".join(f"{pool}{number - number % width + place}" for place in range(width))
            if kind != "d":
                return names if width == 1 else f"{{{names}}}"
            pair = f"d{len(before) + len(after)}"
            before.append(f"mov.b64 {pair}, {{{names}}};")
            after.extend([f"mov.b64 {{{names}}}, {pair};"] * is_result)
            return pair

        text = re.sub(r"<(\w+)>", operand, template)
        if self.chance.random() < 0.2 and not re.search(r"[@;]|sync|bar|<[UQ]>", template):
            text = (
                f"@{self.chance.choice(('', '!'))}{self.chance.choice('pq')}{self.chance.randrange(2)} {text}"
            )
        self.newest |= written
        return " ".join((*before, text + ";", *after))


def _kernel(name: str, chance: random.Random) -> str:
    """A few kinds of statement in a loop: with few kinds, each pair of them meets often."""
    templates = chance.sample(_templates(_VECTOR), 10)
    flavour = chance.choice(("vector", "vector", "uniform", "uniform", "matrix", "matrix", "wgmma"))
    if flavour == "uniform":
        templates += chance.sample(_templates(_UNIFORM), 9)
    elif flavour == "matrix":
        shapes = _templates(_MATRIX, "mma.sync.aligned.") + _templates(_SPARSE, "mma.sp.sync.aligned.")
        templates += [chance.choice(shapes)] * 5
    elif flavour == "wgmma":
        templates += [*chance.sample(_templates(_UNIFORM), 3), *[_WGMMA] * 3]
    chain = _Chain(chance, 0.3 if flavour == "uniform" else 0)
    lines = [
        ".reg .b32 r<8>, u<4>, n, t, lane; .reg .pred p<3>, q<2>, again; "
        ".reg .b64 d<8>, w, own; .reg .b16 h, k;",
        "mov.u32 lane, %tid.x; mad.wide.u32 own, lane, 64, %0; mov.u32 n, %nctaid.y;",
        *(f"ld.global.b32 r{i}, [own + {4 * i}];" for i in range(8)),
        *(
            f"mov.u32 u{i}, %{special};"
            for i, special in enumerate(("ctaid.x", "ntid.x", "ntid.y", "nctaid.x"))
        ),
        *(f"setp.gt.s32 p{i}, r{i}, 0;" for i in range(3)),
        *(f"setp.gt.s32 q{i}, u{i}, 9;" for i in range(2)),
        'top: .pragma \\"nounroll\\";',
        *(chain.statement(chance.choice(templates)) for _ in range(_STATEMENTS)),
        "end: sub.s32 n, n, 1; setp.ne.s32 again, n, 0; @again bra.uni top;",
        *(f"@p{i % 3} st.global.b32 [own + {4 * i}], r{i};" for i in range(8)),
        *(f"@q{i % 2} st.global.b32 [own + {32 + 4 * i}], u{i};" for i in range(4)),
    ]
    body = "".join(f'"{line}\\n"\n' for line in (re.sub(r"%(?=\D)", "%%", line) for line in lines))
    parameters = "unsigned *data, unsigned long long texture"
    statement = f'asm volatile("{{" {body} "}}" :: "l"(data), "l"(texture));'
    return f'extern "C" __global__ void {name}({parameters}) {{ {statement} }}\n'


def source(seed: int, kernels: int) -> str:
    chance = random.Random(seed)
    return "".join(_kernel(f"chain{number}", chance) for number in range(kernels))
