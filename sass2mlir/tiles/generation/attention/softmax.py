"""The online softmax of a thread's two rows. Four neighbouring lanes share each row."""

import functools
from collections.abc import Sequence

from sass2mlir.tiles.generation.ptx import Code, Register, exchanged, in_any_lane

_LOWEST = -3.4028234663852886e38  # finite, so that a row that has seen no key yet makes no NaN
# Where |TOP * rate| is below this, its rounding moves an exponent by at most 2**-15.
_ORDINARY = 1024.0
_CHAINS = 2  # for each row, so that an instruction need not wait for the one before


class Softmax:
    def __init__(self, code: Code, rate: float) -> None:
        self._code, self._rate = code, rate
        self.tops, self._masses, self._factors = code.registers(2), code.registers(2), code.registers(2)

    def weigh(self, rows: Sequence[Sequence[Register]], is_first: bool) -> None:
        """Turn a step's scores into weights, in place."""
        code = self._code
        for scores, top, factor in zip(rows, self.tops, self._factors, strict=True):
            highest = _across_lanes(
                "max.f32", _folded("max.f32", [*scores, code.copy(_LOWEST) if is_first else top])
            )
            if not is_first:
                fall = code.value("mul.rn.f32", code.value("sub.rn.f32", top, highest), self._rate)
                code.emit("ex2.approx.ftz.f32", factor, fall)
            top.assign(highest)
        offsets = self._offsets(rows)
        for pair in range(0, len(rows[0]), 2):
            for scores, offset in zip(rows, offsets, strict=True):
                for score in scores[pair : pair + 2]:
                    score.update("fma.rn.f32", self._rate, offset)
                    score.update("ex2.approx.ftz.f32")
        for weights, mass, factor in zip(rows, self._masses, self._factors, strict=True):
            added = _folded("add.rn.f32", weights)
            mass.assign(added if is_first else code.value("fma.rn.f32", mass, factor, added))

    def rescale(self, rows: Sequence[Sequence[Register]]) -> None:
        """Bring totals from the top before the last step to the present one."""
        for totals, factor in zip(rows, self._factors, strict=True):
            for total in totals:
                total.update("mul.rn.f32", factor)

    def masses(self) -> list[Register]:
        return [_across_lanes("add.rn.f32", mass) for mass in self._masses]

    def _offsets(self, rows: Sequence[Sequence[Register]]) -> list[Register]:
        """What to add to score * rate.

        That is -TOP * rate, so that an exponent takes one instruction. But its rounding grows with TOP until
        the weights overflow, so a warp with a huge TOP subtracts first.
        """
        code = self._code
        offsets = [code.value("mul.rn.f32", top, -self._rate) for top in self.tops]
        largest = code.value("max.f32", *(code.value("abs.f32", offset) for offset in offsets))
        with code.only_if(in_any_lane(code.test("ge.f32", largest, _ORDINARY))):
            for scores, top, offset in zip(rows, self.tops, offsets, strict=True):
                offset.assign(0.0)
                for score in scores:
                    score.update("sub.rn.f32", top)
        return offsets


def _folded(opcode: str, values: Sequence[Register]) -> Register:
    combined = functools.partial(values[0].code.value, opcode)
    chains = [functools.reduce(combined, values[start::_CHAINS]) for start in range(_CHAINS)]
    return functools.reduce(combined, chains)


def _across_lanes(opcode: str, value: Register) -> Register:
    for distance in (1, 2):
        value = value.code.value(opcode, value, exchanged(value, distance))
    return value
