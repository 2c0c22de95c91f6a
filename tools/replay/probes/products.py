"""Each shape and type of `mma`, dense and sparse. The warps differ in where their exponents lie."""

from collections.abc import Iterator

import numpy as np

from sass2mlir.isa.meaning.formula import BF16, F16, F32, F64
from sass2mlir.launch.arrays import Array
from tools.replay.case import Case
from tools.replay.probes.probe import REGIMES, Probe, case_of, floats, listed, seeded, words

_FORMATS = {"f16": F16, "bf16": BF16, "tf32": F32, "f32": F32, "f64": F64}
_BITS = {name: format.width for name, format in _FORMATS.items()} | {"s8": 8, "u8": 8, "b1": 1, "s32": 32}
_PAIRS = np.array([0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110], np.uint32)  # two of four, in order
_SINGLES = np.array([0b0100, 0b1110], np.uint32)  # one of two


def _operand(chance: np.random.RandomState, kind: str, regimes: Array, count: int) -> Array:
    """So many words for each thread."""
    if kind in _FORMATS:
        return floats(chance, _FORMATS[kind], regimes, count * 32 // _BITS[kind])
    return words(chance, len(regimes), count)


def _product(
    rows: int, depth: int, total: str, a: str, b: str = "", extra: str = "", selector: int = -1
) -> Probe:
    sparse, b = selector >= 0, b or a
    counts = (rows * depth * _BITS[a] // 1024 >> sparse, depth * _BITS[b] // 128, rows * _BITS[total] // 128)
    before, after = ("", extra) if a == "b1" or total == "f64" else (extra, "")
    form = f"m{rows}n8k{depth}.row.col{before}.{total}.{a}.{b}.{total}{after}"
    name = f"mma_{form}" + f"_sparse{selector}" * sparse
    chance, warps = seeded(name), np.arange((128 if a in _FORMATS else 16) * 32) // 32
    regimes = (warps % REGIMES, np.where(warps % 5, warps, warps // 5) % REGIMES, warps // REGIMES % REGIMES)
    inputs = [_operand(chance, *each) for each in zip((a, b, total), regimes, counts, strict=True)]
    firsts, words_in = np.cumsum((0, *counts)).tolist(), sum(counts)
    if total == "f64":
        pairs = [f"mov.b64 w{i}, {listed('x', 2 * i, 2)};" for i in range(words_in // 2)]
        operands = [listed("w", first // 2, count // 2) for first, count in zip(firsts, counts, strict=False)]
        results = [f"mov.b64 {listed('y', 2 * i, 2)}, w{firsts[2] // 2 + i};" for i in range(counts[2] // 2)]
        lines = " ".join(
            (*pairs, f"mma.sync.aligned.{form} {', '.join((operands[2], *operands))};", *results)
        )
        return Probe(name, lines, np.hstack(inputs))
    operands = [
        listed("y", 0, counts[2]),
        *(listed("x", *each) for each in zip(firsts, counts, strict=False)),
    ]
    if sparse:
        fields = chance.choice(_SINGLES if a == "tf32" else _PAIRS, (len(warps), 8))
        inputs.append((fields << np.arange(0, 32, 4)).sum(axis=1, keepdims=True, dtype=np.uint32))
        operands += (f"x{words_in}", str(selector))
    opcode = "mma.sp::ordered_metadata" if sparse else "mma"
    return Probe(name, f"{opcode}.sync.aligned.{form} {', '.join(operands)};", np.hstack(inputs))


def _floats() -> Iterator[Probe]:
    for total, factor in (("f32", "f16"), ("f16", "f16"), ("f32", "bf16"), ("f32", "tf32")):
        least = 128 // _BITS[factor]
        yield from (_product(16, depth, total, factor) for depth in (least, 2 * least))
        for depth, selectors in ((2 * least, (0, 3)), (4 * least, (0, 1))):
            yield from (_product(16, depth, total, factor, selector=selector) for selector in selectors)


def _doubles() -> Iterator[Probe]:
    yield from (_product(8, 4, "f64", "f64", extra=rounding) for rounding in ("", ".rz", ".rm", ".rp"))
    yield from (_product(16, depth, "f64", "f64") for depth in (4, 8, 16))


def _integers() -> Iterator[Probe]:
    for rows, depth in ((8, 16), (16, 16), (16, 32)):
        yield _product(rows, depth, "s32", "s8", "u8")
        yield _product(rows, depth, "s32", "u8", "s8", ".satfinite")
    yield _product(16, 32, "s32", "s8", extra=".satfinite")
    yield from (_product(16, 32, "s32", "s8", selector=selector) for selector in (0, 1))
    yield from (_product(16, 64, "s32", "u8", "s8", extra, selector=0) for extra in ("", ".satfinite"))
    yield from (
        _product(rows, depth, "s32", "b1", extra=".and.popc")
        for rows, depth in ((8, 128), (16, 128), (16, 256))
    )


def cases() -> Iterator[Case]:
    yield case_of("floats", _floats())
    yield case_of("doubles", _doubles())
    yield case_of("integers", _integers())
