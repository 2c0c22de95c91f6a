"""What is known of a launch, in the emulator's terms."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from sass2mlir.binary import attributes
from sass2mlir.binary.data import ModuleData
from sass2mlir.binary.elf import round_up
from sass2mlir.binary.function import PARAMETERS, RESERVED_SHARED, Function
from sass2mlir.errors import RefusalError
from sass2mlir.launch.file import MAX_SHARED
from sass2mlir.launch.fit import Demands, Sizes, misfits
from sass2mlir.launch.model import Argument, Buffer, Dimensions, Element, Fill, Launch, Tensor, buffers_of
from sass2mlir.launch.tensor_encoding import BOX_WORDS
from sass2mlir.machine.grid import Grid
from sass2mlir.machine.memory import WORD
from sass2mlir.machine.module import Module
from sass2mlir.machine.spaces import WIDEST_ACCESS

_RESERVED_SHARED_USED = 0x41  # an attribute
_NOWHERE = Buffer("", Element.U8, WIDEST_ACCESS, Fill.ZERO)


@dataclass(frozen=True, slots=True)
class Setting:
    grid: Grid  # what is not known has some value here, which nothing reads
    given: Launch | Sizes
    varied: Collection[str] = ()  # the arguments that may have any value, but for a tensor map's box

    @staticmethod
    def of(function: Function, data: ModuleData, given: Launch | Sizes, varied: Collection[str]) -> "Setting":
        if given.block is None:
            raise RefusalError("its block size is not known: give --block or --launch")
        if misfit := next(misfits(Demands.of(function), given), None):
            raise RefusalError(f"no such launch runs: the kernel {misfit}")
        if isinstance(given, Launch):
            launch = replace(given, kernel=function.name)
        else:
            cluster = given.cluster or attributes.required_cluster(function)
            blanks = tuple(Argument("", bytes(each.size)) for each in attributes.parameters(function))
            most = RESERVED_SHARED + MAX_SHARED - round_up(_static_end(function), WIDEST_ACCESS)
            dynamic = most if given.dynamic_shared is None else given.dynamic_shared
            launch = Launch(
                function.name, given.grid or cluster or (1, 1, 1), given.block, dynamic, blanks, cluster
            )
        data = replace(data, shared_sizes={function.name: function.shared_size})
        return Setting(Grid(Module([function], data, buffers_of([launch])), launch), given, varied)

    @property
    def knows_grid(self) -> bool:
        return self.given.grid is not None

    @property
    def knows_shared_size(self) -> bool:
        return self.given.dynamic_shared is not None

    @property
    def assumptions(self) -> int:
        """How many facts every path starts with."""
        return 0 if self.knows_grid else len(self.clusters)

    @property
    def clusters(self) -> Dimensions:
        """How many there are along each axis."""
        x, y, z = map(int.__floordiv__, self.grid.launch.grid, self.grid.cluster)
        return x, y, z

    @property
    def sure_end(self) -> int:
        """Of the shared memory that a block is known to have."""
        return self.shared.stop if self.knows_shared_size else _static_end(self.grid.kernel)

    @property
    def shared(self) -> range:
        """The addresses that a block may use. The first KiB is the system's."""
        is_system = any(each.id == _RESERVED_SHARED_USED for each in self.grid.kernel.attributes)
        end = self.grid.shared_size if self.grid.launch.dynamic_shared else _static_end(self.grid.kernel)
        return range(0 if is_system else RESERVED_SHARED, end)

    def unknown_parameter(self, offset: int) -> str | None:
        """A name for the word at this offset among the parameters, unless its value is known."""
        if not isinstance(self.given, Launch):
            return f"the parameter word c[0x0][{PARAMETERS + offset:#x}]"
        for (start, size), argument in zip(
            attributes.parameters(self.grid.kernel), self.given.arguments, strict=False
        ):
            boxes = (start + each.offset + WORD * word for each in argument.tensors for word in BOX_WORDS)
            if argument.name in self.varied and start <= offset < start + size and offset not in boxes:
                part = "the high word of " if argument.scalar else f"word {(offset - start) // WORD} of "
                return f"{part * (offset > start)}{argument.name}"
        return None

    def word_at(self, address: int) -> str:
        for region in self.grid.module.memory.regions.values():
            if 0 <= address - region.address < region.size:
                return f"the word at byte {address - region.address} of {region.name}"
        return f"the global word at {address:#x}"

    def __str__(self) -> str:
        launch, cluster = self.grid.launch, self.grid.cluster
        scalars = (self._spelled(each) for each in launch.arguments if each.scalar)
        is_sized = self.knows_shared_size and launch.dynamic_shared > 0
        parts = [
            f"block {list(launch.block)}",
            *[f"cluster {list(cluster)}"] * (math.prod(cluster) > 1),
            f"grid {list(launch.grid)}" if self.knows_grid else "any grid",
            *[f"{launch.dynamic_shared} bytes of dynamic shared memory"] * is_sized,
            *(filter(None, scalars) if isinstance(self.given, Launch) else ["any arguments"]),
        ]
        return ", ".join(parts)

    def _spelled(self, argument: Argument) -> str:
        if argument.name in self.varied:
            return f"any {argument.name}"
        if not argument.scalar or argument.scalar.is_float:
            return ""
        return f"{argument.name}={int.from_bytes(argument.data, 'little', signed=argument.scalar.is_signed)}"


def generalized(launch: Launch, varied: Collection[str]) -> Launch:
    """Without what a proof leaves open, so that launches that differ only there share theirs."""

    def boxed(tensor: Tensor) -> Tensor:
        rank = tensor.map.rank
        return Tensor(
            tensor.offset, _NOWHERE, replace(tensor.map, dimensions=(1,) * rank, strides=(0,) * (rank - 1))
        )

    def blank(argument: Argument) -> Argument:
        return replace(
            argument, data=bytes(len(argument.data)), pointers=(), tensors=tuple(map(boxed, argument.tensors))
        )

    if launch.is_dependent:  # its buffers say so
        return launch
    return replace(launch, arguments=tuple(blank(a) if a.name in varied else a for a in launch.arguments))


def _static_end(function: Function) -> int:
    return max(function.shared_size, RESERVED_SHARED)
