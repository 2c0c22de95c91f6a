"""How many registers a thread has at each instruction: the declared count, until a USETMAXREG changes it."""

import math
from collections.abc import Iterator, Sequence

from sass2mlir.binary.attributes import max_threads, required_threads
from sass2mlir.contracts.registers.inheritance import inherited_counts
from sass2mlir.contracts.registers.steering import Constants, execute, reachable, taken_ways
from sass2mlir.contracts.verdict import Subject, Verdict, unknown, violated
from sass2mlir.errors import RefusalError
from sass2mlir.graphs import reach
from sass2mlir.isa.operation import WORD_BYTES, Kind, Operation
from sass2mlir.kernel.budget import GRANULE, RESERVED_REGISTERS, allocated
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.launch.model import Dimensions

_ROLE_LIMITS = range(24, 257, GRANULE)
_WARPGROUP = 128


def role_faults(subject: Subject, operations: list[Operation], needs: Sequence[int]) -> Iterator[Verdict]:
    kernel, count = subject.kernel, subject.kernel.function.register_count
    resizes = kernel.analysis(_resizes)
    if not resizes:
        if max(needs, default=0) > count:
            index = next(index for index, need in enumerate(needs) if need > count)
            yield violated(f"{_needs(needs[index])}, and the function declares {count}", index)
        return
    for index, limit in resizes.items():
        if limit not in _ROLE_LIMITS:
            yield violated(
                f"USETMAXREG asks for {limit} registers, not a multiple of 8 from 24 to 256", index
            )
    edit = subject.edit if _keeps_roles(subject) else None
    inherited = inherited_counts(kernel, edit) if edit else [0] * len(needs)
    yield from _limit_faults(kernel, operations, needs, resizes, inherited)
    if not edit:
        yield from _pool_faults(subject, resizes)


def pool_block(subject: Subject) -> Dimensions | None:
    """The block size for which the pool is judged, if it has to be and one is known."""
    function = subject.kernel.function
    if not subject.kernel.analysis(_resizes) or _keeps_roles(subject):
        return None
    return subject.block or required_threads(function) or max_threads(function)


def _needs(need: int) -> str:
    return f"R{need - RESERVED_REGISTERS - 1} needs a count of {need} registers"


def _resizes(kernel: Kernel) -> dict[int, int]:
    return {
        index: next(operand.value for operand in operation.operands if operand.kind is Kind.INTEGER)
        for index, (operation, _, _) in enumerate(kernel.instructions)
        if operation.opcode == "USETMAXREG"
    }


def _limit_faults(
    kernel: Kernel,
    operations: list[Operation],
    needs: Sequence[int],
    resizes: dict[int, int],
    inherited: Sequence[int],
) -> Iterator[Verdict]:
    """Paths are not told apart, so a fault is only certain if it holds for every limit that can arrive."""
    outline = kernel.analysis(Outline)
    for block, limits in sorted(_limits(kernel, resizes).items()):
        for index in range(*outline.spans[block]):
            least = min((limit for limit in limits if limit >= inherited[index]), default=max(limits))
            if needs[index] > least:
                judge = violated if needs[index] > max(limits) else unknown
                yield judge(f"{_needs(needs[index])}, and a thread here may have {least}", index)
            if index not in resizes:
                continue
            grows = "TRY_ALLOC" in operations[index].modifiers
            held = [allocated(limit) for limit in limits]
            if resizes[index] < min(held) if grows else resizes[index] > max(held):
                verb = "grow" if grows else "shrink"
                yield violated(f"USETMAXREG cannot {verb} {min(held)} registers to {resizes[index]}", index)
            limits = limits if grows else {resizes[index]}


def _limits(kernel: Kernel, resizes: dict[int, int]) -> dict[int, set[int]]:
    """The limits that can hold at the start of each block."""
    kernel.analysis(control_flow)  # refuses, unless the outline's edges are the true ones
    outline = kernel.analysis(Outline)
    inside: dict[int, list[int]] = {}
    for index in resizes:
        block = outline.block_of[index]
        if outline.operations[index].guarded or any(
            block in outline.body(callee) for callee in outline.routines[1:]
        ):
            raise RefusalError(
                "a USETMAXREG that is guarded, or in a callee, is not modelled", index * WORD_BYTES
            )
        inside.setdefault(block, []).append(index)
    limits: dict[int, set[int]] = {}
    pending = [(0, kernel.function.register_count)]
    while pending:
        block, limit = pending.pop()
        if limit not in limits.setdefault(block, set()):
            limits[block].add(limit)
            pending += _onward(
                outline, block, limit, {index: resizes[index] for index in inside.get(block, ())}
            )
    return limits


def _onward(outline: Outline, block: int, limit: int, resizes: dict[int, int]) -> list[tuple[int, int]]:
    """A request for more may fail, so it only counts on the edges that its success leads to."""
    successors = (*outline.successors[block], *outline.callees.get(block, ()))
    request = None
    for index, asked in resizes.items():
        limit, request = (
            (limit, index) if "TRY_ALLOC" in outline.operations[index].modifiers else (asked, None)
        )
    if request is None:
        return [(successor, limit) for successor in successors]
    edges = []
    for granted in (False, True):
        known: Constants = dict.fromkeys(outline.operations[request].effects.writes, int(granted))
        for operation in outline.operations[request + 1 : outline.spans[block][1]]:
            execute(operation, known, {})
        edges += [
            (successor, resizes[request] if granted else limit)
            for successor in taken_ways(outline, block, known)
        ]
    return edges + [(callee, limit) for callee in outline.callees.get(block, ())]


def _keeps_roles(subject: Subject) -> bool:
    """A pass that keeps the count and the requests leaves the pool as it was: who asks is `equivalence`'s."""
    if subject.edit is None or subject.edit.by_hand:
        return False
    before, after = (
        (kernel.function.register_count, list(kernel.analysis(_resizes).values()))
        for kernel in (subject.edit.original, subject.kernel)
    )
    return before == after


def _pool_faults(subject: Subject, resizes: dict[int, int]) -> Iterator[Verdict]:
    function = subject.kernel.function
    shape = pool_block(subject)
    if shape is None:
        yield unknown(
            "USETMAXREG draws on the block's pool, and the block size is not known: give --block",
            min(resizes),
        )
        return
    threads, initial = math.prod(shape), allocated(function.register_count)
    if threads % _WARPGROUP:
        yield violated(
            f"USETMAXREG needs whole warpgroups, and the block has {threads} threads", min(resizes)
        )
        return
    outline = subject.kernel.analysis(Outline)
    leading = reach({outline.block_of[index] for index in resizes}, outline.predecessors.__getitem__)
    roles = []
    for thread in range(0, threads, _WARPGROUP):
        blocks = reachable(outline, leading, thread, shape)
        roles.append(
            [limit for index, limit in resizes.items() if outline.block_of[index] in blocks] or [initial]
        )
    pool, largest = f"{len(roles)} x {initial}", max(resizes, key=resizes.__getitem__)
    if sum(map(min, roles)) > len(roles) * initial:
        asked = " + ".join(str(min(role)) for role in roles)
        yield violated(
            f"the warpgroups ask for {asked} registers of a pool of {pool}, so one waits for ever", largest
        )
    elif sum(map(max, roles)) > len(roles) * initial:
        yield unknown(
            f"which warpgroup takes which role decides whether the pool of {pool} registers is enough",
            largest,
        )
