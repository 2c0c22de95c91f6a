"""One run of a generated kernel on the emulator, against float64. All that is no operand starts as poison."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sass2mlir.binary.attributes import Parameter
from sass2mlir.binary.cubin import Cubin
from sass2mlir.contracts.equivalence.replacement.shapes import MARGIN, Case
from sass2mlir.contracts.verdict import Verdict, conclude, proved, unknown, violated
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import POINTER_SIZE, POISON, Argument, Buffer, Element, Fill, Launch, Pointer
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Binding, Sidecar, Source
from sass2mlir.machine.errors import EmulationError, NoMeaningError, StepLimitError
from sass2mlir.machine.steps import emulate_steps
from sass2mlir.tiles.estimates import Estimate
from sass2mlir.tiles.generation import generator_of
from sass2mlir.tiles.program import View
from sass2mlir.tiles.reference.memory import decoded, encoded, matrices

_GARBAGE = 0x40  # in the workspace. Poison would be -1, from which a counter soon comes to zero
_VAGUEST = 1 / 16  # of a typical value: a wider tolerance would pass too much to be a test


@dataclass(frozen=True)
class Trial:
    """Use as `kernel.analysis(Trial(...))`."""

    cubin: Cubin
    case: Case

    def __call__(self, kernel: Kernel) -> Verdict:
        shape, batch, outputs = self.case, self.case.program.batch, self.case.program.outputs
        views = {
            view.pointer.parameter: view for view in (*self.case.program.operands, *(o.view for o in outputs))
        }
        before = [
            np.full(views[n].region(batch).size + 2 * MARGIN, POISON, np.uint8) for n in range(len(views))
        ]

        def within(memories: list[Array], view: View) -> Array:
            return matrices(view, batch, memories[view.pointer.parameter])

        def store(view: View, numbers: Array) -> Array:
            within(before, view)[...] = encoded(view.element, numbers)
            return decoded(view.element, within(before, view))

        expected = self.case.expected(store, np.random.default_rng(0))
        try:
            after = self._run(kernel.name, before)
        except (NoMeaningError, StepLimitError) as error:
            return unknown(f"on {shape}, the emulator stops: {error}")
        except EmulationError as error:
            return violated(f"on {shape}, {error}")
        faults, share = list[Verdict](), 0.0
        for number, (output, wanted) in enumerate(zip(outputs, expected, strict=True)):
            found = decoded(output.view.element, stored := within(after, output.view))
            shares = _shares(found, wanted)
            faults += _mismatches(f"on {shape}, output {number}", found, wanted, shares)
            share = max(share, shares.max())
            stored[...] = within(before, output.view)
        if not all(map(np.array_equal, before, after)):
            faults.append(violated(f"on {shape}, it writes outside its outputs"))
        return conclude(proved(f"on {shape}, its error is at most {share:.2f} of the bound"), faults)

    def _run(self, kernel: str, memories: list[Array]) -> list[Array]:
        """Through a sidecar, from a source whose parameters are just the views' pointers."""
        buffers = [Buffer(f"view {n}", Element.U8, each.size, Fill.POISON) for n, each in enumerate(memories)]
        arguments = tuple(Argument(each.name, bytes(POINTER_SIZE), (Pointer(0, each),)) for each in buffers)
        source = Launch("source", (1, 1, 1), (1, 1, 1), arguments=arguments)
        parameters = tuple(Parameter(POINTER_SIZE * n, POINTER_SIZE) for n in range(len(buffers)))
        case = self.case
        launch, workspace = generator_of(case.program).bind(case.program, case.tiling, case.blocks)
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
    sizes = np.abs(wanted.value[wanted.value != 0])  # half of a ReLU's are zero
    if not (sizes.size and np.median(wanted.error) <= _VAGUEST * np.median(sizes)):
        yield unknown(f"{what} is too sensitive to rounding for a test to tell")
    elif (shares > 1).any():
        worst = np.unravel_index(shares.argmax(), shares.shape)
        value, error = (np.broadcast_to(each, found.shape)[worst] for each in wanted[:2])
        yield violated(
            f"{what} is wrong in {np.count_nonzero(shares > 1)} elements: at {list(map(int, worst))} it is "
            f"{found[worst]:.6g}, and the program gives {value:.6g} within {error:.2g}"
        )
