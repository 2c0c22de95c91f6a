"""What a program leaves in its buffers, on the GPU or on the emulator."""

from collections.abc import Mapping

from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import BadInputError
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.errors import EmulationError
from sass2mlir.machine.steps import emulate_steps
from sass2mlir.runtime.compare import Comparison
from sass2mlir.runtime.execute import Outcome
from sass2mlir.runtime.program import Program

TIME_LIMIT = 60.0  # seconds, for a kernel on the GPU


def outcome_of(program: Program, on: str, time_limit: float = TIME_LIMIT) -> Outcome:
    """A kernel's own failures are bad input."""
    if on == "gpu":
        from sass2mlir.runtime.bench import Contest
        from sass2mlir.runtime.driver import Gpu

        with Gpu(time_limit) as gpu:
            return Contest(gpu, [program]).outcome(0)
    try:
        return emulated(program)
    except EmulationError as error:
        raise BadInputError(f"{program.name}: {error}") from error


def emulated(program: Program, contents: Mapping[str, Array] | None = None) -> Outcome:
    """Raises EmulationError."""
    printed, cubin = bytearray(), Cubin.parse(program.image)
    buffers = emulate_steps(cubin, program.launches, program.steps, contents, printing=printed.extend)
    return Outcome(buffers, bytes(printed), tuple(each for group in program.mapped for each in group.dead))


def difference_in(comparison: Comparison, tolerance: float | None) -> str | None:
    """The first that is beyond the tolerance, in a line."""
    for each in comparison.differences:
        if tolerance is None or not each.is_within(tolerance):
            return (
                f"{each.buffer.name!r} differs in {each.count} of {each.buffer.count} elements, "
                f"first at {each.first}, with a relative error of {each.error:.2g}"
            )
    return None if comparison.prints_the_same else "it prints something else"
