"""`equivalence`, of kernels that are joined: each thread runs them in turn, and no order is lost.

It takes the launches from the binding's domain alone, so whatever the proof needs, the sidecar asks.
"""

from collections.abc import Iterator
from itertools import combinations

from sass2mlir.binary.function import PARAMETERS
from sass2mlir.contracts.registers.stack import initializes
from sass2mlir.contracts.verdict import Joining, Verdict, conclude, proved, unknown, violated
from sass2mlir.isa.meaning.formula import Expr
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import STACK_POINTER
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.references import references
from sass2mlir.kernel.transfers import goes_on, placeless
from sass2mlir.launch.fit import Demands
from sass2mlir.launch.sidecar.model import Binding, Copy, Disjoint, Measure, OneOf, Place, size_of
from sass2mlir.traffic.accesses import Role, role_of
from sass2mlir.traffic.chain import Chain, Stage, frame_of
from sass2mlir.traffic.fusibility import Fusibility
from sass2mlir.traffic.seams import is_straight


def verdict_on(kernel: Kernel, joining: Joining) -> Verdict:
    chain = Chain(joining.kernels, frame_of(joining.binding))
    rooms, apart = _separation(chain, joining.binding)
    for first, second in combinations(chain.pointers, 2):
        if (chain.writers(first) or chain.writers(second)) and frozenset((first, second)) not in apart:
            return violated("the binding does not keep a pointer that is written apart from another")
    needs = Fusibility(chain, rooms, {each: each.detail for each in chain.pointers})
    if needs.objection:
        return unknown(needs.objection)
    approximates = any(stage.trace.evaluator.has_approximated for stage in chain.stages)
    trusted = (
        "meanings",
        *["pointers-stay-in-their-space"] * needs.trusts_an_index,
        *["steady steering"] * approximates,
    )
    reach = "its own block, across a barrier" if needs.barriers else "its own"
    claim = proved(f"each thread runs the kernels in turn, and touches no cell that was not {reach}", trusted)
    walk = _Walk(kernel, chain)
    return conclude(
        claim, _launch_faults(kernel, chain, joining.binding), walk.faults(), walk.unordered(needs.barriers)
    )


def _separation(chain: Chain, binding: Binding) -> tuple[dict[Expr, int], set[frozenset[Expr | None]]]:
    rooms, apart = dict[Expr, int](), set()
    for condition in (each for each in binding.domain if isinstance(each, Disjoint)):
        regions = {chain.frame.pointer_at(each.base): each for each in (condition.first, condition.second)}
        apart.add(frozenset(regions))
        for through, region in regions.items():
            if through:
                rooms[through] = min(0 if region.start else region.size, rooms.get(through, region.size))
    return rooms, apart


def _launch_faults(kernel: Kernel, chain: Chain, binding: Binding) -> Iterator[Verdict]:
    (new,) = binding.launches or ()
    if (new.grid, new.block, new.cluster, new.resets) != (*chain.stages[0].shape, None, ()):
        yield violated("the new launch has another shape than its sources")
    copied = {}
    for parameter in new.parameters:
        offset = parameter.offset
        for piece in parameter.pieces:
            copied[offset], offset = piece, offset + size_of(piece)
    sizes = {(each.measure, each.launch): each.values for each in binding.domain if isinstance(each, OneOf)}
    shared = Demands.of(kernel.function).static_shared + (
        new.dynamic_shared if isinstance(new.dynamic_shared, int) else 0
    )
    for stage in chain.stages:
        for index, (offset, size) in enumerate(stage.layout):
            if copied.get(stage.shift + offset) != Copy(Place(index, 0, stage.number), size):
                yield violated(f"parameter {index} of {stage.name} is not where the new kernel reads it")
        room = shared - Demands.of(stage.kernel.function).static_shared
        dynamic = sizes.get((Measure.DYNAMIC_SHARED, stage.number), (room + 1,))
        if any(not isinstance(each, int) or each > room for each in dynamic):
            yield violated(f"{stage.name} may have more shared memory than the new launch")
        if sizes.get((Measure.CLUSTER, stage.number)) != ((1, 1, 1),):
            yield violated(f"the binding lets {stage.name} run in clusters")


