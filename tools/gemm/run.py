"""Every case on the GPU, and then each figure beside its target."""

import contextlib
import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import torch

from sass2mlir.launch.file import read_launches
from sass2mlir.runtime.adapter import Adapter
from sass2mlir.runtime.module import Module
from tools.gemm.cases import (
    DATA_PARALLEL,
    DISPATCHED,
    SHARED_TILES,
    STREAM_K,
    WHOLE_TILES,
    Case,
    Rewrite,
    read_rewrites,
)
from tools.gemm.problem import Problem
from tools.retile import rig

_Row: TypeAlias = dict[str, Any]
_REPLAYS, _ROUNDS, _INPUT_SETS = 3, 25, 3
_FLUSHED_BYTES = 256 << 20
_SCHEDULES = (WHOLE_TILES, SHARED_TILES), (DATA_PARALLEL, STREAM_K)
_DROPPED = 64  # positions along K: one step of the source


def run(folder: Path, cases: Sequence[Case]) -> bool:
    torch.manual_seed(0)
    torch.cuda.set_stream(torch.cuda.Stream())
    rows = []
    for case in cases:
        rows.append(row := _measured(folder / case.name, case))
        (folder / "results.json").write_text(
            json.dumps({"gpu": torch.cuda.get_device_name(), "cases": rows}, indent=1)
        )
        print(
            case.name,
            *(f"{name} {each:.1f} us" for name, each in row["microseconds"].items()),
            sep=", ",
            flush=True,
        )
    return rig.report(list(_figures(rows)))


def _measured(folder: Path, case: Case) -> _Row:
    (launch,), rewrites = read_launches(folder / "launch.json"), read_rewrites(folder)
    source, problems = Module("the source", (folder / "source.cubin").read_bytes()), [Problem(case)]
    with contextlib.ExitStack() as stack:
        adapters = {
            rewrite.passes: stack.enter_context(Adapter(folder / "source.cubin", path))
            for path, rewrite in rewrites.items()
        }

        def calls_on(problem: Problem) -> dict[str, rig.Call]:
            calls = {name: rig.of_rewrite(each, launch, problem.tensors) for name, each in adapters.items()}
            return calls | {"source": rig.of_source(source, launch, problem.tensors)}

        calls, times = calls_on(problems[0]), {}
        checks = [
            _checked(problems[0], each, calls[each.passes], calls["source"]) for each in rewrites.values()
        ]
        if case.source.kind == "plain":
            problems += (Problem(case) for _ in range(_INPUT_SETS - 1))
            sets = [calls_on(each) | {"cublas": _cublas(each)} for each in problems]
            graphs = {name: [rig.graph_of(each[name]) for each in sets] for name in sets[0]}
            times = rig.microseconds(
                graphs, _ROUNDS, torch.empty(_FLUSHED_BYTES, dtype=torch.uint8, device="cuda").zero_
            )
    return {"case": case.name, "microseconds": times, "checks": checks}


def _cublas(problem: Problem) -> rig.Call:
    return lambda: torch.matmul(problem.a, problem.b.T, out=problem.c)


def _checked(problem: Problem, rewrite: Rewrite, call: rig.Call, source: rig.Call) -> _Row:
    """An error is the greatest of all, over the largest value. A share is of the tolerance, on one tile."""
    graph, errors, is_repeatable = rig.graph_of(call), [], True
    for _ in range(_REPLAYS):
        problem.refill()
        expected, found = problem.expected(), problem.result_of(graph.replay)
        errors.append(_error(found, expected))
        is_repeatable &= torch.equal(found, problem.result_of(call))
    row = {
        "passes": rewrite.passes,
        "tiling": rewrite.tiling,
        "is_repeatable": is_repeatable,
        "errors": errors,
        "source_error": _error(problem.result_of(source), expected),
    }
    if not problem.is_linear:
        return row
    places = [(slice(*rows), slice(*columns)) for rows, columns, _ in rewrite.tiles]
    estimates = [
        problem.estimate(*place, tile[2], rewrite.is_atomic)
        for place, tile in zip(places, rewrite.tiles, strict=True)
    ]
    problem.a[:, problem.a.shape[1] // 2 :][:, :_DROPPED].zero_()

    def shares(result: Any) -> list[float]:
        pairs = zip((result[place].cpu().numpy() for place in places), estimates, strict=True)
        return [float((abs(tile - each.value) / each.error).max()) for tile, each in pairs]

    widest = max(each.error.max() for each in estimates) / float(expected.abs().max())
    return row | {
        "shares": shares(found),
        "dropped_shares": shares(problem.result_of(graph.replay)),
        "widest": widest,
    }


def _error(found: Any, expected: Any) -> float:
    return float((found - expected).abs().max() / expected.abs().max())


def _figures(rows: list[_Row]) -> Iterator[tuple[str, bool]]:
    checks = [check for row in rows for check in row["checks"]]
    linear, exact = [c for c in checks if "shares" in c], [c for c in checks if "atomic" not in c["tiling"]]
    counted = {
        "are within the tolerance on the sampled tiles": [all(s <= 1 for s in c["shares"]) for c in linear],
        "are, in each replay, nowhere beyond twice the widest of those": [
            all(e <= 2 * c["widest"] for e in c["errors"]) for c in linear
        ],
        "fail it on each tile once a step is dropped": [
            all(s > 1 for s in c["dropped_shares"]) for c in linear
        ],
        "with no atomics repeat their bits": [c["is_repeatable"] for c in exact],
        "with an activation or a bias have at most twice the source's error": [
            c["errors"][-1] <= 2 * c["source_error"] for c in checks if "shares" not in c
        ],
    }
    for text, verdicts in counted.items():
        if verdicts:
            yield f"{sum(verdicts)} of {len(verdicts)} rewrites {text}", all(verdicts)
    if times := [row["microseconds"] for row in rows if row["case"].startswith("speed")]:
        mean = statistics.geometric_mean(each["cublas"] / each[DISPATCHED] for each in times)
        yield f"{mean:.3f}x cuBLAS on {len(times)} shapes (target 0.9x)", mean >= 0.9
        least = min(each["source"] / each[DISPATCHED] for each in times)
        yield f"at least {least:.2f}x the source (target above 1x)", least > 1
        same, best = ([each[whole] / each[shared] for each in times[-3:]] for whole, shared in _SCHEDULES)
        text = f"Stream-K over data-parallel in tiles of 128 by 128: {_spelled(same)} (target 1.25x)"
        yield f"{text}; each in its best tile: {_spelled(best)}", min(same) >= 1.25


def _spelled(ratios: list[float]) -> str:
    return ", ".join(f"{each:.2f}x" for each in ratios)
