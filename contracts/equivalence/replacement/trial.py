"""One run of a generated kernel on the emulator, against float64. All that is no operand starts as poison."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sass2mlir.binary.attributes import Parameter
from sass2mlir.binary.cubin import Cubin
from sass2mlir.contracts.equivalence.replacement.operands import keys_for, queries_for
from sass2mlir.contracts.equivalence.replacement.shapes import MARGIN
from sass2mlir.contracts.verdict import Verdict, conclude, proved, unknown, violated
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.arrays import Array, bits, values
from sass2mlir.launch.model import POINTER_SIZE, POISON, Argument, Buffer, Element, Fill, Launch, Pointer
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Binding, Sidecar, Source
from sass2mlir.machine.errors import EmulationError, NoMeaningError, StepLimitError
from sass2mlir.machine.lanes.rounding import narrow
from sass2mlir.machine.steps import emulate_steps
from sass2mlir.tiles.estimates import Estimate
from sass2mlir.tiles.generation import Tiling, bind
from sass2mlir.tiles.program import Attention, View
from sass2mlir.tiles.reference import FORMAT_OF, matrices, reference

_MOST_BLOCKS = 2  # so few that persistent ones loop
_GARBAGE = 0x40  # in the workspace. Poison would be -1, from which a counter soon comes to zero
_VAGUEST = 1 / 16  # of a typical value: a wider tolerance would pass too much to be a test


@dataclass(frozen=True)
class Trial:
    """Use as `kernel.analysis(Trial(...))`, on one of `trial_programs`."""

    cubin: Cubin
    program: Attention
    tiling: Tiling

    def __call__(self, kernel: Kernel) -> Verdict:
        program = self.program
        views = (program.q, program.k, program.v, *(output.view for output in program.outputs))
        sizes = (view.region(program.batch).size + 2 * MARGIN for view in views)
        before = [np.full(size, POISON, np.uint8) for size in sizes]
        expected = reference(program, *self._fill(*before[:3]))
        shape = " x ".join(map(str, (*program.batch, f"{program.queries} queries by {program.keys} keys")))
        try:
            after = self._run(kernel.name, before)
        except (NoMeaningError, StepLimitError) as error:
            return unknown(f"on {shape}, the emulator stops: {error}")
        except EmulationError as error:
            return violated(f"on {shape}, {error}")
        faults, share = list[Verdict](), 0.0
        for number, (view, memory, wanted) in enumerate(zip(views[3:], after[3:], expected, strict=True)):
            stored = matrices(view, program.batch, memory)
            found = values(view.element, stored).astype(np.float64)
            shares = _shares(found, wanted)
            faults += _mismatches(f"on {shape}, output {number}", found, wanted, shares)
            share = max(share, shares.max())
            bits(stored)[...] = np.iinfo(bits(stored).dtype).max
        if not all(map(np.array_equal, before, after)):
            faults.append(violated(f"on {shape}, it writes outside its outputs"))
        return conclude(proved(f"on {shape}, its error is at most {share:.2f} of the bound"), faults)

    def _fill(self, q: Array, k: Array, v: Array) -> tuple[Array, Array, Array]:
        """Gives the values as they are stored: rounded, and alike where problems share a matrix."""
        program, random = self.program, np.random.default_rng(0)

        def store(view: View, memory: Array, numbers: Array) -> Array:
            stored = matrices(view, program.batch, memory)
            bits(stored)[...] = narrow(numbers, FORMAT_OF[view.element])
            return values(view.element, stored).astype(np.float64)

        keys = store(program.k, k, keys_for(program, random))
        queries = store(program.q, q, queries_for(program, keys, random))
        return (
            queries,
            keys,
            store(program.v, v, random.standard_normal((*keys.shape[:-1], program.v.columns))),
        )

    def _run(self, kernel: str, memories: list[Array]) -> list[Array]:
        """Through a sidecar, from a source whose parameters are just the views' pointers."""
        buffers = [Buffer(f"view {n}", Element.U8, each.size, Fill.POISON) for n, each in enumerate(memories)]
        arguments = tuple(Argument(each.name, bytes(POINTER_SIZE), (Pointer(0, each),)) for each in buffers)
        source = Launch("source", (1, 1, 1), (1, 1, 1), arguments=arguments)
        parameters = tuple(Parameter(POINTER_SIZE * n, POINTER_SIZE) for n in range(len(buffers)))
        launch, workspace = bind(self.program, self.tiling, _MOST_BLOCKS)
        binding = Binding(
            (Source(source.kernel, parameters),), (), (replace(launch, kernel=kernel),), workspace
        )
        (mapped,) = map_launches(Sidecar("", "", (), (binding,)), [source])
        contents = {buffer.name: memory for buffer, memory in zip(buffers, memories, strict=True)}
        contents |= {area.name: np.full(area.size, _GARBAGE, np.uint8) for area in mapped.workspace}
        return list(emulate_steps(self.cubin, [source], mapped.steps, contents).values())


def _shares(found: Array, wanted: Estimate) -> Array:
    """Each error, as a share of its bound. Poison is a NaN, and so beyond any."""
    with np.errstate(all="ignore"):
        shares = np.nan_to_num(np.abs(found - wanted.value) / wanted.error, nan=np.inf, posinf=np.inf)
    return np.where(found == wanted.value, 0, shares)


def _mismatches(what: str, found: Array, wanted: Estimate, shares: Array) -> Iterator[Verdict]:
    if not np.median(wanted.error) <= _VAGUEST * np.median(np.abs(wanted.value)):
        yield unknown(f"{what} is too sensitive to rounding for a test to tell")
    elif (shares > 1).any():
        worst = np.unravel_index(shares.argmax(), shares.shape)
        value, error = (np.broadcast_to(each, found.shape)[worst] for each in wanted[:2])
        yield violated(
            f"{what} is wrong in {np.count_nonzero(shares > 1)} elements: at {list(map(int, worst))} it is "
            f"{found[worst]:.6g}, and the program gives {value:.6g} within {error:.2g}"
        )
