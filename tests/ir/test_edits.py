import pytest

from sass2mlir.binary.attributes import Id
from sass2mlir.errors import RefusalError
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.ir.ops import Value
from sass2mlir.isa.control import Control
from sass2mlir.isa.registers import File
from sass2mlir.isa.text import parse
from tests.support.assemble import assemble
from tests.support.routines import listing

STRAIGHT = "MOV R2, 0x1; MOV R3, 0x2; FADD R4, R2, R2 {stall=4}; STS [R2], R4; EXIT"
DIAMOND = (
    "MOV R2, 0x1; MOV R3, 0x2; MOV R5, 0x3; @P0 BRA `end; MOV R3, 0x4; MOV R5, 0x5; end: STS [RZ], R5; EXIT"
)


def opened(source, **fields):
    routine = lift(assemble(source, **fields))
    return routine, list(routine.ops())


def lowered(routine):
    assert routine.handle.verify()
    return lower(routine)


def test_views_show_definitions_and_users():
    _, (two, three, add, store, _) = opened(STRAIGHT)
    assert add.operands == two.results * 2 == [Value(two, File.R(2))] * 2
    assert sorted(user.offset for user in two.results[0].users) == [0x20, 0x20, 0x30]
    assert (three.results[0].users, add.results[0].users, add.control.stall) == ([], [store], 4)


def test_a_value_on_an_edge_is_used_by_its_block():
    _, ops = opened(DIAMOND)
    assert ops[5].results[0].users == [ops[5].block]
    assert ops[6].operands == ops[6].block.arguments


def test_replace_keeps_the_origin_and_the_users_and_finds_new_operands():
    routine, (_, _, add, store, _) = opened(STRAIGHT)
    add.replace(parse("FMUL R4, R2, R3"))
    two, three, new, stored, _ = lowered(routine).steps
    assert (new.word, new.control, new.origin, new.inputs) == (None, None, 2, two.results + three.results)
    assert stored.inputs[1:] == new.results
    assert store.operands[1].definition is add and add.operation.opcode == "FMUL"


def test_an_inserted_result_can_be_read():
    routine, (_, _, add, _, _) = opened(STRAIGHT)
    copy = add.insert_before(parse("MOV R9, R3"))
    copy.replace(copy.operation, control=Control(stall=5))
    add.replace(parse("FADD R4, R9, R2"), reading=copy.results)
    _, three, new, user, _, _ = lowered(routine).steps
    assert (new.origin, new.control.stall, new.inputs, user.inputs[0]) == (
        None,
        5,
        three.results,
        *new.results,
    )


def test_operands_are_found_across_blocks_unless_paths_disagree():
    _, ops = opened(DIAMOND)
    assert ops[6].value_in(File.R(2)) == ops[0].results[0]
    for name in (3, 9):
        with pytest.raises(RefusalError, match=f"R{name} does not hold one known value"):
            ops[6].insert_before(parse(f"MOV R8, R{name}"))


def test_move_and_erase():
    routine, (two, three, add, _, _) = opened(STRAIGHT)
    three.move_before(two)
    assert listing(lowered(routine))[:2] == ["MOV R3, 0x2", "MOV R2, 0x1"]
    three.erase()
    assert [step.origin for step in lowered(routine).steps] == [0, 2, 3, 4]
    with pytest.raises(RefusalError, match="had erased"):
        add.move_before(three)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda routine, ops: ops[0].erase(), "still used"),
        (lambda routine, ops: routine.erase(ops[:3]), "still used"),
        (lambda routine, ops: ops[2].replace(parse("FADD R5, R2, R2")), "still used"),
        (lambda routine, ops: ops[2].replace(parse("MOV R4, 0x2"), absorbing=ops[0]), "still used"),
        (lambda routine, ops: ops[2].replace(parse("MOV R4, 0x2"), absorbing=ops[2]), "absorbed"),
        (lambda routine, ops: ops[2].replace(parse("MOV R4, R3"), absorbing=ops[1]), "cannot read a result"),
        (lambda routine, ops: ops[2].insert_before(parse("EXIT")), "jumps"),
        (lambda routine, ops: ops[4].erase(), "pinned"),
        (lambda routine, ops: ops[4].replace(parse("NOP")), "pinned"),
        (lambda routine, ops: ops[4].move_before(ops[0]), "cannot move"),
    ],
)
def test_a_refused_edit_changes_nothing(edit, message):
    routine, ops = opened(STRAIGHT)
    before = lowered(routine)
    with pytest.raises(RefusalError, match=message):
        edit(routine, ops)
    assert lowered(routine) == before


def test_what_metadata_or_the_machine_depends_on_cannot_be_erased():
    source = "MOV R1, 0x0; MOV R2, 0x0 {monitor=1}; sync: NOP; NOP; EXIT"
    _, (stack, monitored, marked, plain, _) = opened(source, marks={Id.COOP_GROUP_INSTR_OFFSETS: ["sync"]})
    assert (stack.observed, monitored.observed, marked.pinned, plain.pinned) == (True, True, True, False)
    for op in (stack, monitored, marked):
        with pytest.raises(RefusalError):
            op.erase()
    plain.erase()


def test_dead_block_arguments_are_dropped():
    routine, ops = opened(DIAMOND)
    ops[6].replace(parse("STS [RZ], R2"))
    with pytest.raises(RefusalError, match="still used"):
        ops[5].erase()
    routine.erase()
    assert ops[6].block.arguments == [] and ops[3].operation.opcode == "BRA"
    ops[5].erase()
    assert lowered(routine).steps[ops[3].offset // 16].target == 5
