"""Whether a variant computes what its source does."""

from pathlib import Path

from sass2mlir.diagnosis.variants import Variant
from sass2mlir.errors import BadInputError
from sass2mlir.machine.errors import EmulationError, NoMeaningError
from sass2mlir.pipeline.outcomes import difference_in, emulated, outcome_of
from sass2mlir.pipeline.programs import programs_in
from sass2mlir.runtime.compare import compare


class Outputs:
    def __init__(self, source: Path, launch: Path, glob: str, on: str, tolerance: float | None) -> None:
        self._launch, self._glob, self._on, self._tolerance = launch, glob, on, tolerance
        (self.program,) = programs_in([source], launch, glob)
        self._expected = outcome_of(self.program, on)
        if on == "gpu" and (
            noise := difference_in(compare(self._expected, outcome_of(self.program, on)), tolerance)
        ):
            raise BadInputError(
                f"{source} differs from itself between two runs, so give --tolerance: {noise}"
            )

    def change_by(self, variant: Variant) -> str | None:
        (program,) = programs_in([variant.path], self._launch, self._glob)
        try:
            found = emulated(program) if self._on == "cpu" else outcome_of(program, self._on)
        except NoMeaningError as error:
            raise BadInputError(f"the emulator cannot run the rewrite, so try --on gpu: {error}") from None
        except EmulationError as error:
            return f"it fails: {error}"
        return difference_in(compare(self._expected, found), self._tolerance)
