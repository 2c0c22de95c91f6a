"""Loads, stores and reductions of a box of a tensor."""

import functools
from collections.abc import Sequence

import numpy as np

from sass2mlir.isa.operation import Operation
from sass2mlir.isa.registers import Register
from sass2mlir.launch import tensor_encoding
from sass2mlir.launch.tensor_map import TENSOR_MAP_ALIGNMENT, TENSOR_MAP_SIZE, Outside, TensorMap, objections
from sass2mlir.machine.errors import FaultError
from sass2mlir.machine.hopper.boxes import Box, box_of
from sass2mlir.machine.hopper.reductions import OPERATORS, tensor_load, tensor_reduction
from sass2mlir.machine.hopper.swizzles import CHUNK
from sass2mlir.machine.hopper.transfers import STORES, deliver_later, once_a_warp, receivers, uniform
from sass2mlir.machine.instructions.operands import modifiers_of, register_of
from sass2mlir.machine.memory import WORD, Cells
from sass2mlir.machine.site import Handler, Preparer, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads

_RANKS = "1D 2D 3D 4D 5D"
_BOX_ALIGNMENT = 128
_NAN_FILL = 0x7FF7_7FF7  # a NaN in every format
_decode = functools.lru_cache(maxsize=1 << 8)(tensor_encoding.decode)


class _Request:
    """One box of one tensor."""

    def __init__(self, machine: Machine, thread: Threads, operation: Operation, corner: Register) -> None:
        self._machine, self._thread = machine, thread
        rank = int(operation.modifiers[0].removesuffix("D"))
        map_address = uniform(machine, thread, register_of(operation.operands[1]), 2)
        self.tensor, self._address = self._read_map(map_address)
        unsigned = [uniform(machine, thread, corner + index) for index in range(rank)]
        self.corner: Sequence[int] = np.array(unsigned, np.uint32).view(np.int32).tolist()
        if rank != self.tensor.rank:
            raise self.fault(f"its tensor map has {self.tensor.rank} dimensions")
        if self.corner[0] * self.tensor.pitch % CHUNK:
            raise self.fault(f"the box starts at column {self.corner[0]}, not at a multiple of 16 bytes")

    def cells(self, shared_address: int, stores: bool = False) -> tuple[Cells, Cells, Cells]:
        """The part inside the tensor, there and in shared memory; and in shared memory, the rest."""
        machine, size = self._machine, self.tensor.element.size
        if shared_address % _BOX_ALIGNMENT:
            raise self.fault(f"the box at {shared_address:#x} is not aligned to {_BOX_ALIGNMENT} bytes")
        box = box_of(self.tensor, self.corner, shared_address, stores)
        if stores and size < WORD:  # no word is then partly inside, and reductions take whole words
            box, size = Box(*(each[:: WORD // size] for each in box)), WORD
        there = machine.memory.locate(self._thread, self._address + box.in_tensor[None, box.is_inside], size)
        here = machine.shared.locate_in_cluster(self._thread, box.in_shared[None], size)
        tile = Cells.run(machine.shared, here, size)
        inside, outside = (tile.at(np.s_[:, part]) for part in (box.is_inside, ~box.is_inside))
        return Cells.run(machine.memory, there, size), inside, outside

    def fault(self, cause: str) -> FaultError:
        return FaultError(cause, self._thread.first)

    def _read_map(self, address: int) -> tuple[TensorMap, int]:
        memory = self._machine.memory
        start = memory.locate(self._thread, np.array([address]), TENSOR_MAP_SIZE, TENSOR_MAP_ALIGNMENT)
        words = self._machine.inspect(self._thread, Cells.run(memory, start, TENSOR_MAP_SIZE))
        try:
            tensor, first = _decode(words.tobytes())
        except ValueError as error:
            raise self.fault(f"there is no tensor map at {address:#x}: {error}") from None
        if cause := next(objections(tensor, first), None):
            raise self.fault(f"the tensor map at {address:#x} is wrong: {cause}")
        return tensor, first


def _load(site: Site) -> Handler:
    """The first operand's registers hold the box's address, the mbarrier's, and the corner.

    A multicast's ranks are in the high half of the third operand.
    """
    operation = site.operation
    multicasts = "MULTICAST" in modifiers_of(operation, "MULTICAST", _RANKS)
    first = register_of(operation.operands[0])

    def issue(machine: Machine, thread: Threads) -> None:
        request = _Request(machine, thread, operation, first + 2)
        element, filler = request.tensor.element, _NAN_FILL if request.tensor.outside is Outside.NAN else 0
        ranks = uniform(machine, thread, register_of(operation.operands[2])) >> 16 if multicasts else None

        def land(source: Cells, inside: Cells, outside: Cells) -> None:
            tensor_load(element)(machine, thread, source, inside)
            if outside.offsets.size:
                machine.fill(thread, outside, filler % (1 << 8 * outside.size))

        place, signal = (uniform(machine, thread, first + index) for index in (0, 1))
        for address, barrier in receivers(machine, thread, place, signal, ranks):
            source, inside, outside = request.cells(address)
            size = (inside.offsets.size + outside.offsets.size) * inside.size
            deliver_later(machine, thread, barrier, size, functools.partial(land, source, inside, outside))

    return once_a_warp(issue)


def _store(site: Site) -> Handler:
    """The first operand's registers hold the box's address, and the corner."""
    operation = site.operation
    operator, first = modifiers_of(operation, OPERATORS, _RANKS), register_of(operation.operands[0])

    def issue(machine: Machine, thread: Threads) -> None:
        request = _Request(machine, thread, operation, first + 1)
        if min(request.corner) < 0:
            raise request.fault(f"a store's box starts at {list(request.corner)}, before its tensor")
        transfer = tensor_reduction(operator[0], request.tensor.element) if operator else Machine.move
        destination, source, _ = request.cells(uniform(machine, thread, first), stores=True)
        machine.backlog.defer(thread, lambda _: transfer(machine, thread, source, destination), STORES)

    return once_a_warp(issue)


PREPARERS: dict[str, Preparer] = {"UTMALDG": _load, "UTMASTG": _store, "UTMAREDG": _store}
