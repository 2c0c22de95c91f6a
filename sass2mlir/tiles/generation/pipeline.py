"""Tiles in shared memory, and the rings of them through which TMA feeds the math warps."""

from collections.abc import Sequence
from typing import NamedTuple

from sass2mlir.tiles.generation.ptx import Code, Operand, Register, at, spelled

WARP, WARPGROUP = 32, 128
PANEL_ROW_BYTES = 128  # the span of the widest swizzle
_FULL, _EMPTY, _TICKET = 0, 8, 16  # in the control words of a stage
CONTROL_BYTES = 32


class Tile(NamedTuple):
    """Panels lie one after the other. TMA fills what is beyond the matrix with zeros."""

    rows: int
    columns: int
    element_size: int = 2

    @property
    def panel_columns(self) -> int:
        return PANEL_ROW_BYTES // self.element_size

    @property
    def panels(self) -> int:
        return -(-self.columns // self.panel_columns)

    @property
    def panel_bytes(self) -> int:
        return self.rows * PANEL_ROW_BYTES

    @property
    def size(self) -> int:
        return self.panels * self.panel_bytes


class Ring(NamedTuple):
    """Each stage has a tile, two mbarriers, and a ticket: a few words that tell its readers what it is."""

    tile: Tile
    stages: int
    data: int  # offsets in shared memory
    control: int

    @property
    def beyond(self) -> int:
        """Where its tiles end."""
        return self.data + self.stages * self.tile.size

    @property
    def end(self) -> int:
        """Of its control words."""
        return self.control + self.stages * CONTROL_BYTES

    def initialize(self, shared: Register, reading_warps: int) -> None:
        for stage in range(self.stages):
            for barrier, count in ((_FULL, 1), (_EMPTY, reading_warps)):
                address = at(shared, self.control + stage * CONTROL_BYTES + barrier)
                shared.code.emit("mbarrier.init.shared::cta.b64", address, count)


class Box(NamedTuple):
    """The part of a tensor that fills a tile: from this row and column of this matrix on."""

    tensor_map: Register
    tile: Tile
    row: Register
    outer: Sequence[Register]
    column: Register | int = 0

    def copy(self, target: Register, barrier: str) -> None:
        opcode = f"cp.async.bulk.tensor.{self._rank}d.shared::cluster.global.mbarrier::complete_tx::bytes"
        for panel in range(self.tile.panels):
            target.code.emit(opcode, at(target, panel * self.tile.panel_bytes), self._panel(panel), barrier)

    def prefetch(self) -> None:
        """Into L2."""
        for panel in range(self.tile.panels):
            self.row.code.emit(f"cp.async.bulk.prefetch.tensor.{self._rank}d.L2.global", self._panel(panel))

    @property
    def _rank(self) -> int:
        return 2 + len(self.outer)

    def _panel(self, panel: int) -> str:
        column = self.column + panel * self.tile.panel_columns
        return f"[{self.tensor_map.name}, {spelled((column, self.row, *self.outer))}]"


class _Cursor:
    """The stage that one side uses next."""

    def __init__(self, ring: Ring, shared: Register, parity: int) -> None:
        self._ring, self._shared, self._code = ring, shared, shared.code
        self.stage, self._parity = self._code.copy(0), self._code.copy(parity)

    def advance(self) -> None:
        if self._ring.stages == 2:
            self._parity.update("xor.b32", self.stage)
            self.stage.update("xor.b32", 1)
        else:
            wraps = self.stage.equals(self._ring.stages - 1)
            self._parity.assign(wraps.select(self._parity ^ 1, self._parity))
            self.stage.assign(wraps.select(0, self.stage + 1))

    def _control(self, word: int, stage: Register | None = None) -> str:
        return at(self._shared + (stage or self.stage) * CONTROL_BYTES, self._ring.control + word)

    def _wait(self, barrier: str, parity: Register) -> None:
        code = self._code
        code.place(again := code.label())
        code.jump(again, ~code.value("mbarrier.try_wait.parity.shared::cta.b64", barrier, parity, width=1))


class Writer(_Cursor):
    """For one thread."""

    def __init__(self, ring: Ring, shared: Register) -> None:
        super().__init__(ring, shared, parity=1)  # a new barrier passes for one whose odd phase has ended

    @property
    def full(self) -> str:
        """The barrier that counts the stage's bytes."""
        return self._control(_FULL)

    def fill(self, box: Box, ticket: Sequence[Operand] = (), more_bytes: int = 0) -> None:
        """Once the stage is free. Its readers also wait for `more_bytes`, which another copy must bring."""
        self._claim(ticket)
        self._code.emit(
            "mbarrier.arrive.expect_tx.shared::cta.b64", "_", self.full, box.tile.size + more_bytes
        )
        box.copy(self._shared + self.stage * box.tile.size + self._ring.data, self.full)

    def post(self, ticket: Sequence[Operand]) -> None:
        """A last ticket, with no tile."""
        self._claim(ticket)
        self._code.emit("mbarrier.arrive.shared::cta.b64", "_", self.full)

    def await_earlier_stages(self) -> None:
        """Until the readers have released the stage before this one, and so all before that."""
        wraps = self.stage.equals(0)
        before = wraps.select(self._ring.stages - 1, self.stage - 1)
        self._wait(self._control(_EMPTY, before), wraps.select(self._parity, self._parity ^ 1))

    def _claim(self, ticket: Sequence[Operand]) -> None:
        self._wait(self._control(_EMPTY), self._parity)
        if ticket:
            self._code.emit(f"st.shared.v{len(ticket)}.b32", self._control(_TICKET), ticket)


class Reader(_Cursor):
    """For whole warps. `is_leader` holds in one lane of each."""

    def __init__(self, ring: Ring, shared: Register, is_leader: Register) -> None:
        super().__init__(ring, shared, parity=0)
        self._is_leader = is_leader

    def wait(self) -> None:
        self._wait(self._control(_FULL), self._parity)

    def ticket(self, size: int) -> list[Register]:
        self._code.emit(f"ld.shared.v{size}.b32", words := self._code.registers(size), self._control(_TICKET))
        return words

    def release(self) -> None:
        """And advance. The warp must have met since it read the ticket, as it does at a wgmma."""
        self._code.emit("mbarrier.arrive.shared::cta.b64", "_", self._control(_EMPTY), when=self._is_leader)
        self.advance()


def elected(code: Code) -> Register:
    """It holds in one lane of the warp. ptxas keeps what that lane computes in uniform registers."""
    code.emit("elect.sync", f"_|{(chosen := code.register(1)).name}", -1)
    return chosen
