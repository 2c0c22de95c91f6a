"""What a launch gives a kernel: its constant bank, its special registers, and the sizes of its memories."""

import math
from dataclasses import replace

import numpy as np

from sass2mlir.binary.attributes import parameters
from sass2mlir.binary.data import ModuleData
from sass2mlir.binary.function import PARAMETERS
from sass2mlir.errors import RefusalError
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.moves import stack_step
from sass2mlir.launch.model import POINTER_SIZE, Launch
from sass2mlir.launch.sidecar.model import Place
from sass2mlir.launch.tensor_map import TENSOR_MAP_SIZE
from sass2mlir.machine.grid import Grid
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.module import BANK_BYTES, BANK_ZERO, Module
from sass2mlir.machine.spaces import WIDEST_ACCESS
from sass2mlir.tiles.recovery.data.lines import Multiplier
from sass2mlir.tiles.recovery.positions.forms import Base, Integer, high_word, of_symbols, of_table, wrapped

_MAX_BLOCKS = 1 << 18
_OWN_BANK = 2  # the others are the host's to write
# The driver's words that the domain fixes, or that differ in nothing that a kernel can turn into an output:
# the block and the grid, the windows, the stack, dynamic and reserved shared memory, and the cache policy.
_SETTLED = (range(0x30), range(0x114, 0x118), range(0x208, PARAMETERS))


class Setting:
    def __init__(self, kernel: Kernel, launch: Launch, multiplier: type[Multiplier]) -> None:
        self.kernel, self.launch, self.multiplier, function = kernel, launch, multiplier, kernel.function
        frames = -sum(min(stack_step(each.operation) or 0, 0) for each in kernel.instructions)
        data = ModuleData({}, {}, {kernel.name: function.shared_size}, {kernel.name: frames})
        bare = tuple(replace(argument, pointers=(), tensors=()) for argument in launch.arguments)
        self.grid = Grid(Module([function], data), replace(launch, kernel=kernel.name, arguments=bare))
        if math.prod(self.grid.cluster) > 1 or launch.cooperative or launch.is_dependent:
            raise RefusalError("it is launched in clusters, cooperatively, or while another grid still runs")
        if math.prod(launch.grid) > _MAX_BLOCKS:
            raise RefusalError(f"its grid has more than {_MAX_BLOCKS:,} blocks")

        self._bank = self.grid.module.memory.contents(BANK_ZERO).tobytes()
        self.places: dict[int, Place] = {}  # of the bytes that are plain data, by their address in the bank
        self.bases: dict[int, Base] = {}  # likewise of those that are pointers
        self._words: dict[int, Integer] = {}
        for index, (parameter, argument) in enumerate(
            zip(parameters(function), launch.arguments, strict=True)
        ):
            start = PARAMETERS + parameter.offset
            self.places |= {start + byte: Place(index, byte) for byte in range(len(argument.data))}
            for each in argument.pointers:
                base = Base(Place(index, each.offset), math.gcd(each.start, WIDEST_ACCESS))
                self._point(start + each.offset, base)
            for tensor in argument.tensors:
                self._withhold(start + tensor.offset, TENSOR_MAP_SIZE)

    def constant(self, bank: int, address: int, size: int) -> Integer | None:
        """Of at most a word. None if the launch does not fix it."""
        span = range(address % BANK_BYTES, address % BANK_BYTES + size)
        if bank == 0 and size == WORD and span.start in self._words:
            return self._words[span.start]
        if bank == 0 and all(at in self.places or any(at in each for each in _SETTLED) for at in span):
            return int.from_bytes(self._bank[span.start : span.stop], "little")
        if bank == _OWN_BANK and span.stop <= len(own := self.kernel.function.constants):
            return int.from_bytes(own[span.start : span.stop], "little")
        return None

    def block_index(self, axis: int) -> Integer:
        shape = [-1 if each == axis else 1 for each in range(3)]
        return of_table(np.arange(self.launch.grid[axis]).reshape(shape))

    def _point(self, address: int, base: Base) -> None:
        pointer = of_symbols({base: base.alignment})
        self._words |= {address: wrapped(pointer), address + WORD: high_word(pointer)}
        self.bases |= dict.fromkeys(range(address, address + POINTER_SIZE), base)
        self._withhold(address, POINTER_SIZE)

    def _withhold(self, address: int, size: int) -> None:
        for at in range(address, address + size):
            self.places.pop(at, None)
