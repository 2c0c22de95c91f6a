import dataclasses

import pytest

from sass2mlir.binary.attributes import SIZED, Id
from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.function import Attribute, Pointer
from sass2mlir.contracts import layout
from sass2mlir.contracts.verdict import Edit, Outcome, Subject
from sass2mlir.emit.emitter import emit
from sass2mlir.kernel.load import decode_kernel
from tests.support.intents import NOP, index_of, judged, padded, rearranged, replacing
from tests.support.routines import compiled
from tests.support.stale import STALE, stale_edit
from tools.corpus import cubins


def kernel_named(name, *options):
    return compiled("control_flow.cu", *options)[name]


def require(verdict, outcome, reason):
    assert verdict.outcome is outcome and reason in verdict.reason, verdict


def alone(function, **fields):
    return layout.check(Subject(decode_kernel(dataclasses.replace(function, **fields))))


@pytest.mark.parametrize("library", ["nvjpeg", "nvjpeg-cu12"])
def test_vendor_code_is_proved_as_it_stands_and_padded(library):
    functions = [function for path in cubins(library) for function in read_cubin(path).functions]
    for kernel in map(decode_kernel, functions[::2]):
        assert layout.check(Subject(kernel)).outcome is Outcome.PROVED
        assert judged(kernel, padded(kernel, share=0.1)).outcome is Outcome.PROVED


@pytest.mark.parametrize("fault", STALE.values(), ids=STALE)
def test_a_forgotten_fix_up_is_violated(fault):
    kernel, intent = stale_edit(fault)
    assert judged(kernel, intent).outcome is Outcome.PROVED
    broken = fault.fields(kernel, intent, emit(kernel, intent))
    require(judged(kernel, intent, **broken), Outcome.VIOLATED, fault.reason)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("return base", "not from the function's start"),
        ("table base", "not from the function's start"),
        ("jump table", "its jump table does not hold"),
        ("exits", "which is not an EXIT"),
        ("syscalls", "which is not a CALL"),
        ("annotations", "which is not a spill"),
        ("branch targets", "which is not an indirect branch"),
    ],
)
def test_stale_positions_that_show_without_an_original(name, reason):
    kernel, intent = stale_edit(STALE[name])
    function = emit(kernel, intent)
    assert alone(function).outcome is Outcome.PROVED
    require(alone(function, **STALE[name].fields(kernel, intent, function)), Outcome.VIOLATED, reason)


def test_positions_outside_the_text_or_inside_an_instruction():
    function = kernel_named("k_warp").function
    beyond = Attribute(SIZED, Id.INT_WARP_WIDE_INSTR_OFFSETS, len(function.text).to_bytes(4, "little"))
    require(alone(function, attributes=(beyond,)), Outcome.VIOLATED, "where no instruction begins")
    require(alone(function, pointers=(Pointer(".nv.constant3", 8),)), Outcome.VIOLATED, "not instructions")
    require(alone(function, text=function.text[:128]), Outcome.VIOLATED, "where no instruction begins")
    require(alone(function, text=function.text[:-16]), Outcome.VIOLATED, "not padded")


def test_what_may_hide_a_position_is_unknown():
    kernel = kernel_named("k_warp")
    attributes = (*kernel.function.attributes, Attribute(SIZED, 0xEE, bytes(4)))
    require(alone(kernel.function, attributes=attributes), Outcome.UNKNOWN, "attribute 0xee")
    intent = padded(kernel)
    old, new = (
        decode_kernel(dataclasses.replace(function, obstacles=("it is a -G build",)))
        for function in (kernel.function, emit(kernel, intent))
    )
    require(layout.check(Subject(new, Edit(old, intent))), Outcome.UNKNOWN, "-G build")


def test_other_metadata_must_not_change():
    kernel = kernel_named("k_switch")
    intent = padded(kernel)
    right = emit(kernel, intent)
    require(
        judged(kernel, intent, attributes=right.attributes[1:]), Outcome.VIOLATED, "holds no code position"
    )
    require(
        judged(kernel, intent, constants=right.constants + bytes(4)), Outcome.VIOLATED, "outside its jump"
    )
    require(judged(kernel, intent, frames=()), Outcome.VIOLATED, "lost or gained")
    require(judged(kernel, intent, text=right.text[:-16] + right.text[:16]), Outcome.VIOLATED, "padding")


def test_a_stale_pointer_from_data():
    function = kernel_named("k_rec").function
    pointers = tuple(Pointer(".nv.global.init", symbol.offset) for symbol in function.symbols)
    kernel = decode_kernel(dataclasses.replace(function, pointers=pointers))
    assert judged(kernel, padded(kernel)).outcome is Outcome.PROVED
    require(judged(kernel, padded(kernel), pointers=pointers), Outcome.VIOLATED, ".nv.global.init")


def test_a_relocated_field_must_stay_as_it_is():
    kernel = kernel_named("k_rec", "-rdc=true")
    code = bytearray(kernel.function.text)
    code[next(entry.offset for entry in kernel.function.relocations if entry.addend) + 4] = 0x90
    require(judged(kernel, rearranged(kernel), text=bytes(code)), Outcome.VIOLATED, "has been edited")


@pytest.mark.parametrize(
    ("name", "options", "opcode"),
    [
        ("k_rec", (), "CALL"),
        ("k_printf", (), "CALL"),
        ("k_rec", ("-rdc=true",), "CALL"),
        ("k_warp", (), "BSYNC"),
    ],
)
def test_nothing_may_come_between_a_call_and_its_return_site(name, options, opcode):
    kernel = kernel_named(name, *options)
    index = index_of(kernel, opcode)
    require(judged(kernel, replacing(kernel, index, index, NOP)), Outcome.VIOLATED, f"after its {opcode}")


def test_the_intents_targets_are_not_trusted():
    kernel = kernel_named("k_grid")
    intent = rearranged(kernel)
    branch, steps = index_of(kernel, "BRA"), list(intent.steps)
    steps[branch] = steps[branch]._replace(target=steps[index_of(kernel, "BRA", 1)].target)
    redirected = dataclasses.replace(intent, steps=tuple(steps))
    require(judged(kernel, redirected), Outcome.VIOLATED, "no longer names the block")
    by_hand = Subject(decode_kernel(emit(kernel, redirected)), Edit(kernel, redirected, by_hand=True))
    require(layout.check(by_hand), Outcome.VIOLATED, "its block's edges")


def test_the_intents_tables_and_block_starts_are_not_trusted():
    kernel = kernel_named("k_switch")
    intent, branch = rearranged(kernel), index_of(kernel, "BRA")
    swapped = dataclasses.replace(intent, tables={at: table[::-1] for at, table in intent.tables.items()})
    require(judged(kernel, swapped), Outcome.VIOLATED, "no longer names the same blocks")
    late = {old: new + (old == branch + 1) for old, new in intent.block_starts.items()}
    require(judged(kernel, dataclasses.replace(intent, block_starts=late)), Outcome.UNKNOWN, "left its block")


def test_a_return_address_may_not_become_a_constant():
    kernel = kernel_named("k_rec")
    intent = rearranged(kernel)
    move = next(index for index, step in enumerate(intent.steps) if step.target is not None)
    constant = kernel.instructions[move].operation
    require(judged(kernel, replacing(kernel, move, constant)), Outcome.VIOLATED, "treats as a number")
