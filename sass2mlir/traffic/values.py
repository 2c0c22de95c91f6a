"""What one instruction makes of symbolic registers. Integers are exact, and floats are left unexplained."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import F32, TRUE, Expr, Primitive, join, make, number, select, substituted
from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import FILE_OF, NAME_OF, PT, RZ, UNIFORM_REGISTERS, UPT, URZ, Register, bits_in
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.machine.lanes.steps import FLOAT_STEPS, step_of
from sass2mlir.machine.lanes.storage import storage
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.threads import WARP
from sass2mlir.traffic.accesses import truth_of
from sass2mlir.traffic.setting import BLOCK_SIZE, GRID_SIZE
from sass2mlir.traffic.symbols import LANE, THREAD, constant, is_block_wide, is_followed, products, unfollowed

_FIXED = {RZ: number(0), URZ: number(0), PT: TRUE, UPT: TRUE}
_MOST_PRODUCTS = 6  # of two unknowns, in one value. Each is a multiplier's circuit for z3


class _UnfollowedError(Exception):
    pass


def only_computes(operation: Operation) -> bool:
    return traits_of(operation) is Trait.PURE and formula_of(operation) is not None


def anything(register: Register, place: str) -> Expr:
    return unfollowed(f"{NAME_OF[register]} {place}", bits_in(FILE_OF[register]))


def registers_at_entry() -> list[Expr]:
    return [_FIXED.get(register) or anything(register, "at entry") for register in range(len(FILE_OF))]


class Evaluator:
    def __init__(self, words: Mapping[int, Expr]) -> None:
        """`words`: those of bank 0 that are known."""
        self._words = words
        self.block, self.grid = (tuple(map(self.word, offsets)) for offsets in (BLOCK_SIZE, GRID_SIZE))
        (x, y, z), (across, down, _) = THREAD, self.block
        self._specials = {LANE: x + across * (y + down * z) & WARP - 1}
        self.is_launched = all(each.value is not None for each in self.block + self.grid)
        self.has_approximated = False  # whether a value rests on the emulator's last bits of a MUFU

    def word(self, offset: int, bank: int = 0) -> Expr:
        return (None if bank else self._words.get(offset)) or constant(offset, bank)

    def results(self, operation: Operation, registers: list[Expr]) -> list[Expr] | None:
        """None unless it is a function of the registers that is worth following."""
        formula, effects = formula_of(operation), operation.effects
        if formula is None or not only_computes(operation):
            return None
        inputs = dict(self._specials)
        for primitive, names in ((Primitive.READ, effects.reads), (Primitive.OLD, effects.writes)):
            inputs |= {make(primitive, registers[r].width, (), n): registers[r] for n, r in enumerate(names)}
        try:
            results = [substituted(each, inputs, self._remake) for each in formula.results]
        except _UnfollowedError:
            return None
        takes_one_lane = operation.opcode == "S2UR" and not all(map(is_block_wide, results))
        return None if takes_one_lane else results

    def write(
        self, operation: Operation, results: list[Expr] | None, registers: list[Expr], place: str
    ) -> None:
        """Without results, the destinations hold anything."""
        truth, effects = truth_of(operation, registers.__getitem__), operation.effects
        if operation.guarded and effects.write_mask & UNIFORM_REGISTERS and not is_block_wide(truth):
            results, truth = None, TRUE  # another lane's guard may decide
        for position, register in enumerate(effects.writes):
            value = results[position] if results else anything(register, place)
            registers[register] = select(truth, value, registers[register])

    def _remake(self, primitive: Primitive, width: int, arguments: tuple[Expr, ...], detail: Any) -> Expr:
        if primitive is Primitive.CONSTANT:
            return self._constant(arguments[0].value, width, detail)
        made = make(primitive, width, arguments, detail)
        if made in (found := products(made)) and (len(found) > _MOST_PRODUCTS or not is_followed(made)):
            raise _UnfollowedError
        if primitive not in FLOAT_STEPS:
            return made
        if not all(map(is_followed, arguments)):
            raise _UnfollowedError
        is_approximate = primitive is Primitive.APPROXIMATE
        if any(each.value is None for each in arguments) or (is_approximate and not self.is_launched):
            name = f"{primitive.name} {detail} {[each.width for each in (made, *arguments)]}"
            return make(Primitive.APPROXIMATE, width, arguments, (name, F32))
        self.has_approximated |= is_approximate
        with np.errstate(all="ignore"):
            value = step_of(made)(*(np.array([each.value], storage(each.width)) for each in arguments))
        return number(int(value[0]), width)

    def _constant(self, address: int | None, width: int, bank: int) -> Expr:
        if address is None:
            raise _UnfollowedError
        first, skipped = address - address % WORD, 8 * (address % WORD)
        words = [self.word(offset, bank) for offset in range(first, address + width // 8, WORD)]
        return join(*reversed(words))[skipped : skipped + width]
