"""Consecutive launches, as far as a domain fixes them. Their parameters lie end to end."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sass2mlir.binary.attributes import parameters
from sass2mlir.binary.elf import round_up
from sass2mlir.binary.function import PARAMETERS
from sass2mlir.errors import RefusalError
from sass2mlir.isa.meaning.formula import Expr, join, number
from sass2mlir.kernel.model import Kernel
from sass2mlir.launch.model import POINTER_SIZE, Dimensions
from sass2mlir.launch.sidecar.model import Binding, Disjoint, Equal, Holds, Measure, Place
from sass2mlir.machine.memory import WORD, Space
from sass2mlir.traffic.accesses import Access
from sass2mlir.traffic.addresses import Addresses
from sass2mlir.traffic.setting import BLOCK_SIZE, GRID_SIZE, Setting, halves
from sass2mlir.traffic.symbols import constant, pointer
from sass2mlir.traffic.trace import trace_of

PARAMETER_ALIGNMENT = 16  # of each stage's own, which keeps that of every parameter


class Shape(NamedTuple):
    grid: Dimensions
    block: Dimensions


class Frame(NamedTuple):
    """What is fixed of the launches."""

    shapes: tuple[Shape, ...]
    pointers: tuple[tuple[Place, ...], ...]  # each with all the places that hold it
    fixed: tuple[Holds, ...] = ()

    def pointer_at(self, place: object) -> Expr | None:
        return next((pointer(n) for n, places in enumerate(self.pointers) if place in places), None)


def frame_of(binding: Binding) -> Frame:
    sizes, shapes = binding.fixed_sizes, []
    for launch in range(len(binding.sources)):
        grid, block = (sizes.get((measure, launch)) for measure in (Measure.GRID, Measure.BLOCK))
        if not isinstance(grid, tuple) or not isinstance(block, tuple):
            raise RefusalError("the binding does not fix the grid and the block of each launch")
        shapes.append(Shape(grid, block))
    groups: list[set[Place]] = []
    for condition in binding.domain:
        if isinstance(condition, Equal) and condition.size == POINTER_SIZE:
            _unite(groups, {condition.first, condition.second})
        for region in (condition.first, condition.second) if isinstance(condition, Disjoint) else ():
            _unite(groups, {region.base} if isinstance(region.base, Place) else set())
    pointers = sorted(
        (tuple(sorted(group, key=_order)) for group in groups if group), key=lambda g: _order(g[0])
    )
    return Frame(tuple(shapes), tuple(pointers), tuple(c for c in binding.domain if isinstance(c, Holds)))


def _unite(groups: list[set[Place]], new: set[Place]) -> None:
    groups[:] = [*(group for group in groups if not group & new), new.union(*(g for g in groups if g & new))]


def _order(place: Place) -> tuple[int, int, int]:
    return place.launch, place.parameter, place.offset


class Stage:
    """One launch of the chain."""

    def __init__(self, kernel: Kernel, number: int, shift: int, frame: Frame) -> None:
        self.kernel, self.number, self.shift, self.shape = kernel, number, shift, frame.shapes[number]
        self.layout = parameters(kernel.function)
        self.size = max((offset + size for offset, size in self.layout), default=0)  # of its parameters
        self.words = dict(self._words(frame))
        self.trace = trace_of(kernel, Setting(words=(*_sizes(self.shape), *self.words.items())))
        self.addresses = Addresses(self.trace.prover)
        self.by_pointer: dict[Expr | None, list[Access]] = {}
        for access in self.trace.accesses.values():
            if access.space is Space.GLOBAL and not self.trace.prover.rules_out(access.guard):
                self.by_pointer.setdefault(self.addresses.location(access).pointer, []).append(access)

    @property
    def name(self) -> str:
        return self.kernel.name

    @property
    def uses_shared_memory(self) -> bool:
        return any(access.space is Space.SHARED for access in self.trace.accesses.values())

    def reads(self, through: Expr | None) -> list[Access]:
        return [access for access in self.by_pointer.get(through, ()) if access.reads]

    def writes(self, through: Expr | None) -> list[Access]:
        return [access for access in self.by_pointer.get(through, ()) if access.writes]

    def offset_of(self, place: Place) -> int:
        return PARAMETERS + self.layout[place.parameter].offset + place.offset

    def _words(self, frame: Frame) -> Iterator[tuple[int, Expr]]:
        own = (each for each in frame.fixed if each.place.launch == self.number)
        known = {self.offset_of(each.place) + n: byte for each in own for n, byte in enumerate(each.data)}
        for offset in range(PARAMETERS, PARAMETERS + self.size, WORD):
            parts = enumerate(constant(offset + self.shift).parts(8), offset)
            given = [number(known[at], 8) if at in known else part for at, part in parts]
            yield offset, join(*reversed(given))
        for index, places in enumerate(frame.pointers):
            for place in (place for place in places if place.launch == self.number):
                yield from halves(self.offset_of(place), pointer(index))


class Chain:
    def __init__(self, kernels: Sequence[Kernel], frame: Frame) -> None:
        self.frame, self.stages, shift = frame, list[Stage](), 0
        for index, kernel in enumerate(kernels):
            self.stages.append(stage := Stage(kernel, index, shift, frame))
            shift = round_up(shift + stage.size, PARAMETER_ALIGNMENT)
        self.pointers = [pointer(index) for index in range(len(frame.pointers))]

    def writers(self, through: Expr | None) -> list[Stage]:
        return [stage for stage in self.stages if stage.writes(through)]

    def must_be_coherent(self, stage: Stage, index: int) -> bool:
        """Whether the instruction loads memory that is no longer constant, once the stages are one kernel."""
        access = stage.trace.accesses.get(index)
        if access is None or access.space is not Space.GLOBAL:
            return False
        return any(other is not stage for other in self.writers(stage.addresses.location(access).pointer))

    def fused_setting(self, binding: Binding) -> Setting:
        words = [(offset + each.shift, word) for each in self.stages for offset, word in each.words.items()]
        dead = frozenset(filter(None, (self.frame.pointer_at(region.base) for region in binding.dead)))
        return Setting(words=(*_sizes(self.stages[0].shape), *words), dead=dead)


def _sizes(shape: Shape) -> Iterator[tuple[int, Expr]]:
    return zip((*BLOCK_SIZE, *GRID_SIZE), map(number, shape.block + shape.grid), strict=True)
