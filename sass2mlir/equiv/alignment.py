"""The proof for every launch: the `equivalence` contract, on blocks that are lined up with no origin map."""

import functools
from collections.abc import Iterator

from sass2mlir.binary import attributes
from sass2mlir.binary.data import read_module_data
from sass2mlir.contracts import equivalence
from sass2mlir.contracts.equivalence.attempts import for_strangers, with_store_hints
from sass2mlir.contracts.verdict import Outcome, Verdict, unknown
from sass2mlir.equiv.findings import Answer, Build, Finding
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES, Kind
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.gatherings import gatherings, listing
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.kernel.outline import Outline
from sass2mlir.kernel.tables import TABLE_BANK
from sass2mlir.kernel.transfers import Way

TIMING = "control codes"  # that each instruction has completed in time is for `check` to show
_OTHER_INTERFACE = "they differ in parameters, shared memory, stack, barriers or required sizes"
_module_data = functools.lru_cache(maxsize=2)(read_module_data)


def for_every_launch(builds: tuple[Build, Build], numerics: Numerics) -> Finding:
    kernels = [decode_kernel(build.function) for build in builds]
    if _interface(builds[0]) != _interface(builds[1]):
        return Finding(Answer.UNKNOWN, _OTHER_INTERFACE)
    verdicts = [_compare(*kernels, numerics=numerics)]
    if verdicts[0].outcome is Outcome.PROVED and any(map(uses_the_module, kernels)):
        verdicts += _surroundings(builds, numerics)
    for verdict in verdicts:
        if verdict.outcome is not Outcome.PROVED:
            return Finding(Answer.UNKNOWN, verdict.reason)
    trusted = dict.fromkeys(rule for verdict in verdicts for rule in verdict.trusted)
    return Finding(Answer.PROVED, verdicts[0].reason, "every launch", (*trusted, TIMING))


def _compare(*kernels: Kernel, numerics: Numerics) -> Verdict:
    """Only the original may have loads and blocks that the other lacks, so each gets a turn at being it."""
    first, second = sorted(kernels, key=_loads, reverse=True)
    doubts, attempts = [], with_store_hints(for_strangers(numerics), first, second)
    for original, candidate in ((first, second), (second, first)):
        try:
            starts = _starts(original, candidate)
            verdict = equivalence.compare(original, candidate, starts, attempts, trusts_original=False)
        except RefusalError as refusal:
            doubts.append(unknown(str(refusal)))
            continue
        if verdict.outcome is Outcome.PROVED:
            if _gathered(first) != _gathered(second):
                return unknown("they differ after a WARPSYNC.COLLECTIVE, where the names of registers matter")
            return verdict
        whose = "A" if original is kernels[0] else "B"
        doubts.append(unknown(f"with {whose} as the original, {verdict.reason}"))
        attempts = attempts[:-1]  # the solver would only be asked the same questions again
    return doubts[0]


def _gathered(kernel: Kernel) -> list[list[object]]:
    return [listing(kernel, stretch) for stretch in kernel.analysis(gatherings).values()]


def _loads(kernel: Kernel) -> int:
    return sum(Trait.LOADS in traits_of(operation) for operation, _, _ in kernel.instructions)


def _starts(original: Kernel, candidate: Kernel) -> dict[int, int]:
    """A guess, which the contract verifies: positions correspond if the same thing names them."""
    before, after = (dict(_landmarks(kernel)) for kernel in (original, candidate))
    starts: dict[int, int] = {}
    for name, position in before.items():
        if name not in after or starts.setdefault(position, after[name]) != after[name]:
            raise RefusalError("their control flow differs")
    if after.keys() - before.keys():
        raise RefusalError("their control flow differs")
    return starts


def _landmarks(kernel: Kernel) -> Iterator[tuple[object, int]]:
    outline = kernel.analysis(Outline)
    yield "entry", 0
    ends = [index for index, transfer in outline.transfers.items() if transfer.way is not Way.NAMES]
    yield from ((("after", count), index + 1) for count, index in enumerate(ends))
    yield from ((("symbol", symbol.name), symbol.offset // WORD_BYTES) for symbol in kernel.function.symbols)
    # Within a block, what names a position may change places. Sorted by position, that does not show.
    named = (outline.targets | outline.relocated).items()
    for opcode in {outline.operations[index].opcode for index, _ in named}:
        targets = sorted(target for index, target in named if outline.operations[index].opcode == opcode)
        yield from (((opcode, count), target) for count, target in enumerate(targets))
    entries = (entry for _, table in sorted(outline.declared.items()) for entry in table)
    yield from ((("table", count), entry) for count, entry in enumerate(entries))


def _interface(build: Build) -> tuple[object, ...]:
    function, data = build.function, _module_data(build.cubin.data)
    sizes = attributes.max_threads, attributes.required_threads, attributes.required_cluster
    declared = [read(function) for read in (attributes.parameters, attributes.launch_demands, *sizes)]
    memory = data.shared_sizes.get(function.name), data.stack_sizes.get(function.name, 0)
    return function.is_entry, declared, memory


def uses_the_module(kernel: Kernel) -> bool:
    operands = (operand for operation, _, _ in kernel.instructions for operand in operation.operands)
    own_banks = (0, TABLE_BANK) if kernel.function.constants else (0,)
    return (
        bool(kernel.function.relocations)
        or bool(kernel.analysis(Outline).indices(Way.OUTSIDE))
        or any(operand.kind is Kind.CONSTANT and operand.bank not in own_banks for operand in operands)
    )


def _surroundings(builds: tuple[Build, Build], numerics: Numerics) -> Iterator[Verdict]:
    """The variables, constants and callees of the two cubins."""
    first, second = (_module_data(build.cubin.data) for build in builds)
    places = [
        {name: place for name, place in data.symbols.items() if place.section in data.sections}
        for data in (first, second)
    ]
    if first.sections != second.sections or places[0] != places[1]:
        yield unknown("the code agrees, but the cubins' variables or constants differ")
    before, after = map(_callees, builds)
    if [each.function.name for each in before] != [each.function.name for each in after]:
        yield unknown("the code agrees, but the cubins have different device functions")
    for old, new in zip(before, after, strict=False):
        if _interface(old) != _interface(new):
            yield unknown(f"in {old.function.name}, {_OTHER_INTERFACE}")
        elif old.function != new.function:
            verdict = _compare(decode_kernel(old.function), decode_kernel(new.function), numerics=numerics)
            is_proved = verdict.outcome is Outcome.PROVED
            yield verdict if is_proved else unknown(f"in {old.function.name}, {verdict.reason}")


def _callees(build: Build) -> list[Build]:
    """The device functions, and each kernel whose address is taken, since code may launch it."""
    functions, sections = build.cubin.functions, _module_data(build.cubin.data).sections
    taken = {each.symbol for section in sections.values() for each in section.relocations}
    taken |= {each.symbol for f in functions for each in f.relocations if f.origin_of(each.symbol) is None}
    callees = (function for function in functions if not function.is_entry or function.name in taken)
    return [Build(build.cubin, function) for function in sorted(callees, key=lambda each: each.name)]