class _Walk:
    """The new kernel beside each source in turn, along every path."""

    def __init__(self, kernel: Kernel, chain: Chain) -> None:
        self._new, self._chain, self._targets = (
            kernel.instructions,
            chain,
            kernel.analysis(references).targets,
        )
        self._barriers: list[int] = []  # the stages that begin behind one

    def faults(self) -> Iterator[Verdict]:
        start = 0
        for stage in self._chain.stages:
            seams: set[int] = set()
            yield from self._stage(stage, start, seams)
            if stage is self._chain.stages[-1]:
                return
            if len(seams) != 1:
                yield violated(f"the exits of {stage.name} do not lead to one place", *seams)
                return
            (start,) = seams
            is_gathered = _is_warp_sync(self._new[start].operation)
            if not is_gathered and not is_straight(stage):
                yield violated(f"a warp may still be split when {stage.name} has ended", start)
            start += is_gathered
            if role_of(self._new[start].operation) is Role.BARRIER:
                self._barriers.append(stage.number + 1)
                start += 1

    def unordered(self, needed: set[tuple[int, int]]) -> Iterator[Verdict]:
        for earlier, later in sorted(needed):
            if not any(earlier < stage <= later for stage in self._barriers):
                names = (self._chain.stages[each].name for each in (earlier, later))
                yield violated(
                    "threads of a block share cells, and no barrier lies between {} and {}".format(*names)
                )

    def _stage(self, stage: Stage, start: int, seams: set[int]) -> Iterator[Verdict]:
        targets, pending, seen = stage.kernel.analysis(references).targets, [(0, start)], set()
        while pending:
            if (pair := pending.pop()) in seen:
                continue
            seen.add(pair)
            index, at = pair
            (old, control, _), (new, new_control, _) = stage.kernel.instructions[index], self._new[at]
            if stage.number and initializes(old) and old.effects.writes == (STACK_POINTER,):
                pending.append((index + 1, at))  # the first stage has loaded it, and none changes it
                continue
            if old.opcode == "EXIT" and stage is not self._chain.stages[-1]:
                if is_straight(stage):
                    seams.add(at)
                    continue
                is_same = (new.opcode, new.modifiers, new.guard, new.operands[:1]) == (
                    "BRA",
                    (),
                    old.guard,
                    old.operands,
                )
                seams.add(self._targets.get(at, at))
            else:
                is_same = (index in targets) == (at in self._targets) and self._is_moved(
                    stage, index, new, index in targets
                )
                pending += [(targets[index], self._targets[at])] if is_same and index in targets else []
            if not is_same or control != new_control:
                yield violated(f"this is not the {old.opcode} of {stage.name}", at)
                return
            pending += [(index + 1, at + 1)] if goes_on(old) else []

    def _is_moved(self, stage: Stage, index: int, new: Operation, names_a_position: bool) -> bool:
        old, new = (placeless(each, names_a_position) for each in (stage.trace.operations[index], new))
        is_coherent = self._chain.must_be_coherent(stage, index)
        modifiers = tuple(each for each in old.modifiers if not (is_coherent and each == "CONSTANT"))
        operands = tuple(
            each._replace(value=each.value + stage.shift)
            if each.kind is Kind.CONSTANT and each.value >= PARAMETERS
            else each
            for each in old.operands
        )
        found = new.opcode, new.modifiers, new.operands, new.guard, new.spare
        return found == (old.opcode, modifiers, operands, old.guard, old.spare)


def _is_warp_sync(operation: Operation) -> bool:
    return (operation.opcode, operation.modifiers) == ("WARPSYNC", ("ALL",)) and not operation.effects.reads
