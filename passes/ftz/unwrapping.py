"""Finds the wrappers that nothing else depends on, and has each of their choices take its usual way."""

from collections.abc import Iterator

from sass2mlir.errors import RefusalError
from sass2mlir.ir.bypass import bypass
from sass2mlir.ir.operands import guard_of
from sass2mlir.ir.ops import Op
from sass2mlir.ir.passes import Declined, PassResult, Tally
from sass2mlir.ir.routine import Routine
from sass2mlir.isa import codec
from sass2mlir.isa.operation import Kind, Operand, Operation, register
from sass2mlir.isa.registers import PT, RZ
from sass2mlir.passes.copies.forwarding import SPECIAL_FUNCTIONS, Forwarder
from sass2mlir.passes.dce import remove_dead
from sass2mlir.passes.ftz.sources import readers_of
from sass2mlir.passes.ftz.wrappers import Choice, Wrapper, wrapper_of

_ALL_BYTES = Operand(Kind.INTEGER, value=0xF)


def unwrap(routine: Routine) -> PassResult:
    wrappers, reasons = _find(routine)
    wrappers = {
        function: each for function, each in wrappers.items() if routine.tally.allows(function.offset)
    }
    overtaking: dict[Op, Op] = {}
    while shared := _shared(wrappers):
        for function in shared:
            wrapper = wrappers.pop(function)
            if function not in overtaking and (narrowed := _without_opening(function, wrapper)):
                wrappers[function], overtaking[function] = narrowed, wrapper.choices[0].op
            else:
                reasons[function] = "a scaled value is also used outside the wrapper"
    declined = sorted(Declined(function.offset or 0, reason) for function, reason in reasons.items())
    for function, scaling in overtaking.items():
        if function in wrappers:
            _overtake(function, scaling)
    if wrappers:
        _settle(routine, [*wrappers.values()])
        remove_dead(routine, Tally())
    return PassResult(len(wrappers), tuple(declined))


def _find(routine: Routine) -> tuple[dict[Op, Wrapper], dict[Op, str]]:
    wrappers, reasons = {}, {}
    for op in routine.ops():
        operation = op.operation
        if operation.opcode != "MUFU" or operation.modifiers not in SPECIAL_FUNCTIONS or not op.results:
            continue
        try:
            if not operation.spare and op.block.predecessors and (wrapper := wrapper_of(op)):
                _require_free(wrapper)
                wrappers[op] = wrapper
        except RefusalError as refusal:
            reasons[op] = refusal.reason
    return wrappers, reasons


def _require_free(wrapper: Wrapper) -> None:
    edited = (*wrapper.units, *(choice.op for choice in wrapper.choices))
    if any(op.pinned or op.observed for op in (*edited, *wrapper.changed)):
        raise RefusalError("metadata, a monitor or a caller depends on a part of the wrapper")


def _shared(wrappers: dict[Op, Wrapper]) -> list[Op]:
    """Wrappers may share a scaled value, but then all of them go or none."""
    members = {member for wrapper in wrappers.values() for member in wrapper.members}
    members.update(
        op for wrapper in wrappers.values() for choice in wrapper.choices for op in _hiding(choice)
    )
    return [
        function
        for function, wrapper in wrappers.items()
        if not all(members.issuperset(readers_of(op)) for op in wrapper.changed)
    ]


def _hiding(choice: Choice) -> Iterator[Op]:
    """The guarded writes that replace a choice's result wherever it may have been scaled."""
    within, (result,) = choice.condition and choice.condition.within, choice.op.results
    for user in result.users if within else ():
        if (
            isinstance(user, Op)
            and guard_of(user) == within
            and result.register not in user.operation.effects.reads
        ):
            yield user


def _without_opening(function: Op, wrapper: Wrapper) -> Wrapper | None:
    """ptxas may let a scaled input stand for an undefined value. Then its multiply stays, after the MUFU."""
    scaling, *closings = wrapper.choices
    if (
        function.operation.modifiers == ("RCP",)
        or scaling.usual_operand
        or scaling.op.block != function.block
    ):
        return None
    ops, own = function.block.ops, scaling.op.operation.effects
    passed = [op.operation for op in ops[ops.index(scaling.op) + 1 : ops.index(function) + 1]]
    if (
        scaling.op.results[0] not in function.operands
        or any(operation.effects.write_mask & (own.read_mask | own.write_mask) for operation in passed)
        or any(operation.effects.read_mask & own.write_mask for operation in passed[:-1])
        or sum(isinstance(op, Op) and op.operation.opcode == "MUFU" for op in readers_of(scaling.op)) > 1
    ):
        return None
    return wrapper._replace(choices=closings, changed=[op for op in wrapper.changed if op is not scaling.op])


def _overtake(function: Op, scaling: Op) -> None:
    function.replace(function.operation, reading=scaling.operands[-1:])
    scaling.move_before(function)
    function.move_before(scaling)


def _settle(routine: Routine, wrappers: list[Wrapper]) -> None:
    copies = {op: operand for wrapper in wrappers for op, operand in wrapper.units.items()}
    choices = {choice.op: choice.usual_operand for wrapper in wrappers for choice in wrapper.choices}
    for op, operand in choices.items():
        if operand is None:
            bypass(op, op.operands[-1])
        else:
            copies[op] = operand
    forwarder = Forwarder(routine)
    for op, operand in copies.items():
        if not forwarder.forward(op, operand, to_late_readers=True):
            op.replace(_copy(op.operation, operand))


def _copy(operation: Operation, operand: int) -> Operation:
    """The instruction that passes this operand on. Only FSEL can change a sign and nothing else."""
    result, source, guard = operation.operands[0], operation.operands[operand], operation.guard
    if source.marks:
        return codec.build("FSEL", (), (result, register(RZ), source, register(PT, "!")), guard)
    if source.kind is Kind.F32:
        source = source._replace(kind=Kind.INTEGER)
    return codec.build("MOV", (), (result, source, _ALL_BYTES), guard)
