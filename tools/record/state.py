"""What a case finds in its registers and around it, as the probe sets them up."""

from typing import NamedTuple

import numpy as np

from sass2mlir.isa.registers import FILE_OF, File, Register
from sass2mlir.machine.lanes import Array
from tools.record.operands import OLD_WORD, PREDICATE_WORD
from tools.record.probe import CONSTANT_ROWS, CONSTANTS, DESTINATION, FIRST_SOURCE


class State(NamedTuple):
    rows: Array

    def held(self, register: Register) -> Array:
        number = register - FILE_OF[register].first
        if FILE_OF[register] in (File.P, File.UP):
            return self.rows[:, PREDICATE_WORD] >> number & 1
        return self.rows[:, OLD_WORD if number >= DESTINATION else number - FIRST_SOURCE]

    def constant(self, bank: int, addresses: Array, size: int) -> Array:
        assert bank == 0
        entries: Array = self.rows[:CONSTANT_ROWS].ravel().view(f"<u{size}")[(addresses - CONSTANTS) // size]
        return entries.astype(np.uint64)

    def special(self, name: str) -> Array:
        return {"SR_CTAID.X": np.arange(len(self.rows), dtype=np.uint32)}[name]
