import dataclasses
import functools
import random
import re

import pytest

from sass2mlir.binary import attributes
from sass2mlir.binary.attributes import SIZED, Id
from sass2mlir.binary.cubin import Cubin, read_cubin
from sass2mlir.binary.function import Attribute, Pointer
from sass2mlir.contracts import layout
from sass2mlir.contracts.verdict import Outcome, Subject
from sass2mlir.emit.emitter import admit, emit
from sass2mlir.errors import RefusalError
from sass2mlir.isa import codec, text
from sass2mlir.isa.traits import Trait, traits_of
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.references import references
from tests.support.assemble import assemble
from tests.support.intents import NOP, index_of, judged, movable, padded, rearranged, replacing
from tools.positions.listing import read_listing
from tools.toolchain import KERNELS, compile_cubin


@functools.cache
def built(*options):
    return read_cubin(compile_cubin(KERNELS / "control_flow.cu", *options))


def kernel_named(name, *options):
    return decode_kernel(next(function for function in built(*options).functions if function.name == name))


def with_step(intent, index, **fields):
    steps = list(intent.steps)
    steps[index] = steps[index]._replace(**fields)
    return dataclasses.replace(intent, steps=tuple(steps))


def scrambled(kernel, seed):
    """Deletes, clones and shuffles what neither jumps nor holds a position. The result computes nonsense."""
    chance, named = random.Random(seed), kernel.analysis(references)
    needed = {"LDC", "NOP", "BSYNC", "BSSY", "LEPC", "BPT"}

    def is_free(index):
        operation = kernel.instructions[index].operation
        stays = operation.opcode in needed or traits_of(operation) & Trait.JUMPS or index in named.targets
        return not stays and not (is_traced and (operation.effects.writes or operation.opcode == "STL"))

    def arrange(block):
        free = [index for index in block if is_free(index)]
        order = iter(chance.sample(free, len(free)))
        moved = ([next(order)] * chance.choice((0, 1, 1, 1, 2)) if i in free else [i] for i in block)
        return [index for group in moved for index in group]

    is_traced = bool(named.anchored)  # registers and the stack carry return addresses or table entries
    return rearranged(kernel, arrange)


@pytest.mark.parametrize("options", [(), ("-lineinfo",), ("-rdc=true",), ("-G",)])
def test_an_unedited_intent_gives_the_same_function(options):
    for kernel in map(decode_kernel, built(*options).functions):
        intent = rearranged(kernel)
        assert emit(kernel, intent) == kernel.function
        wordless = dataclasses.replace(intent, steps=tuple(step._replace(word=None) for step in intent.steps))
        assert emit(kernel, wordless) == kernel.function


@pytest.mark.parametrize("options", [("-lineinfo",), ("-rdc=true",)])
def test_deleted_cloned_and_reordered_instructions_keep_what_nvdisasm_says_of_them(options, tmp_path):
    cubin = built(*options)
    edits = [(kernel, scrambled(kernel, seed)) for seed, kernel in enumerate(movable(cubin))]
    changed = [emit(*edit) for edit in edits]
    (tmp_path / "old").write_bytes(cubin.data)
    (tmp_path / "new").write_bytes(data := cubin.assemble(changed))
    assert set(changed) <= set(Cubin.parse(data).functions)
    old, new = read_listing(tmp_path / "old"), read_listing(tmp_path / "new")
    unlabelled = functools.partial(re.sub, r"\.L_x_\d+|-0x\w+ \(", "")
    for kernel, intent in edits:
        assert judged(kernel, intent).outcome is Outcome.PROVED
        section = f".text.{kernel.name}"
        for index, step in enumerate(intent.steps):
            before, after = old.code[section][step.origin], new.code[section][index]
            assert (before.source_lines, before.ptx_line) == (after.source_lines, after.ptx_line)
            if step.target is None:  # the text shows relocations and annotations
                assert unlabelled(before.text) == unlabelled(after.text)
        assert layout.check(Subject(decode_kernel(emit(kernel, intent)))).outcome is Outcome.PROVED


def test_the_tail_is_as_ptxas_leaves_it():
    kernel = kernel_named("k_warp")
    for count in range(1, 18):
        new = emit(kernel, replacing(kernel, 1, *[NOP] * count, 1)).text
        assert len(new) % 128 == 0 and new.endswith(kernel.function.text[-16:] * 8)


def test_blocks_may_change_places():
    kernel = assemble("@P0 BRA `b; a: MOV R0, 0x1; BRA `c; b: MOV R0, 0x2; BRA `c; c: EXIT")
    intent = rearranged(kernel)
    steps = [intent.steps[index] for index in (0, 1, 2, 5, 3, 4)]
    steps = [step._replace(target={3: 4, 5: 3}.get(step.target)) for step in steps]
    new = decode_kernel(emit(kernel, dataclasses.replace(intent, steps=tuple(steps))))
    assert new.analysis(references).targets == {0: 4, 2: 3, 5: 3}


