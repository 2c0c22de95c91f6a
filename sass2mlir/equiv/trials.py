"""Runs both kernels on the same contents, and says whether what comes out is a witness."""

from collections.abc import Mapping

import numpy as np

from sass2mlir.equiv.findings import SIDES, Build, Element, GiveUpError, Witness
from sass2mlir.equiv.leeway import Leeway
from sass2mlir.equiv.variables import Variables, has_variables
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.launch.arrays import Array, bits, values
from sass2mlir.launch.model import Buffer, Launch
from sass2mlir.machine.emulate import STEP_LIMIT, Outcome, emulate
from sass2mlir.machine.errors import DeadlockError, EmulationError, FaultError
from sass2mlir.machine.observer import Observer

_SLACK, _LEAST_STEPS = 10, 20_000  # other contents may take so many times the steps of the launch's own
_REDUCTIONS = ("RED", "REDG", "UBLKRED")
_UNORDERED = ("EXCH", "CAS", "F16", "BF16", "F32", "F64")


def chance_in(build: Build) -> str | None:
    """What makes a kernel's results vary from run to run, so that one run settles nothing."""
    for function in (build.function, *(each for each in build.cubin.functions if not each.is_entry)):
        for operation, _, _ in decode_kernel(function).instructions:
            opcode, modifiers = operation.opcode, operation.modifiers
            if opcode in ("S2R", "S2UR", "CS2R") and Trait.VOLATILE in traits_of(operation):
                return f"it reads {operation.operands[-1].marks[0]}"
            is_atomic = opcode.startswith("ATOM") or opcode in _REDUCTIONS
            if is_atomic and (operation.effects.writes or any(m.startswith(_UNORDERED) for m in modifiers)):
                return f"the order of its {opcode} operations shows"
            if opcode == "UTMAREDG" and "ADD" in modifiers:  # its tensor map may say that they are floats
                return f"the order of its {opcode} operations may show"
    return None


class Trials:
    def __init__(
        self, builds: tuple[Build, Build], launch: Launch, numerics: Numerics, step_limit: int = STEP_LIMIT
    ) -> None:
        self.agreements = 0
        self.has_differed = False  # in a way that is no witness
        self._builds, self._launch, self._numerics, self._step_limit = builds, launch, numerics, step_limit
        self._steps, self._has_variables = 0, any(has_variables(build.cubin) for build in builds)

    def first(self) -> Witness | None:
        """On the launch's own contents. Raises GiveUpError unless those let at least one kernel end."""
        runs, variable = self._both({})
        self._step_limit = min(self._step_limit, _SLACK * self._steps + _LEAST_STEPS)
        for side, run in enumerate(runs):
            if not isinstance(run, EmulationError):
                continue
            fails_alone = isinstance(run, FaultError | DeadlockError) and isinstance(runs[1 - side], Outcome)
            if fails_alone and self._leeways({}) is not None:
                return Witness(self._launch, {}, f"{SIDES[1 - side]} ends, and {SIDES[side]} stops in {run}")
            raise GiveUpError(f"{SIDES[side]} stops in {run}")
        return self._judge({}, runs, variable)

    def witness(self, contents: Mapping[str, Array]) -> Witness | None:
        """These contents may be none that the kernels are meant for, so a fault says nothing."""
        return self._judge(contents, *self._both(contents))

    def run(
        self, side: int, contents: Mapping[str, Array], observer: Observer | None = None
    ) -> Outcome | EmulationError:
        def note(_launch: Launch, _blocks: int, steps: int) -> None:
            self._steps = max(self._steps, steps)

        cubin, limit = self._builds[side].cubin, self._step_limit
        try:
            return emulate(
                cubin, [self._launch], contents, observer=observer, step_limit=limit, progress=note
            )
        except EmulationError as error:
            return error

    def _both(self, contents: Mapping[str, Array]) -> tuple[list[Outcome | EmulationError], str | None]:
        """With a variable that they leave different. Watching slows a run, so it takes a reason."""
        a, b = Variables(), Variables()
        runs = [
            self.run(side, contents, each if self._has_variables else None)
            for side, each in enumerate((a, b))
        ]
        return runs, a.first_difference(b)

    def _judge(
        self, contents: Mapping[str, Array], runs: list[Outcome | EmulationError], variable: str | None
    ) -> Witness | None:
        a, b = runs
        if isinstance(a, EmulationError) or isinstance(b, EmulationError):
            self.has_differed |= type(a) is not type(b)
            return None
        differing = {buffer: bits(a.buffers[buffer]) != bits(b.buffers[buffer]) for buffer in a.buffers}
        if a.printed == b.printed and not variable and not any(flags.any() for flags in differing.values()):
            self.agreements += 1
            return None
        self.has_differed = True
        if (leeways := self._leeways(contents)) is None:
            return None
        for buffer, flags in differing.items():
            for leeway in leeways if flags.any() else ():
                flags &= ~leeway.loose(buffer)
            if flags.any():
                return self._at(contents, buffer, flags, a.buffers[buffer], b.buffers[buffer])
        if a.printed != b.printed:
            return Witness(self._launch, contents, "they print different text")
        return Witness(self._launch, contents, variable) if variable and not self._numerics else None

    def _leeways(self, contents: Mapping[str, Array]) -> list[Leeway] | None:
        """None if the policy could have changed a path or an address."""
        leeways = [Leeway(self._numerics) for _ in SIDES if self._numerics]
        try:
            for side, leeway in enumerate(leeways):
                self.run(side, contents, leeway)
        except GiveUpError:
            return None
        return leeways

    def _at(self, contents: Mapping[str, Array], buffer: Buffer, flags: Array, *outputs: Array) -> Witness:
        position, count = int(np.argmax(flags)), np.count_nonzero(flags)
        a, b = (output[position : position + 1] for output in outputs)
        shown = str(values(buffer.element, a)[0]), str(values(buffer.element, b)[0])
        element = Element(buffer.name, position, (int(bits(a)[0]), int(bits(b)[0])), shown)
        both = (
            f"{value} ({word:#x}) in {side}"
            for value, word, side in zip(shown, element.bits, SIDES, strict=True)
        )
        others = f", and {count - 1:,} more of its elements differ" if count > 1 else ""
        return Witness(
            self._launch, contents, f"{buffer.name}[{position}] is {' and '.join(both)}{others}", element
        )
