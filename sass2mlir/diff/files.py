"""The differences between two cubins or containers."""

import functools
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from typing import TypeAlias

from sass2mlir.binary.containers.compression import Compression
from sass2mlir.binary.data import read_module_data
from sass2mlir.binary.function import Function
from sass2mlir.diff.attributes import describe
from sass2mlir.diff.facts import changes_between
from sass2mlir.diff.kernels import compare_kernels
from sass2mlir.diff.model import Aspect, Change, Diff, KernelDiff, Row, SharedChanges, Side
from sass2mlir.diff.module import Module
from sass2mlir.diff.names import unhashed
from sass2mlir.diff.pairing import Located, couples_of, pair_kernels
from sass2mlir.equiv.alignment import uses_the_module
from sass2mlir.errors import RefusalError
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.pipeline.names import counted
from sass2mlir.pipeline.selection import Choice, Part, Selection
from sass2mlir.pipeline.spreading import Batch, Progress, Task, spread

_Found: TypeAlias = tuple[tuple[Row, ...], tuple[Change, ...]]
_Group: TypeAlias = tuple[Part | None, Part | None]


def compare(
    a: Selection,
    b: Selection,
    *,
    is_whole: bool = True,
    by_name: bool = True,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Diff:
    """Unless the selections are the whole files, a cubin's data counts only if a chosen kernel may use it.

    Without `by_name`, the first kernel of each is compared, whatever the two are called.
    """
    couples, groups = couples_of(a, b), dict[_Group, list[tuple[Located | None, Located | None]]]()
    for one, other in pair_kernels(a, b, couples, by_name):
        groups.setdefault((one and one.part, other and other.part), []).append((one, other))
    twins = {part.digest: part for part in a.parts if part.digest}
    parse = functools.lru_cache(maxsize=4)(lambda part: Module(part.cubin()))
    shared: list[SharedChanges] = []

    def module_of(part: Part) -> Module:
        """A cubin that both files hold is parsed once."""
        return parse(twins.get(part.digest, part))

    def side_of(part: Part, choice: Choice) -> Side:
        function = module_of(part).cubin.functions[choice.number]
        return Side(function, part.label, module_of(part).figures(function))

    def batches() -> Iterator[Batch[list[KernelDiff], _Found]]:
        for (old, new), pairs in groups.items():
            kernels = [KernelDiff(one and side_of(*one), other and side_of(*other)) for one, other in pairs]
            modules = (module_of(old), module_of(new)) if old and new else None
            if modules and old and new:
                is_couple = is_whole and couples.get(old) is new
                if changes := _module_changes(*modules, kernels, is_couple):
                    shared.append(SharedChanges(new.label, changes))
            tasks = [_task(kernel, modules) for kernel in kernels]
            yield Batch(kernels, tasks, sum(task.size for task in tasks))

    kernels = [
        kernel._replace(rows=rows, changes=(*(_renaming(kernel) if by_name else ()), *changes))
        for batch, found in spread(batches(), executor, progress)
        for kernel, (rows, changes) in zip(batch, found, strict=True)
    ]
    if members := tuple(_member_changes(a, b, is_whole)):
        shared.append(SharedChanges(None, members))
    return Diff(tuple(kernels), tuple(shared))


def with_callees(selection: Selection) -> Selection:
    """And the separately compiled functions that the chosen ones may reach, which run as part of them."""
    return replace(selection, parts=tuple(map(_with_callees, selection.parts)))


def _with_callees(part: Part) -> Part:
    cubin = part.cubin()
    callees = {each.name: number for number, each in enumerate(cubin.functions) if not each.is_entry}
    if not callees:
        return part
    sections = read_module_data(cubin.data).sections.values()
    pointed_at = {each.symbol for section in sections for each in section.relocations}
    numbers = [choice.number for choice in part.choices]
    for number in numbers:
        function = cubin.functions[number]
        names = {each.symbol for each in function.relocations} | (
            pointed_at if _reaches_out(function) else set()
        )
        numbers += sorted({callees[name] for name in names & callees.keys()}.difference(numbers))
    chosen = ((number, cubin.functions[number]) for number in numbers)
    return replace(part, choices=tuple(Choice(number, each.name, len(each.text)) for number, each in chosen))


def _reaches_out(function: Function) -> bool:
    try:
        return uses_the_module(decode_kernel(function))
    except RefusalError:
        return True


def _task(kernel: KernelDiff, modules: tuple[Module, Module] | None) -> Task[_Found]:
    a, b, size = kernel.a, kernel.b, kernel.latest.figures.size
    if not (a and b and modules):
        return Task(_no_rows, size)
    if modules[0].cubin.data == modules[1].cubin.data and a.function.section == b.function.section:
        return Task(_no_rows, size)
    old, new = (describe(m, s.function, s.figures.instructions) for m, s in zip(modules, (a, b), strict=True))
    if (a.function.text, a.function.constants, old.marks) == (
        b.function.text,
        b.function.constants,
        new.marks,
    ):
        return Task(functools.partial(_no_rows, tuple(changes_between(old.facts, new.facts))), size)
    return Task(functools.partial(compare_kernels, a, b, old, new), size)


def _no_rows(changes: tuple[Change, ...] = ()) -> _Found:
    """For code that needs no decoding."""
    return (), changes


def _renaming(kernel: KernelDiff) -> Iterator[Change]:
    if (
        kernel.a
        and kernel.b
        and unhashed(old := kernel.a.function.name) != unhashed(new := kernel.b.function.name)
    ):
        yield Change(Aspect.KERNELS, "name", old, new)


def _module_changes(
    a: Module, b: Module, kernels: Iterable[KernelDiff], is_whole: bool
) -> tuple[Change, ...]:
    if a.cubin.data == b.cubin.data:
        return ()
    changes = tuple(changes_between(a.facts(), b.facts()))
    functions = (side.function for kernel in kernels for side in (kernel.a, kernel.b) if side)
    if is_whole or not changes or any(map(_reaches_out, functions)):
        return changes
    return tuple(change for change in changes if change.aspect is not Aspect.DATA)


def _member_changes(a: Selection, b: Selection, is_whole: bool) -> Iterator[Change]:
    """PTX, other architectures and cubins with no code are compared as bytes, in any order."""
    if not (a.container and b.container):
        return
    first, second = _other_members(a, is_whole), _other_members(b, is_whole)
    for kind in first | second:
        old, new = first.get(kind, Counter()), second.get(kind, Counter())
        if old != new:
            had, has = (
                f"{counted(own.total(), 'member')}, {(own - other).total()} with no equal" if own else None
                for own, other in ((old, new), (new, old))
            )
            yield Change(Aspect.MEMBERS, kind, had, has)


def _other_members(selection: Selection, is_whole: bool) -> dict[str, Counter[bytes]]:
    """A Hopper cubin that cannot be read may hold any kernel, so it always counts."""
    assert selection.container and selection.holdings
    unread = selection.holdings.unread
    compared, digests = {part.label for part in selection.parts}, dict[str, Counter[bytes]]()
    for member in selection.container.members:
        if member.label in unread or (is_whole and member.label not in compared):
            data = member.stored() if member.compression is Compression.OTHER else member.read()
            own = digests.setdefault(f"{member.architecture} {member.kind}", Counter())
            own[hashlib.sha256(data).digest()] += 1
    return digests
