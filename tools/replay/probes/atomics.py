"""Each atomic operation and type, in each space that has it, and with many threads on one address."""

from collections.abc import Iterator

import numpy as np

from sass2mlir.isa.meaning.formula import BF16, F16, F32, F64
from sass2mlir.launch.arrays import Array
from tools.replay.case import Case
from tools.replay.probes.probe import REGIMES, Probe, case_of, floats, listed, seeded, words

_THREADS = 1024
_FORMATS = {"f16x2": F16, "bf16x2": BF16, "f32": F32, "f64": F64}
_COMMUTING = (
    *(f"{name}.{kind}" for name in ("min", "max") for kind in ("u32", "s32", "u64", "s64")),
    *(f"{name}.{kind}" for name in ("and", "or", "xor") for kind in ("b32", "b64")),
    *("add.u32", "add.u64"),
)
_SCALARS = (
    *_COMMUTING,
    *("inc.u32", "dec.u32", "add.f32", "add.f64", "add.noftz.f16x2", "add.noftz.bf16x2"),
    *(f"{name}.{kind}" for name in ("exch", "cas") for kind in ("b32", "b64", "b128")),
)
_VECTORS = (
    *(f"add.v{count}.f32" for count in (2, 4)),
    *(f"{name}.noftz.v2.{kind}" for name in ("add", "min", "max") for kind in ("f16x2", "bf16x2")),
    "add.noftz.v4.f16x2",
)
# Each thread has three places of four words in either space, and then its operands.
_OPERAND, _REPLACEMENT = 12, 16
_GENERIC = """cvt.u64.u32 w5, SHARED; cvta.shared.u64 w5, w5; and.b32 r0, TID, 1; setp.eq.u32 p, r0, 0;
    selp.b64 w5, w5, GLOBAL, p; cvta.to.global.u64 w4, GLOBAL;"""


def _inputs(name: str) -> Array:
    chance, kind = seeded(name), name.rpartition(".")[2]
    if kind in _FORMATS:
        format = _FORMATS[kind]
        regimes = np.arange(_THREADS) // 2 % (REGIMES + 4)
        return floats(chance, format, np.where(regimes < REGIMES, regimes, 6), 20 * 32 // format.width)
    inputs = words(chance, _THREADS, 20)
    alike = chance.rand(_THREADS, _OPERAND) < 0.6
    inputs[:, :_OPERAND] = np.where(alike, np.tile(inputs[:, _OPERAND:_REPLACEMENT], 3), inputs[:, :_OPERAND])
    return inputs


def _scalar(name: str) -> Probe:
    count = 4 if name.endswith("128") else 2 if name.endswith("64") else 1

    def gathered(target: int, first: int) -> tuple[str, str]:
        """The lines that put an operand together, and its name."""
        low, high = (f"mov.b64 w{target + half}, {listed('x', first + 2 * half, 2)};" for half in (0, 1))
        whole = f"{low} {high} mov.b128 v{target // 2}, {listed('w', target, 2)};"
        return {1: ("", f"x{first}"), 2: (low, f"w{target}"), 4: (whole, f"v{target // 2}")}[count]

    def atom(space: str, address: str, first: int) -> str:
        low, high = (f"mov.b64 {listed('y', first + 2 * half, 2)}, w{6 + half};" for half in (0, 1))
        result, spread = {
            1: (f"y{first}", ""),
            2: ("w6", low),
            4: ("v2", f"mov.b128 {{w6, w7}}, v2; {low} {high}"),
        }[count]
        return f"atom{space}.{name} {result}, [{address}], {operands}; {spread}"

    given = [gathered(0, _OPERAND), gathered(2, _REPLACEMENT)][: 1 + name.startswith("cas")]
    operands = ", ".join(operand for _, operand in given)
    lines = [_GENERIC, *(line for line, _ in given)]
    lines += (atom(".global", "w4", 0), atom(".shared", "SHARED", count), atom("", "w5+16", 2 * count))
    if not name.startswith(("exch", "cas")):
        lines += (f"red.global.{name} [w4+32], {operands};", f"red.shared.{name} [SHARED+32], {operands};")
    return Probe(f"atom_{name}", " ".join(lines), _inputs(name))


def _vector(name: str) -> Probe:
    count = 4 if "v4" in name else 2
    operands = listed("x", _OPERAND, count)
    lines = f"""cvta.to.global.u64 w4, GLOBAL; atom.global.{name} {listed("y", 0, count)}, [w4], {operands};
        red.global.{name} [w4+32], {operands};"""
    return Probe(f"atom_{name}", lines, _inputs(name))


def _contended() -> Probe:
    """The order is the hardware's choice, so only what ends up in memory counts."""
    lines = [
        """and.b32 r0, x1, 3; sub.s32 r0, r0, TID; mul.lo.s32 r0, r0, 144; add.s32 r1, r0, SHARED;
        cvta.to.global.u64 w4, GLOBAL; cvt.s64.s32 w5, r0; add.s64 w4, w4, w5; mov.b64 w0, {x0, x1};"""
    ]
    for place, name in enumerate((*_COMMUTING, "inc.u32"), start=1):
        operand = "9" if name.startswith("inc") else "w0" if name.endswith("64") else "x0"
        lines += (
            f"red.{space}.{name} [{base}+{8 * place}], {operand};"
            for space, base in (("global", "w4"), ("shared", "r1"))
        )
    lines.append("red.shared.add.u32 [r1+140], 1;")
    return Probe("contended", " ".join(lines), words(seeded("contended"), 256, 36))


def _on_extremes(name: str) -> Probe:
    """Every pair of zeros, subnormals, the largest numbers, infinities and both kinds of NaN."""
    format = _FORMATS[name.rpartition(".")[2]]
    normal, infinity = 1 << format.fraction, format.infinity
    magnitudes = (0, 1, normal - 1, normal, infinity - 1, infinity, infinity + 5, infinity + normal // 2 + 9)
    extremes = np.array([*magnitudes, *(each | format.sign for each in magnitudes)], f"u{format.width // 8}")
    parts = 4 * 32 // format.width
    old, given = np.repeat(extremes, len(extremes))[:, None], np.tile(extremes, len(extremes))[:, None]
    inputs = np.hstack((old.repeat(3 * parts, axis=1), given.repeat(2 * parts, axis=1)))
    return (_scalar if name in _SCALARS else _vector)(name)._replace(inputs=inputs.view(np.uint32))


def cases() -> Iterator[Case]:
    yield case_of("atomics", (*map(_scalar, _SCALARS), *map(_vector, _VECTORS), _contended()))
    on_floats = (name for name in (*_SCALARS, *_VECTORS) if name.endswith(tuple(_FORMATS)))
    yield case_of("extremes", map(_on_extremes, on_floats))
