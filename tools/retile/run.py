"""Every shape of every case on the GPU, and then each figure beside its target."""

import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import torch

from sass2mlir.runtime.adapter import Adapter
from sass2mlir.runtime.module import Module
from tools.retile import accuracy, rig
from tools.retile.bench import Bench
from tools.retile.cases import Case

_Row: TypeAlias = dict[str, Any]
_LONG = 2048
_MOST_ERROR = 2  # times the source's
_JUDGED = ("normal", "lookahead")  # on the other inputs an error is chance, and a source may give NaNs
_MOST_APART = 3  # the two kernels on all rows, over the source's error on the sampled ones


def run(cases: Sequence[Case], destination: Path) -> bool:
    torch.manual_seed(0)
    torch.cuda.set_stream(torch.cuda.Stream())
    rows: list[_Row] = []
    for case in cases:
        source = Module("the source", case.source.read_bytes())
        with Adapter(case.source, case.output) as adapter:
            rows += (_measured(Bench(case, shape, source, adapter)) for shape in case.shapes)
        destination.write_text(json.dumps({"gpu": torch.cuda.get_device_name(), "shapes": rows}, indent=1))
    return rig.report(list(_figures(rows)))


def _measured(bench: Bench) -> _Row:
    case, errors = bench.case, {}
    calls = {"source": bench.source, "retiled": bench.retiled}
    times = bench.microseconds(calls | {"cudnn": bench.cudnn} if _is_flash(case.folder.name) else calls)
    for fill in accuracy.FILLS:
        fill(bench)
        errors[fill.__name__] = accuracy.errors(bench)
    speeds = ", ".join(
        f"{name} {times['source'] / each:.2f}x" for name, each in times.items() if name != "source"
    )
    print(f"{case.folder.name} {bench.shape}: {times['source']:.1f} us, {speeds}", flush=True)
    return {
        "case": case.folder.name,
        "depth": case.depth,
        **bench.shape._asdict(),
        "microseconds": times,
        "errors": errors,
        "replays": accuracy.replays_agree(bench),
    }


def _is_flash(name: str) -> bool:
    return name.startswith("fa2")


def _figures(rows: list[_Row]) -> Iterator[tuple[str, bool]]:
    for depth, shortest, target in ((64, 0, 1.30), (64, _LONG, 1.45), (128, 0, 1.45), (128, _LONG, 1.45)):
        if grid := [
            r for r in rows if _is_flash(r["case"]) and r["depth"] == depth and r["length"] >= shortest
        ]:
            ours, cudnn = (_speeds(grid, name) for name in ("retiled", "cudnn"))
            mean, peer = map(statistics.geometric_mean, (ours, cudnn))
            text = f"d{depth}, {len(grid)} shapes from length {shortest}: {mean:.3f}x (target {target}x)"
            yield (
                f"{text}, {min(ours):.2f}x at least; cuDNN {peer:.3f}x",
                mean >= target and min(ours) >= 0.98,
            )
    for fill in _JUDGED:
        for name, limit in (("retiled", _MOST_ERROR), ("apart", _MOST_APART)):
            for index, output in enumerate(accuracy.Errors._fields):
                ratios = [r["errors"][fill][name][index] / r["errors"][fill]["source"][index] for r in rows]
                text = f"{fill} inputs, {name}, {output}: at most {max(ratios):.2f} times the source's error"
                yield f"{text} (limit {limit})", all(each <= limit for each in ratios)
    replays = sum(row["replays"] for row in rows)
    yield f"graph replays agree on {replays} of {len(rows)} shapes", replays == len(rows)


def _speeds(rows: list[_Row], name: str) -> list[float]:
    return [row["microseconds"]["source"] / row["microseconds"][name] for row in rows]
