"""Follows one 32-bit value through copies and spills: back to where it is made, or on to where it is used.

Trusted, as the calling convention: a callee restores the stack pointer, a stack slot is only reached as
[R1 + constant] by its own routine, and an outside call keeps whatever its caller goes on to use.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from sass2mlir.graphs import reach
from sass2mlir.isa.operation import IMPLICIT, Kind, Operation
from sass2mlir.isa.registers import STACK_POINTER, Register
from sass2mlir.kernel.moves import moved, stack_access, stack_step
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.transfers import refusal

# A register, or `_STACK` plus a slot's offset from the stack pointer.
Place: TypeAlias = int
_STACK = 1 << 40
_SLOT_BYTES = 4
_NARROW_ACCESS = frozenset(("U8", "S8", "U16", "S16"))
_MAX_PLACES = 1024  # stops a loop that moves the stack pointer from giving new slots for ever


class Sources(NamedTuple):
    definitions: set[int]  # the instructions that make the value
    arguments: set[Place]  # where it may already be when the routine begins


def is_slot(place: Place) -> bool:
    return place >= _STACK // 2


def copies_of(operation: Operation) -> list[tuple[Place, Place]]:
    """The (destination, source) pairs of an instruction that only moves whole words."""
    if (access := stack_access(operation)) and not _NARROW_ACCESS.intersection(operation.modifiers):
        offset, registers = access
        pairs = [(_STACK + offset + _SLOT_BYTES * word, register) for word, register in enumerate(registers)]
        return pairs if operation.opcode == "STL" else [(register, slot) for slot, register in pairs]
    source = moved(operation)
    if source is not None and source.kind is Kind.REGISTER:
        return [(operation.effects.writes[0], source.registers[0])]
    return []


def overwrites(operation: Operation, place: Place) -> bool:
    if not is_slot(place):
        written = operation.effects.write_mask >> place & 1
        return bool(written) and (operation.opcode != "CALL" or _names(operation, place))
    if operation.opcode != "STL" or not (access := stack_access(operation)):
        return not operation.known
    offset, registers = access
    # A store of RZ names no register, so its width is told by the modifier.
    size = 16 if "128" in operation.modifiers else 8 if "64" in operation.modifiers else _SLOT_BYTES
    return -_SLOT_BYTES < place - _STACK - offset < max(size, _SLOT_BYTES * len(registers))


def moves_stack(operation: Operation) -> bool:
    return overwrites(operation, STACK_POINTER)


def _names(operation: Operation, register: Register) -> bool:
    return any(
        access.operand != IMPLICIT and 0 <= register - access.first < access.width
        for access in operation.effects.defs
    )


class Tracer:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._block_writes: dict[int, int] = {}
        self._routine_writes: dict[int, int] = {}
        self._preserved: dict[tuple[int, Place], bool] = {}
        self._kept: dict[tuple[int, Place], bool] = {}

    def sources(self, routine: int, uses: Iterable[tuple[int, Place]]) -> Sources:
        """Where the values come from that these places hold just before these instructions."""
        outline, body = self.outline, self.outline.body(routine)
        found = Sources(set(), set())
        pending = [(outline.block_of[index], index, place) for index, place in uses]
        seen: set[tuple[int, int, Place]] = set()
        places: set[Place] = set()
        while pending:
            state = block, end, place = pending.pop()
            if state in seen:
                continue
            seen.add(state)
            places.add(place)
            if len(places) > _MAX_PLACES:
                raise refusal("the stack pointer does not settle in this loop", end - 1)
            index = self._last_change(block, end, place)
            if index is not None:
                pending += [(block, index, earlier) for earlier in self._before(index, place, found)]
                continue
            if block == routine:
                found.arguments.add(place)
            for predecessor in outline.predecessors[block]:
                if predecessor not in body:
                    continue
                if all(self.preserves(callee, place) for callee in outline.callees.get(predecessor, ())):
                    pending.append((predecessor, outline.spans[predecessor][1], place))
                else:
                    found.definitions.add(outline.last(predecessor))
        return found

    def preserves(self, routine: int, place: Place) -> bool:
        if is_slot(place) or not self._may_write(routine) >> place & 1:
            return True
        key = routine, place
        if key not in self._preserved:
            # A recursive call is assumed to preserve it: that is induction on the depth of calls.
            before = dict(self._preserved)
            self._preserved[key] = True
            found = self.sources(routine, [(index, place) for index in self.outline.returns(routine)])
            if found.definitions or found.arguments - {place}:
                self._preserved = {**before, key: False}
        return self._preserved[key]

    def may_keep(self, routine: int, place: Place) -> bool:
        """Whether some path through the routine leaves the place as it was."""
        if self.preserves(routine, place):
            return True
        key = routine, place
        if key not in self._kept:
            found = self.sources(routine, [(index, place) for index in self.outline.returns(routine)])
            calls = (self.outline.operations[index].opcode == "CALL" for index in found.definitions)
            self._kept[key] = place in found.arguments or any(calls)
        return self._kept[key]

    def _last_change(self, block: int, end: int, place: Place) -> int | None:
        operations = self.outline.operations
        backwards = range(end - 1, self.outline.spans[block][0] - 1, -1)
        if is_slot(place):
            changes = (i for i in backwards if overwrites(operations[i], place) or moves_stack(operations[i]))
        elif self._writes(block) >> place & 1:
            bit = 1 << place
            possible = (i for i in backwards if operations[i].effects.write_mask & bit)
            changes = (i for i in possible if overwrites(operations[i], place))
        else:
            return None
        return next(changes, None)

    def _before(self, index: int, place: Place, found: Sources) -> Iterator[Place]:
        """Where the value was before this instruction changed its place."""
        operation = self.outline.operations[index]
        if operation.guarded:
            yield place
        if is_slot(place) and (step := stack_step(operation)) is not None:
            yield place + step
        elif (source := dict(copies_of(operation)).get(place)) is not None:
            yield source
        else:
            found.definitions.add(index)

    def _writes(self, block: int) -> int:
        if block not in self._block_writes:
            mask = 0
            for operation in self.outline.operations[slice(*self.outline.spans[block])]:
                mask |= operation.effects.write_mask
            self._block_writes[block] = mask
        return self._block_writes[block]

    def _may_write(self, routine: int) -> int:
        if routine not in self._routine_writes:
            mask = 0
            for callee in reach([routine], self.outline.called_from):
                for block in self.outline.body(callee):
                    mask |= self._writes(block)
            self._routine_writes[routine] = mask
        return self._routine_writes[routine]
