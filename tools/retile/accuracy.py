"""The source and the rewrite against float64, on inputs of several kinds. No part of recovery is used."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from tools.retile.bench import Bench
from tools.retile.rig import graph_of

_ALL_ROWS, _SAMPLED_ROWS, _EDGE = 2048, 384, 64
_TALLEST_TILE = 192
_REPLAYS = 3
_HUGE = {"f16": 2.0**13, "bf16": 2.0**57}  # so that operands and products stay finite


class Errors(NamedTuple):
    """Relative, in the 2-norm. A NaN anywhere in an output makes its error NaN."""

    output: float
    log_sum: float


def normal(bench: Bench) -> None:
    for each in (bench.q, bench.k, bench.v):
        each.normal_()


def lookahead(bench: Bench) -> None:
    """Each query favours a later key within a tile, half of them the next. Unmasked, it would prevail."""
    normal(bench)
    rows = torch.arange(bench.shape.length, device="cuda")
    ahead = 1 + torch.randint_like(rows, _TALLEST_TILE) * torch.randint_like(rows, 2)
    bench.q.copy_(2 * bench.k[:, (rows + ahead) % len(rows)])


def large(bench: Bench) -> None:
    """Scores in the thousands, on either side of where the new kernel stops fusing an exponent."""
    normal(bench)
    bench.q.mul_(torch.rand_like(bench.q[..., :1]) * 32)
    bench.k.mul_(16)


def extreme(bench: Bench) -> None:
    normal(bench)
    for each in (bench.q, bench.k, bench.v):
        each.mul_(_HUGE[bench.case.element])


FILLS: tuple[Callable[[Bench], None], ...] = (normal, lookahead, large, extreme)


def errors(bench: Bench) -> dict[str, Errors]:
    """Of the source and of the rewrite, and of the rewrite against the source on every row."""
    length = bench.shape.length
    rows = torch.arange(length, device="cuda")
    if length > _ALL_ROWS:
        rows = torch.cat([rows[:_EDGE], torch.randperm(length, device="cuda")[:_SAMPLED_ROWS], rows[-_EDGE:]])
    expected = _reference(bench, rows)
    found = {"source": bench.outputs(bench.source), "retiled": bench.outputs(bench.retiled)}
    return {
        **{
            name: Errors(
                _distance(o[:, rows], expected[0]) + _nan_in(o),
                _distance(lse[..., rows], expected[1]) + _nan_in(lse),
            )
            for name, (o, lse) in found.items()
        },
        "apart": Errors(*map(_distance, found["retiled"], found["source"])),
    }


def replays_agree(bench: Bench) -> bool:
    """With fresh inputs each time, a graph gives the bits that a plain launch does."""
    graph, verdicts = graph_of(bench.retiled), list[bool]()
    for _ in range(_REPLAYS):
        normal(bench)
        verdicts += map(torch.equal, bench.outputs(graph.replay), bench.outputs(bench.retiled))
    return all(verdicts)


def _reference(bench: Bench, rows: Any) -> tuple[Any, Any]:
    case, outputs, log_sums = bench.case, [], []
    keys, at_once = (
        torch.arange(bench.shape.length, device="cuda"),
        max((1 << 24) // bench.shape.length**2, 1),
    )
    for operands in zip(*(each.split(at_once) for each in (bench.q[:, rows], bench.k, bench.v)), strict=True):
        q, k, v = (each.transpose(1, 2).double() for each in operands)
        scores = q @ k.mT / math.sqrt(case.depth)
        if case.cap:
            scores = case.cap * torch.tanh(scores / case.cap)
        if case.is_causal:
            scores.masked_fill_(keys > rows[:, None], -math.inf)
        outputs.append((scores.softmax(-1) @ v).transpose(1, 2))
        log_sums.append(scores.logsumexp(-1) / math.log(case.log_base or math.e))
    return torch.cat(outputs), torch.cat(log_sums)


def _distance(found: Any, expected: Any) -> float:
    return float((found.double() - expected.double()).norm() / expected.double().norm())


def _nan_in(tensor: Any) -> float:
    return math.nan if tensor.isnan().any() else 0.0
