"""The ways in which equal outputs would show nothing."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.errors import BadInputError
from sass2mlir.launch.arrays import values
from sass2mlir.launch.contents import initial_contents
from sass2mlir.launch.model import Fill
from sass2mlir.runtime.bench import unwritten
from sass2mlir.runtime.execute import Outcome
from sass2mlir.runtime.program import Program
from sass2mlir.runtime.summary import shortened
from tools.hardware.manifest import ORIGINAL, Case


def refusals(case: Case, rewrite: str) -> Iterator[str]:
    for kernel in _reported(case, rewrite):
        name = shortened(kernel["name"])
        for step in kernel["passes"]:
            if step["status"] == "refused":
                yield f"{rewrite}: {step['pass']} was refused on {name}: {step['reason']}"


def same_code(case: Case, rewrite: str) -> set[str]:
    before, after = (
        {(function.name, function.text) for function in read_cubin(case.cubin(build)).functions}
        for build in (ORIGINAL, rewrite)
    )
    return {name for name, _ in before & after}


def not_rewritten(case: Case, rewrite: str, kernels: Iterable[str]) -> Iterator[str]:
    statuses = {kernel["name"]: kernel["status"] for kernel in _reported(case, rewrite)}
    same = same_code(case, rewrite)
    for kernel in kernels:
        if statuses.get(kernel) != "rewritten":
            yield f"{rewrite}: the report has {shortened(kernel)} as {statuses.get(kernel, 'absent')}"
        elif kernel in same:
            yield f"{rewrite}: the code of {shortened(kernel)} is the original's"


def blank_outputs(outcome: Outcome) -> Iterator[str]:
    for name, count in unwritten(outcome).items():
        yield f"the original leaves {count} elements of {name} as poison"
    for buffer, array in outcome.buffers.items():
        is_float_output = buffer.source is Fill.POISON and buffer.element.is_float
        if is_float_output and np.isnan(values(buffer.element, array)).any():
            yield f"the original leaves NaNs in {buffer.name}"


def idle(program: Program, outcome: Outcome) -> Iterator[str]:
    yield from blank_outputs(outcome)
    if all(buffer.source is not Fill.POISON for buffer in outcome.buffers) and all(
        np.array_equal(array, initial_contents(buffer)) for buffer, array in outcome.buffers.items()
    ):
        yield "the original changes no buffer"
    if b"vprintf" in program.image and not outcome.printed:
        yield "the original calls printf, but nothing was printed"


def _reported(case: Case, rewrite: str) -> Any:
    try:
        return json.loads(case.report(rewrite).read_text())["kernels"]
    except (OSError, ValueError) as error:
        raise BadInputError(f"cannot read the report of {rewrite}: {error}") from error
