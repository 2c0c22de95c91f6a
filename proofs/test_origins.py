"""The origin map is monotonic under an edit that keeps the order, and one fix-up settles a position."""

from itertools import combinations

from proofs.integers import both, integer, natural
from proofs.paths import any_of, patch, uncached, unless_refused
from proofs.theorem import theorem
from sass2mlir.binary.function import Relocation
from sass2mlir.emit import placement, relocations, text
from sass2mlir.isa import codec, decoder, variants
from sass2mlir.isa.control import Control
from sass2mlir.isa.forms import forms
from sass2mlir.isa.operation import WORD_BYTES, Kind
from sass2mlir.isa.text import parse
from sass2mlir.kernel.intent import Intent, Step
from sass2mlir.kernel.transfers import ANCHORED_WAYS, transfer_of
from tests.support.assemble import assemble

SOURCE = assemble("MOV R2, 0x1; EXIT; $callee: MOV R3, 0x2; RET.REL.NODEC R4 `start")
COUNT, CALLEE = len(SOURCE.instructions), 2
MOST_STEPS = 5


def step(operation, origin=None, target=None):
    return Step(operation, Control(), None, origin, target, (), (), ())


def intent_of(origins, callee_start):
    steps = (step(SOURCE.instructions[origin or 0].operation, origin) for origin in origins)
    return Intent(tuple(steps), (), (), {}, {0: 0, CALLEE: callee_start})


def any_edit_in_order(placement, steps):
    """Any deletions and insertions. What is inserted between two routines may belong to either."""
    kept = any_of(kept for count in range(COUNT + 1) for kept in combinations(range(COUNT), count))
    at = dict(zip(any_of(combinations(range(steps), len(kept))), kept, strict=True))
    start = any_of(n for n in range(steps + 1) if all((i < n) == (old < CALLEE) for i, old in at.items()))
    return placement.Placement(SOURCE, intent_of(map(at.get, range(steps)), start))


@theorem(
    placement,
    cases=range(1, MOST_STEPS + 1),
    broken={
        "return survivors[::-1]": "return survivors",
        "following = self._function_edges.get(offset, following)": "pass",
    },
)
def test_an_edit_that_keeps_the_order_maps_positions_monotonically(placement, steps):
    """The map is made of dictionaries, so nothing stays symbolic: the paths cover each shape and offset."""
    edit = any_edit_in_order(placement, steps)
    offsets = range(0, edit.old_size + 1, WORD_BYTES)
    moved = list(map(edit.boundary, offsets))
    yield moved == sorted(moved) and (moved[0], moved[-1]) == (0, edit.size)
    copies = [copy for offset in offsets[:-1] for copy in edit.copies(offset)]
    yield copies == sorted(set(copies))
    for index, offset in enumerate(offsets[:-1]):  # so a range of code still covers what is left of it
        yield all(moved[index] <= copy < moved[index + 1] for copy in edit.copies(offset))


@theorem(
    placement, broken={"offset % WORD_BYTES or ": "", "offset < self.old_size": "offset <= self.old_size"}
)
def test_only_an_instruction_has_copies_and_they_are_the_steps_made_from_it(placement):
    origins, offset = [None, 3, 0, 3, 2], integer("offset", 64)
    with unless_refused():
        copies = placement.Placement(SOURCE, intent_of(origins, 4)).copies(offset)
    yield both(offset % WORD_BYTES == 0, offset >= 0, offset < COUNT * WORD_BYTES)
    for index, origin in enumerate(origins):
        yield (origin is not None and offset == origin * WORD_BYTES) == (index * WORD_BYTES in copies)


@theorem(relocations, broken={" - placement.label(base)": " - base"})
def test_a_relocation_against_an_own_symbol_names_the_same_block(relocations):
    intent = intent_of([None, 0, 1, 2, 3], natural("callee", 32))
    intent.block_starts.update({1: natural("one", 32), 3: natural("three", 32)})
    symbol, base = any_of([("k", 0), ("$callee", CALLEE)])
    old = Relocation(0, 0, symbol, integer("addend", 64))
    with unless_refused():
        addend = relocations._addend(placement.Placement(SOURCE, intent), old)
    named = intent.block_starts[old.addend // WORD_BYTES + base]
    return intent.block_starts[base] * WORD_BYTES + addend == named * WORD_BYTES


def decode_symbolically(text):
    """Takes out the memos between a word and its operation."""
    patch(variants._Reader, "__getitem__", variants._Reader.__missing__)
    patch(variants._Reader, "__setitem__", lambda *_: None)
    patch(decoder, "hash", lambda _: None)
    uncached(codec, "decode_body", "_encode_body")
    uncached(text, "transfer_of")


def example_of(form):
    """With the first of each choice."""
    choices = (choice.field.place(next(iter(choice.options))) for choice in form.choices)
    return codec.decode(form.blank & ~sum(choice.field.mask for choice in form.choices) | sum(choices))


RELATIVE = [
    example_of(form)
    for opcode in forms().opcodes
    for form in forms().named(opcode)
    if any(layout.kind is Kind.OFFSET for layout in form.operands)
]
ANCHORED = [operation for operation in RELATIVE if transfer_of(operation).way in ANCHORED_WAYS]
AIMED = [operation for operation in RELATIVE if operation not in ANCHORED]
INDEX, TARGET = natural("index", 32), natural("target", 32)


def fixed(text, operation, target):
    """The word, wherever the instruction stands and whatever its field held before."""
    decode_symbolically(text)
    with unless_refused():
        stale = codec.encode(codec.with_value(operation, integer("stale", 32)), Control(stall=5))
        return stale, text._word(step(operation, 0, target)._replace(control=None, word=stale), INDEX)


def destination(word):
    return (INDEX + 1) * WORD_BYTES + transfer_of.__wrapped__(codec.decode(word)).distance


def is_settled(text, operation, target, stale, word):
    """No other bit has changed, and a second fix changes nothing."""
    yield (word ^ stale) & ~codec._position_field(operation.form).mask == 0
    again = step(codec.decode(word), 0, target)._replace(control=None, word=word)
    yield text._word(again, INDEX) == word


@theorem(text, cases=AIMED, broken={"(index + 1) * WORD_BYTES": "index * WORD_BYTES", "word = None": "pass"})
def test_a_fixed_branch_names_its_target_and_fixing_it_again_changes_nothing(text, operation):
    stale, word = fixed(text, operation, TARGET)
    yield destination(word) == TARGET * WORD_BYTES
    yield from is_settled(text, operation, TARGET, stale, word)


@theorem(text, cases=ANCHORED, broken={"operation, -following)": "operation, following)"})
def test_a_fixed_return_or_indirect_branch_names_the_start_of_the_function(text, operation):
    stale, word = fixed(text, operation, None)
    yield destination(word) == 0
    yield from is_settled(text, operation, None, stale, word)


@theorem(text, broken={"(following if is_relative else 0)": "following"})
def test_a_fixed_return_address_is_the_offset_of_its_target(text):
    operation = parse("MOV R4, 0x0")
    stale, word = fixed(text, operation, TARGET)
    yield codec.decode(word).operands[1].value == TARGET * WORD_BYTES
    yield from is_settled(text, operation, TARGET, stale, word)
