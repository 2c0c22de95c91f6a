import pytest

from sass2mlir.errors import BadInputError
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.passes.pad import Pad
from sass2mlir.passes.reencode import Reencode
from tests.support.routines import after, compiled, lines, listing, varied_kernels


def run(pass_, kernel):
    routine = lift(kernel)
    result = pass_.run(routine)
    return lower(routine), result


def test_reencode_drops_the_words_and_nothing_else():
    kernel = compiled("control_flow.cu")["k_switch"]
    intent, result = run(Reencode(), kernel)
    assert intent.steps == tuple(step._replace(word=None) for step in lower(lift(kernel)).steps)
    assert result.edits == len(kernel.instructions)


def test_pad_leaves_every_code_position_on_its_instruction():
    for kernel in varied_kernels():
        before, (padded, result) = lower(lift(kernel)), run(Pad(every=2), kernel)
        origin = [step.origin for step in padded.steps]
        added = [step for step in padded.steps if step.origin is None]
        assert len(added) == result.edits > 0
        assert {(step.operation.opcode, step.control, step.word) for step in added} == {("NOP", None, None)}
        kept = [step for step in padded.steps if step.origin is not None]
        assert [step[:4] for step in kept] == [step[:4] for step in before.steps]
        assert [step.target and origin[step.target] for step in kept] == [
            step.target for step in before.steps
        ]
        assert {
            origin[at]: tuple(origin[n] for n in table) for at, table in padded.tables.items()
        } == before.tables
        assert all(origin[step] == source for source, step in padded.block_starts.items())


def test_the_seed_chooses_the_places():
    kernel = compiled("control_flow.cu")["k_switch"]
    first, again, other = (listing(run(Pad(seed=seed), kernel)[0]) for seed in (1, 1, 2))
    assert first == again != other


def test_a_kernel_gets_one_nop_if_it_has_room():
    assert after(Pad(every=1000), "MOV R2, 0x1; EXIT")[0] == lines("MOV R2, 0x1; NOP; EXIT")
    assert after(Pad(), "EXIT; end: BRA `end; NOP; NOP")[1].edits == 0
    assert after(Pad(), "MOV R2, 0x1 {yields=1 reuse=1}; EXIT")[1].edits == 0


def test_a_rate_below_one_is_bad_input():
    with pytest.raises(BadInputError, match="at least 1"):
        Pad(every=0)
