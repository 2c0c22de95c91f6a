"""Has the users of a copy read its source, where that is still in its register and no slower to read."""

from bisect import bisect_left, bisect_right
from collections import defaultdict

from sass2mlir.ir.operands import guard_of, value_at
from sass2mlir.ir.ops import Block, Op
from sass2mlir.ir.routine import Routine
from sass2mlir.isa import codec
from sass2mlir.isa.operation import WORD_BYTES, EncodingError, Kind, Operand, Operation
from sass2mlir.isa.registers import FILE_OF, RZ, File, Register
from sass2mlir.isa.timing.profile import profile_of
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.named import named_registers

SPECIAL_FUNCTIONS = frozenset((name,) for name in ("EX2", "LG2", "RCP", "RSQ", "SQRT"))  # as modifiers
_BANKS, _PORTS_PER_BANK = 2, 2


def is_fixed(op: Op) -> bool:
    """Whether more than its users need the instruction to write what it does."""
    if op.pinned or op.observed:
        return True
    named = op.body.source.analysis(named_registers)
    return op.offset is not None and bool(
        named.get(op.offset // WORD_BYTES, 0) & op.operation.effects.write_mask
    )


class Forwarder:
    """It notes the writes once. An edit that only takes writes away leaves it right, if cautious."""

    def __init__(self, routine: Routine) -> None:
        self._places: dict[Op, tuple[Block, int]] = {}
        self._writes: dict[tuple[Block, Register], list[int]] = defaultdict(list)
        for block in routine.blocks:
            for slot, op in enumerate(block.ops):
                self._places[op] = block, slot
                resizes = op.operation.opcode == "USETMAXREG"  # any register may be taken away
                for register in range(RZ) if resizes else op.operation.effects.writes:
                    self._writes[block, register].append(slot)

    def forward(self, copy: Op, operand: int, to_late_readers: bool = False) -> bool:
        """Erase an instruction that only passes on this operand, if every user can take it instead.

        A late reader, such as a store, holds its registers, and whatever overwrites one has to wait.
        """
        source, value, (result,) = copy.operation.operands[operand], value_at(copy, operand), copy.results
        is_general = source.kind is Kind.REGISTER and FILE_OF[source.registers[0]] is File.R
        if not (is_general or source.kind is Kind.F32) or is_fixed(copy):
            return False
        edits = {}
        for user in dict.fromkeys(result.users):
            if not isinstance(user, Op) or not _may_change(user, to_late_readers):
                return False
            edited = _substituted(user.operation, result.register, source)
            if edited is None or guard_of(copy) not in (None, guard_of(user)):
                return False
            if value and self._is_overwritten(value.register, copy, user):
                return False
            edits[user] = edited
        for user, edited in edits.items():
            user.replace(edited, reading=[value] if value else [])
        copy.erase()
        return True

    def _is_overwritten(self, register: Register, copy: Op, user: Op) -> bool:
        """On some path from the copy to its user, which it dominates. Its own write goes with it."""
        home, after = self._places[copy]
        block, before = self._places[user]
        pending: list[tuple[Block, int | None]] = [(block, before)]
        seen: set[Block] = set()
        while pending:
            block, end = pending.pop()
            slots = self._writes.get((block, register), [])
            first = bisect_right(slots, after) if block == home else 0
            if first < (len(slots) if end is None else bisect_left(slots, end)):
                return True
            if block != home:
                fresh = set(block.predecessors) - seen
                seen |= fresh
                pending += [(predecessor, None) for predecessor in fresh]
        return False


def _may_change(user: Op, may_be_late: bool) -> bool:
    profile = profile_of(user.operation)
    if profile is None or user.pinned or traits_of(user.operation) & (Trait.COLLECTIVE | Trait.SYNCHRONIZES):
        return False
    return may_be_late or not profile.held_reads


def _substituted(operation: Operation, register: Register, source: Operand) -> Operation | None:
    """The operation with `source` for each read of the register. None where one is part of something more."""
    effects, operands = operation.effects, list(operation.operands)
    if effects.keeps_old and register in effects.writes:
        return None
    is_plain = source.kind is Kind.REGISTER and not source.marks
    if not is_plain and not _reads_floats(operation):
        return None
    for first, width, index in effects.uses:
        if first <= register < first + width:
            if width > 1 or index < 0 or operands[index].kind is not Kind.REGISTER:
                return None
            operands[index] = source._replace(marks=_composed(operands[index].marks, source.marks))
    try:
        edited = codec.rebuild(operation, operands=operands)
    except EncodingError:
        return None
    return None if _conflicts(edited) and not _conflicts(operation) else edited


def _reads_floats(operation: Operation) -> bool:
    if operation.opcode == "MUFU":
        return operation.modifiers in SPECIAL_FUNCTIONS
    return operation.opcode in ("FADD", "FMUL", "FFMA") and not operation.spare


def _composed(outer: tuple[str, ...], inner: tuple[str, ...]) -> tuple[str, ...]:
    if "|" in outer or not inner:
        return outer
    return ("-",) * (("-" in outer) != ("-" in inner)) + ("|",) * ("|" in inner)


def _conflicts(operation: Operation) -> bool:
    """Whether one register bank must deliver more operands than it can in a cycle."""
    banks = [register % _BANKS for register in set(operation.effects.reads) if register < RZ]
    return any(banks.count(bank) > _PORTS_PER_BANK for bank in range(_BANKS))
