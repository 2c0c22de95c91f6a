"""Comparisons that run the kernels: on a launch that was given, or on guessed ones."""

import contextlib
import itertools
from collections.abc import Iterable, Mapping

from sass2mlir.binary import attributes
from sass2mlir.binary.function import Function
from sass2mlir.equiv.discipline import Discipline
from sass2mlir.equiv.findings import SIDES, Answer, Build, Finding, GiveUpError, Witness
from sass2mlir.equiv.inputs import varied
from sass2mlir.equiv.invention import invented_launches
from sass2mlir.equiv.races import Races
from sass2mlir.equiv.symbolic import Suspicion, for_one_launch
from sass2mlir.equiv.trials import Trials, chance_in
from sass2mlir.equiv.variables import has_state
from sass2mlir.errors import BadInputError
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.launch.arrays import Array
from sass2mlir.launch.model import Launch
from sass2mlir.launch.writing import is_struct, scalar_value
from sass2mlir.machine.emulate import Outcome

_GUESSED_STEPS = 15_000


def on_launch(builds: tuple[Build, Build], launch: Launch, numerics: Numerics) -> Finding:
    trials, chance = Trials(builds, launch, numerics), _chance(builds)
    try:
        witness = trials.first()
    except GiveUpError as error:
        return Finding(Answer.UNKNOWN, str(error))
    chance = chance or (None if witness else _race(trials))
    doubt = Suspicion(chance or "")
    if not witness and not chance:
        if not isinstance(found := for_one_launch(builds, launch, numerics), Suspicion):
            domain = f"{_describe(launch)}, and all contents of the buffers"
            if any(has_state(build.cubin) for build in builds):
                domain += ", with variables and constants as the cubins have them"
            return Finding(Answer.PROVED, "every output has the same term", domain, found)
        doubt = found
    witness = witness or _search(trials, launch, doubt)
    if witness and not chance:
        return Finding(Answer.VIOLATED, witness.difference, witness=witness)
    if witness:
        return Finding(Answer.UNKNOWN, f"{witness.difference}, but {chance}")
    if trials.has_differed:
        excuse = "the policy may allow" if numerics else "needs contents on which one of them stops"
        return Finding(Answer.UNKNOWN, f"{doubt.reason}; they differ only in a way that {excuse}")
    return Finding(Answer.TESTED, f"{doubt.reason}; they agree on {trials.agreements} inputs")


def on_guesses(builds: tuple[Build, Build], numerics: Numerics) -> Finding | None:
    """A violation, if there is one on a launch that suits at least one of the kernels."""
    if _chance(builds) or len({_signature(build.function) for build in builds}) > 1:
        return None
    usable = []
    for launch in invented_launches(builds[0].function):
        trials = Trials(builds, launch, numerics, _GUESSED_STEPS)
        with contextlib.suppress(GiveUpError, BadInputError):
            if (witness := trials.first()) is None:
                usable.append((launch, trials))
            elif _suits(trials, witness):
                return _guessed(witness)
    for launch, trials in usable[:1]:
        found = for_one_launch(builds, launch, numerics)
        if (
            isinstance(found, Suspicion)
            and (witness := _search(trials, launch, found))
            and _suits(trials, witness)
        ):
            return _guessed(witness)
    return None


def _signature(function: Function) -> tuple[object, ...]:
    """A launch that is guessed for one kernel must be one that the other accepts."""
    sizes = attributes.max_threads, attributes.required_threads, attributes.required_cluster
    return function.is_entry, attributes.parameters(function), *(size(function) for size in sizes)


def _guessed(witness: Witness) -> Finding:
    reason = f"on a guessed launch ({_describe(witness.launch)}), {witness.difference}"
    return Finding(Answer.VIOLATED, reason, witness=witness)


def _search(trials: Trials, launch: Launch, doubt: Suspicion) -> Witness | None:
    suggested: Iterable[Mapping[str, Array]] = [doubt.contents] if doubt.contents else []
    return next(filter(None, map(trials.witness, itertools.chain(suggested, varied(launch)))), None)


def _suits(trials: Trials, witness: Witness) -> bool:
    for side in range(len(SIDES)):
        with contextlib.suppress(GiveUpError):
            if isinstance(trials.run(side, witness.contents, Discipline()), Outcome):
                return True
    return False


def _race(trials: Trials) -> str | None:
    for side, name in enumerate(SIDES):
        try:
            trials.run(side, {}, Races())
        except GiveUpError as error:
            return f"{name} may vary from run to run: {error}"
    return None


def _chance(builds: tuple[Build, Build]) -> str | None:
    causes = (
        f"{side} may vary from run to run: {cause}"
        for side, build in zip(SIDES, builds, strict=True)
        if (cause := chance_in(build))
    )
    return next(causes, None)


def _describe(launch: Launch) -> str:
    grid, block = ("x".join(map(str, shape)) for shape in (launch.grid, launch.block))
    scalars = (f"{each.name} = {scalar_value(each)}" for each in launch.arguments if each.scalar)
    structs = (f"the given {each.name}" for each in launch.arguments if is_struct(each))
    return ", ".join((f"grid {grid}", f"block {block}", *scalars, *structs))
