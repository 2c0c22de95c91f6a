"""What each pass is worth, by what it costs to go without it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sass2mlir.diagnosis.costs import Cost
from sass2mlir.pipeline.names import printable
from sass2mlir.pipeline.transaction import Plan

_LEAST = 0.005  # a smaller change is not worth a verdict


class Ablation(NamedTuple):
    basis: str  # static, emulated or timed
    source: Cost
    whole: Cost
    without: dict[str, Cost]

    def change(self, cost: Cost) -> float:
        return cost.figure / self.whole.figure - 1 if self.whole.figure else 0

    @property
    def harmful(self) -> list[str]:
        """The passes that it is better to drop, the worst first."""
        return self._beyond_noise(-1)

    @property
    def helpful(self) -> list[str]:
        return self._beyond_noise(1)

    def _beyond_noise(self, sign: int) -> list[str]:
        noises = {
            name: max(_LEAST, cost.spread or 0, self.whole.spread or 0) for name, cost in self.without.items()
        }
        changes = {name: sign * self.change(cost) for name, cost in self.without.items()}
        return sorted(
            (name for name in changes if changes[name] > noises[name]), key=lambda name: -changes[name]
        )


def omissions(plan: Plan) -> dict[str, Plan]:
    """The plan without each of its passes. One that occurs again is numbered."""
    plans: list[tuple[str, Plan]] = [
        *((step.name, replace(plan, passes=_less(plan.passes, n))) for n, step in enumerate(plan.passes)),
        *(
            (step.name, replace(plan, follow_ups=_less(plan.follow_ups, n)))
            for n, step in enumerate(plan.follow_ups)
        ),
        *([(plan.fusion.name, replace(plan, fusion=None))] if plan.fusion else ()),
    ]
    names = [name for name, _ in plans]
    return {
        name if names.count(name) == 1 else f"{name} #{names[: n + 1].count(name)}": each
        for n, (name, each) in enumerate(plans)
    }


def _less(steps: Sequence[Any], index: int) -> tuple[Any, ...]:
    return (*steps[:index], *steps[index + 1 :])


_BASES = {
    "static": "cycles are estimates, with each instruction once; try --launch",
    "emulated": "cycles are estimates, over what some blocks execute on the emulator",
    "timed": "times are from the GPU, side by side",
}


def ablation_lines(found: Ablation) -> Iterator[str]:
    rows = {"the input": found.source, "all passes": found.whole}
    rows |= {f"without {name}": cost for name, cost in found.without.items()}
    width, is_timed = max(map(len, rows)), found.basis == "timed"
    yield f"{'':<{width}}  instructions  registers  {'microseconds' if is_timed else 'cycles':>12}   change"
    for name, cost in rows.items():
        figure = f"{1000 * cost.figure:,.1f}" if is_timed else f"{cost.figure:,}"
        change = "" if cost is found.whole else f"{found.change(cost):+.1%}"
        line = f"{name:<{width}}  {cost.instructions:>12,}  {cost.registers:>9}  {figure:>12}  {change:>7}"
        yield f"{line}  {printable(cost.difference or '')}".rstrip()
    yield _BASES[found.basis]
    if found.harmful:
        yield f"better without: {', '.join(found.harmful)}"
    if found.helpful:
        yield f"the gain is from: {', '.join(found.helpful)}"
    if not found.harmful and not found.helpful:
        yield "no single pass makes a difference"


def ablation_document(found: Ablation) -> dict[str, Any]:
    return {
        "version": 1,
        "basis": found.basis,
        "input": found.source._asdict(),
        "all": found.whole._asdict(),
        "without": [
            {"pass": name, **cost._asdict(), "change": found.change(cost)}
            for name, cost in found.without.items()
        ],
        "harmful": found.harmful,
        "helpful": found.helpful,
    }