def test_a_raw_word_wins_over_its_operation_and_loses_to_its_control_code():
    kernel = assemble("MOV R0, 0x1 {stall=2}; EXIT")
    control = kernel.instructions[0].control._replace(stall=7)
    intent = with_step(rearranged(kernel), 0, operation=text.parse("MOV R0, 0x2"), control=control)
    assert decode_kernel(emit(kernel, intent)).instructions[0][:2] == (kernel.instructions[0][0], control)


def test_records_are_deleted_and_cloned_with_their_instruction():
    kernel = kernel_named("k_warp")
    shuffle, masks = index_of(kernel, "SHFL"), attributes.group_masks(kernel.function)
    assert len(set(masks)) > 1
    assert attributes.group_masks(emit(kernel, replacing(kernel, shuffle))) == masks[1:]
    cloned = emit(kernel, replacing(kernel, shuffle, shuffle, shuffle))
    assert attributes.group_masks(cloned) == (masks[0], *masks)
    assert {shuffle * 16, shuffle * 16 + 16} <= attributes.pinned_offsets(cloned)


def test_a_new_exit_is_listed():
    kernel = kernel_named("k_rec")
    (old,) = attributes.exits(kernel.function)
    assert attributes.exits(emit(kernel, replacing(kernel, 1, text.parse("@P0 EXIT"), 1))) == (16, old + 16)


def test_pointers_from_other_sections_follow():
    kernel = kernel_named("k_rec")
    callee = next(symbol.offset for symbol in kernel.function.symbols if symbol.offset)
    pointers = (Pointer(".nv.global.init", callee), Pointer(".debug_info", 32))
    kernel = decode_kernel(dataclasses.replace(kernel.function, pointers=pointers))
    new = emit(kernel, replacing(kernel, 2, NOP, 2))
    assert [pointer.offset for pointer in new.pointers] == [callee + 16, 48]


def with_attribute(id, *words):
    function = kernel_named("k_warp").function
    extra = Attribute(SIZED, id, attributes.pack_words(words))
    return decode_kernel(dataclasses.replace(function, attributes=(*function.attributes, extra)))


def with_opaque_word():
    function = kernel_named("k_warp").function
    return decode_kernel(dataclasses.replace(function, text=b"\xff" * 16 + function.text[16:]))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: kernel_named("k_switch", "-G"), "-G build"),
        (lambda: kernel_named("k_fp"), "function-pointer table"),
        (lambda: with_attribute(0xEE, 16), "attribute 0xee is not understood"),
        (lambda: with_attribute(Id.ANNOTATIONS, 2, 16), "EIATTR_ANNOTATIONS is not understood"),
        (with_opaque_word, "instruction that is not understood"),
    ],
)
def test_unknown_positions_forbid_only_the_moving_of_code(make, reason):
    kernel = make()
    assert emit(kernel, rearranged(kernel)) == kernel.function
    for attempt in (lambda: admit(kernel), lambda: emit(kernel, padded(kernel))):
        with pytest.raises(RefusalError, match=reason):
            attempt()


def test_edits_that_would_falsify_a_record_are_refused():
    marked = assemble(
        "sync: NOP; load: LDS R0, [R2]; EXIT", marks={Id.COOP_GROUP_INSTR_OFFSETS: ["sync", "load"]}
    )
    linked, switch, recursive = (
        kernel_named("k_rec", "-rdc=true"),
        kernel_named("k_switch"),
        kernel_named("k_rec"),
    )
    patched = next(entry.offset // 16 for entry in linked.function.relocations if entry.addend)
    folded = codec.with_value(linked.instructions[patched].operation, 0x90)
    branch = index_of(switch, "BRX")
    cases = {
        "NOP cannot be deleted": (marked, replacing(marked, 0)),
        "LDS cannot be changed so": (marked, with_step(rearranged(marked), 1, operation=NOP, word=None)),
        "loader patches": (linked, with_step(rearranged(linked), patched, operation=folded, word=None)),
        "cannot change its length": (
            switch,
            dataclasses.replace(rearranged(switch), tables={branch: (1, 2)}),
        ),
        "does not say which": (switch, with_step(rearranged(switch), index_of(switch, "BRA"), target=None)),
        "left the routine": (recursive, replacing(recursive, 1, 1, index_of(recursive, "STL"))),
    }
    for reason, edit in cases.items():
        with pytest.raises(RefusalError, match=reason):
            emit(*edit)
