"""The test, the fast path and the source, one after the other."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sass2mlir.errors import RefusalError
from sass2mlir.graphs import reach
from sass2mlir.ir.passes import Declined, PassResult
from sass2mlir.isa import codec
from sass2mlir.isa.meaning.formula import TRUE, Expr
from sass2mlir.isa.operation import ALWAYS, WORD_BYTES, EncodingError, Operand, Operation, register
from sass2mlir.isa.registers import CONSTANT_REGISTERS, PT, Register
from sass2mlir.kernel.draft import Draft, Group, Listing, Merge
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.transfers import goes_on
from sass2mlir.machine.instructions.transfers import size_of
from sass2mlir.passes.carrying import Carriers, instruction, packed, unpacked, words_in
from sass2mlir.passes.full_tile.entry import EntryTest
from sass2mlir.passes.full_tile.masks import Route
from sass2mlir.passes.full_tile.widening import Widening
from sass2mlir.traffic.accesses import address_position, data_position, data_registers, unsized_modifiers
from sass2mlir.traffic.prover import Prover
from sass2mlir.traffic.setting import Setting
from sass2mlir.traffic.symbols import all_of, is_followed
from sass2mlir.traffic.trace import Trace, trace_of

_FAST, _SLOW = "fast", "slow"
_SIZES = {2: ("U16",), 4: (), 8: ("64",), 16: ("128",)}
_CROWDED = "the widest accesses do not fit the registers"
_UNSETTLED = "the block's first and last thread do not settle this mask"


def drafts_of(
    kernel: Kernel, setting: Setting, widths: Sequence[int]
) -> Iterator[tuple[Draft | None, PassResult]]:
    trace = trace_of(kernel, setting)
    route, carriers = Route(trace), Carriers(kernel)
    test = EntryTest(trace, route, carriers)
    # The last mask is usually the strictest, and then the others need no check of their own.
    failed = [mask for mask in reversed(route.masks) if not test.establish(mask.truth, test.bounds(mask))]
    declined = tuple(Declined(mask.at * WORD_BYTES, _UNSETTLED) for mask in reversed(failed))
    claim = all_of(*dict.fromkeys(mask.truth for mask in route.masks if mask not in failed))
    test.prune(claim)
    bounds, crowded = test.checks, tuple[Declined, ...]()
    for narrowed in range(len(widths)):
        test.checks = list(bounds)
        widening = Widening(trace, test, carriers, widths[narrowed:])
        if not test.checks:
            yield None, PassResult(0, declined + widening.declined + crowded)
            return
        fast = _FastPath(kernel, trace, test.prover, widening.merges, carriers)
        edits = len(route.masks) - len(failed) + len(widening.merges)
        yield fast.draft(list(test.operations())), PassResult(edits, declined + widening.declined + crowded)
        if not widening.merges:
            return
        crowded = crowded or tuple(
            Declined(each.members[0] * WORD_BYTES, _CROWDED) for each in widening.merges
        )


class _FastPath:
    def __init__(
        self, kernel: Kernel, trace: Trace, prover: Prover, merges: list[Merge], carriers: Carriers
    ) -> None:
        self._kernel, self._trace, self._prover, self._merges = kernel, trace, prover, tuple(merges)
        self._groups = dict(enumerate(map(Group, trace.operations)))
        self._groups |= {index: Group(self._settled(index)) for index in trace.graph.instructions}
        for merge in merges:
            self._groups |= self._merged(merge, carriers)
        self._groups[0] = self._groups[0]._replace(before=(*carriers.cleared(), *self._groups[0].before))

    def draft(self, test: list[Operation]) -> Draft:
        kernel, graph, listing = self._kernel, self._trace.graph, Listing()
        for operation in test:
            listing.add(operation)
        listing.add(instruction("@P0 BRA 0x0"), (_SLOW, 0))
        fast = {index for block in reach([0], self._onward) for index in graph.span(block)}
        starts = sorted({0, *(symbol.offset // WORD_BYTES for symbol in kernel.function.symbols)})
        # A symbol covers one range, which begins with its source's code. The kernel's has the test there.
        for start, end in pairwise([*starts, len(kernel.instructions)]):
            for version in (_SLOW, _FAST) if start else (_FAST, _SLOW):
                for index in (each for each in range(start, end) if version == _SLOW or each in fast):
                    group = self._groups[index] if version == _FAST else Group(self._trace.operations[index])
                    listing.copy(kernel, index, group, version)
        return Draft(listing.lines(), listing.starts(kernel, _SLOW), len(test) + 1, merges=self._merges)

    def _onward(self, block: int) -> Iterator[int]:
        """The blocks that the fast path goes on to, or names."""
        outline, graph = self._trace.graph.outline, self._trace.graph
        for index in graph.span(block):
            if self._groups[index].itself and index in outline.targets:
                yield outline.block_of[outline.targets[index]]
        last = self._groups[outline.last(block)].itself
        if block + 1 in outline.successors[block] and (last is None or goes_on(last)):
            yield block + 1

    def _settled(self, index: int) -> Operation | None:
        """Without the predicates that the test decides. None if it never runs."""
        operation = self._trace.operations[index]
        if (truth := self._truth(index, operation.guard)) is not None:
            if not truth:
                return None
            operation = codec.rebuild(operation, guard=ALWAYS)
        if (
            operation.opcode in ("SEL", "FSEL")
            and (truth := self._truth(index, operation.operands[-1])) is not None
        ):
            choice = ALWAYS if truth else register(PT, "!")
            operation = codec.rebuild(operation, operands=(*operation.operands[:-1], choice))
        return operation

    def _truth(self, index: int, predicate: Operand) -> bool | None:
        if predicate.registers[0] in CONSTANT_REGISTERS:
            return None
        value: Expr = self._trace.value(index, predicate.registers[0]).equals(not predicate.marks)
        if not is_followed(value) or (example := self._prover.example(TRUE)) is None:
            return None
        truth = bool(example(value))
        return truth if self._prover.proves(value if truth else ~value) else None

    def _merged(self, merge: Merge, carriers: Carriers) -> dict[int, Group]:
        trace, starts, width = self._trace, {}, 0
        for index in merge.members:
            starts[index], width = width, width + trace.accesses[index].size
        order = sorted(merge.members, key=trace.graph.rank.__getitem__)
        is_store = trace.accesses[merge.members[-1]].writes
        first, groups, begun = carriers.take(-(-width // 4)), {}, set[int]()
        for index in order:
            operation, moves = trace.operations[index], []
            size, signed = size_of(operation)
            for own, (word, part) in zip(
                data_registers(operation), words_in(starts[index], size), strict=True
            ):
                carrier = first + word
                moves.append(
                    packed(carrier, own, part, word not in begun)
                    if is_store
                    else unpacked(own, carrier, part, signed)
                )
                begun.add(word)
            if index == order[-1 if is_store else 0]:
                moves.insert(len(moves) if is_store else 0, _widened(operation, starts[index], width, first))
            groups[index] = Group(None, tuple(moves))
        return groups


def _widened(operation: Operation, start: int, width: int, first: Register) -> Operation:
    """The access of all the bytes, of which this one's begin at `start`."""
    operands, position = list(operation.operands), address_position(operation)
    operands[position] = operands[position]._replace(value=operands[position].value - start)
    operands[data_position(operation)] = register(first)
    others = unsized_modifiers(operation)
    for place in range(len(others) + 1):  # a plain word has no modifier to show where a size goes
        try:
            return codec.build(operation.opcode, (*others[:place], *_SIZES[width], *others[place:]), operands)
        except EncodingError:
            continue
    raise RefusalError(f"no {operation.opcode} of {width} bytes can be encoded with these modifiers")
