"""Tiles in shared memory, and the rings of them through which TMA feeds the math warps."""

from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.tiles.generation.ptx import Code, Operand, Register, at, spelled

WARP, WARPGROUP = 32, 128
PANEL_COLUMNS, PANEL_ROW_BYTES = 64, 128  # of 16-bit elements: the span of the widest swizzle
_FULL, _EMPTY, _TICKET = 0, 8, 16  # in the control words of a stage
CONTROL_BYTES = 32


class Tile(NamedTuple):
    """Panels lie one after the other. TMA fills what is beyond the matrix with zeros."""

    rows: int
    columns: int

    @property
    def panels(self) -> int:
        return -(-self.columns // PANEL_COLUMNS)

    @property
    def panel_bytes(self) -> int:
        return self.rows * PANEL_ROW_BYTES

    @property
    def size(self) -> int:
        return self.panels * self.panel_bytes


class Ring(NamedTuple):
    """Each stage has a tile, two mbarriers, and a ticket: two words that tell its readers what it is."""

    tile: Tile
    stages: int
    data: int  # offsets in shared memory
    control: int

    def initialize(self, shared: Register, reading_warps: int) -> None:
        for stage in range(self.stages):
            for barrier, count in ((_FULL, 1), (_EMPTY, reading_warps)):
                address = at(shared, self.control + stage * CONTROL_BYTES + barrier)
                shared.code.emit("mbarrier.init.shared::cta.b64", address, count)


class _Cursor:
    """The stage that one side uses next."""

    def __init__(self, ring: Ring, shared: Register, parity: int) -> None:
        self.ring, self._shared, self._code = ring, shared, shared.code
        self.stage, self._parity = self._code.copy(0), self._code.copy(parity)

    def advance(self) -> None:
        if self.ring.stages == 1:
            self._parity.update("xor.b32", 1)
        elif self.ring.stages == 2:
            self._parity.update("xor.b32", self.stage)
            self.stage.update("xor.b32", 1)
        else:
            wraps = self.stage.equals(self.ring.stages - 1)
            self._parity.assign(wraps.select(self._parity ^ 1, self._parity))
            self.stage.assign(wraps.select(0, self.stage + 1))

    def _control(self, word: int) -> str:
        return at(self._shared + self.stage * CONTROL_BYTES, self.ring.control + word)

    def _wait(self, barrier: int) -> None:
        code, address = self._code, self._control(barrier)
        code.place(again := code.label())
        is_over = code.value("mbarrier.try_wait.parity.shared::cta.b64", address, self._parity, width=1)
        code.jump(again, ~is_over)


class Writer(_Cursor):
    """For one thread."""

    def __init__(self, ring: Ring, shared: Register, tensor_map: Register) -> None:
        super().__init__(ring, shared, parity=1)  # a new barrier passes for one whose odd phase has ended
        self._map = tensor_map

    def load(self, row: Register, outer: Sequence[Register], ticket: Sequence[Operand] = ()) -> None:
        """Fill the next stage, once it is free, with the tile that starts at this row of this matrix."""
        code, tile = self._code, self.ring.tile
        self._claim(ticket)
        full, start = self._control(_FULL), self._shared + self.stage * tile.size
        code.emit("mbarrier.arrive.expect_tx.shared::cta.b64", "_", full, tile.size)
        for panel in range(tile.panels):
            code.emit(
                f"cp.async.bulk.tensor.{2 + len(outer)}d.shared::cluster.global.mbarrier::complete_tx::bytes",
                at(start, self.ring.data + panel * tile.panel_bytes),
                self._box(panel, row, outer),
                full,
            )
        self.advance()

    def prefetch(self, row: Register, outer: Sequence[Register]) -> None:
        """Into L2."""
        for panel in range(self.ring.tile.panels):
            opcode = f"cp.async.bulk.prefetch.tensor.{2 + len(outer)}d.L2.global"
            self._code.emit(opcode, self._box(panel, row, outer))

    def post(self, ticket: Sequence[Operand]) -> None:
        """A last ticket, with no tile."""
        self._claim(ticket)
        self._code.emit("mbarrier.arrive.shared::cta.b64", "_", self._control(_FULL))

    def _claim(self, ticket: Sequence[Operand]) -> None:
        self._wait(_EMPTY)
        if ticket:
            self._code.emit("st.shared.v2.b32", self._control(_TICKET), ticket)

    def _box(self, panel: int, row: Register, outer: Sequence[Register]) -> str:
        return f"[{self._map.name}, {spelled((panel * PANEL_COLUMNS, row, *outer))}]"


class Reader(_Cursor):
    """For whole warps. `is_leader` holds in one lane of each."""

    def __init__(self, ring: Ring, shared: Register, is_leader: Register) -> None:
        super().__init__(ring, shared, parity=0)
        self._is_leader = is_leader

    def wait(self) -> None:
        self._wait(_FULL)

    def ticket(self) -> list[Register]:
        self._code.emit("ld.shared.v2.b32", words := self._code.registers(2), self._control(_TICKET))
        return words

    def release(self, when: Register | None = None) -> None:
        """The warp must have met since it read the ticket, as it does at a wgmma."""
        arrives = self._is_leader & when if when else self._is_leader
        self._code.emit("mbarrier.arrive.shared::cta.b64", "_", self._control(_EMPTY), when=arrives)


def elected(code: Code) -> Register:
    """It holds in one lane of the warp. ptxas keeps what that lane computes in uniform registers."""
    code.emit("elect.sync", f"_|{(chosen := code.register(1)).name}", -1)
    return chosen
