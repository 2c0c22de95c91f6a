"""The instructions that the back end does not treat by their registers alone."""

from collections.abc import Sequence

from sass2mlir.binary.attributes import pinned_offsets
from sass2mlir.errors import RefusalError
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.registers import CONSTANT_REGISTERS
from sass2mlir.isa.timing.profile import Profile, profile_of, profiles_of
from sass2mlir.isa.timing.units import BULK, WGMMA
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.intent import Step
from sass2mlir.kernel.model import Kernel


def profiles_in(steps: Sequence[Step]) -> list[Profile]:
    """Refuses the first step whose timing is not modelled, by its place in the source."""
    try:
        return profiles_of([step.operation for step in steps])
    except RefusalError as refusal:
        origin = steps[refusal.offsets[0] // WORD_BYTES].origin
        raise RefusalError(refusal.reason, *([] if origin is None else [origin * WORD_BYTES])) from None


def require_control_given(step: Step, profile: Profile) -> None:
    """What a new fence or commit must signal, and who waits for it, shows in no register."""
    if step.origin is None and step.control is None and profile.orders:
        raise RefusalError(f"a new {profile.name} synchronizes, so its control code must be given")


def is_unmodelled(operation: Operation, control: Control) -> bool:
    """Whether its place and timing may matter in a way that no register shows.

    Nothing moves past it, and it keeps its stall and yield. These are barriers, fences, wgmmas, bulk copies,
    reads of the clock, NOPs, groups, and accesses that never run, with which ptxas works round the hardware.
    """
    profile, traits = profile_of(operation), traits_of(operation)
    if profile is None or profile.orders or profile.unit is WGMMA or profile.unit is BULK:
        return True
    is_volatile = Trait.VOLATILE in traits and not traits & (Trait.LOADS | Trait.STORES)
    is_grouped = control.yields and bool(control.reuse)
    return (
        is_volatile
        or is_grouped
        or operation.opcode == "NOP"
        or (profile.has_effect and _never_runs(operation))
    )


def is_filler(source: Kernel, step: Step) -> bool:
    """ptxas lengthens a stall with an addition that never runs."""
    operation = step.operation
    if (
        operation.opcode != "UIADD3"
        or operation.effects.writes
        or not _never_runs(operation)
        or step.origin is None
    ):
        return False
    is_pinned = step.origin * WORD_BYTES in source.analysis(_pinned)
    return not is_pinned and not source.instructions[step.origin].control.monitor


def _never_runs(operation: Operation) -> bool:
    return operation.guarded and operation.guard.registers[0] in CONSTANT_REGISTERS


def _pinned(kernel: Kernel) -> frozenset[int]:
    return pinned_offsets(kernel.function)
