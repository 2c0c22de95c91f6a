"""A replacement is judged without trust in its pass: each wrong certificate, binding or kernel is caught."""

import functools
from dataclasses import replace

import pytest

import sass2mlir as api
from sass2mlir.binary.attributes import parameters
from sass2mlir.binary.cubin import Cubin
from sass2mlir.contracts.equivalence.replacement import cases_of, trial
from sass2mlir.contracts.registry import judge
from sass2mlir.contracts.verdict import Outcome, Replacement, Subject
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.numerics import ANY_ROUNDING, Grant
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Aligned, Disjoint, Holds, Source
from sass2mlir.passes.retile import Retile
from sass2mlir.tiles.generation import attention as generation
from sass2mlir.tiles.generation.attention import Scheduler, Tiling, bind, generate
from sass2mlir.tiles.recovery import recover
from tests.support.attention import attention_cubin, attention_kernel, attention_launch
from tests.support.retiling import GRANTS, launch_file
from tests.support.tile_programs import attention, constant, times

LAUNCH = attention_launch(batch=1, heads=1, queries=32)
TILING = Tiling(64, 32, Scheduler.DYNAMIC)
PROGRAM = attention(causal=True, batch=1, cap=30)


@functools.cache
def honest():
    step, kernel = Retile(64, 32), attention_kernel()
    source = Source(kernel.name, parameters(kernel.function))
    new, program = (
        step.propose(source, step.explain(kernel, LAUNCH)).substitute,
        recover(kernel, LAUNCH).program,
    )
    return Replacement(kernel, LAUNCH, Cubin.parse(new.image), new.binding, ANY_ROUNDING, program, new.tiling)


def fault_of(**changes):
    replacement = replace(honest(), **changes)
    subject = Subject(decode_kernel(replacement.output.functions[0]), replacement=replacement)
    (verdict,) = judge(subject, ["equivalence"]).values()
    return verdict.reason if verdict.outcome is Outcome.VIOLATED else verdict.outcome


def test_each_flaw_in_a_certificate_is_found():
    program, binding = honest().program, honest().binding
    (launch,) = binding.launches
    assert fault_of() is Outcome.PROVED
    assert "lacks ftz" in fault_of(numerics=ANY_ROUNDING - {Grant.FTZ})
    assert "differ in `diagonal`" in fault_of(program=replace(program, diagonal=0))
    assert "differ in `outputs`" in fault_of(program=replace(program, outputs=program.outputs[:1]))
    for kind in (Holds, Aligned, Disjoint):
        wider = tuple(each for each in binding.domain if not isinstance(each, kind))
        assert "not established" in fault_of(binding=replace(binding, domain=wider))
    doubled = replace(binding, launches=(replace(launch, grid=(2, 1, 1)),))
    assert "launches something else" in fault_of(binding=doubled)


def tried(program, built):
    cubin = Cubin.parse(generate(built, TILING).image)
    return trial.Trial(cubin, next(cases_of(program, TILING)))(decode_kernel(cubin.functions[0]))


def with_scaled_output(index, factor):
    outputs = list(PROGRAM.outputs)
    outputs[index] = replace(outputs[index], function=times(outputs[index].function, constant(factor)))
    return replace(PROGRAM, outputs=tuple(outputs))


@pytest.mark.parametrize("program", [PROGRAM, attention(element=Element.BF16, batch=1)], ids=["f16", "bf16"])
def test_a_faithful_kernel_passes_its_trial(program):
    assert tried(program, program).outcome is Outcome.PROVED


@pytest.mark.parametrize(
    "built",
    [
        replace(PROGRAM, rate=PROGRAM.rate * 1.002),
        replace(PROGRAM, diagonal=None),
        replace(PROGRAM, score=attention(cap=25).score),
        with_scaled_output(1, 1.002),
    ],
    ids=["rate", "no mask", "another cap", "log-sum-exp"],
)
def test_the_kernel_of_a_nearby_program_fails_the_trial(built):
    assert tried(PROGRAM, built).outcome is Outcome.VIOLATED


@pytest.mark.parametrize(
    "flawed",
    [
        lambda program, *rest: bind(replace(program, diagonal=program.diagonal + 1), *rest),
        lambda program, *rest: bind(replace(program, diagonal=program.diagonal - 1), *rest),
        lambda program, *rest: bind(replace(program, q=replace(program.q, rows=program.queries - 1)), *rest),
        lambda *all: (replace(bind(*all)[0], resets=()), bind(*all)[1]),
    ],
    ids=["one key more", "one key less", "one row less", "no reset"],
)
def test_a_launch_that_is_slightly_off_fails_the_trial(flawed, monkeypatch):
    monkeypatch.setattr(generation, "bind", flawed)
    assert tried(PROGRAM, PROGRAM).outcome is Outcome.VIOLATED


def test_a_wrong_kernel_leaves_the_file_again(tmp_path, monkeypatch):
    """The generator builds another rate under the right name, so only the bytes can tell."""

    def miscompiled(program, tiling):
        right, wrong = generate(program, tiling), generate(replace(program, rate=program.rate / 2), tiling)
        return replace(right, image=wrong.image.replace(wrong.name.encode(), right.name.encode()))

    monkeypatch.setattr(generation, "generate", miscompiled)
    source, launches = attention_cubin(), launch_file(tmp_path, LAUNCH)
    result = api.rewrite(source, passes="retile{rows=64 keys=32}", numerics=GRANTS, launch=launches)
    assert "in the new kernel, equivalence is violated" in result.kernels[0].refusals[0]
    assert (result.image, result.sidecar) == (source.read_bytes(), None)
