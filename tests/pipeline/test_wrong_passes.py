"""Passes that are wrong on purpose. The contract that should stop each one does, and the input survives."""

import dataclasses
import json
from dataclasses import dataclass

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.emit import emitter
from sass2mlir.ir.passes import Pass, PassResult
from sass2mlir.isa import codec
from sass2mlir.isa.operation import ALWAYS, Kind
from sass2mlir.pipeline.registry import PASSES
from tests.support.tamper import drop_operand, respell
from tools.toolchain import KERNELS, compile_cubin

ANNOTATIONS = 0x55
SOURCE = """extern "C" __global__ void k(float *p, float *q, int n) {
  float x = p[threadIdx.x];
  asm volatile("{.reg .pred g; setp.gt.s32 g, %2, 7; @g ld.global.f32 %0, [%1];}"
               : "+f"(x) : "l"((char *)q + n + threadIdx.x * 4), "r"(threadIdx.x));
  p[threadIdx.x] = x * 3.0f;
}"""


def first(routine, test):
    return next(op for op in routine.ops() if test(op.operation))


def guarded_load(routine):
    return first(routine, lambda operation: operation.opcode == "LDG" and operation.guarded)


def drop_guard(routine):
    load = guarded_load(routine)
    load.replace(codec.rebuild(load.operation, guard=ALWAYS))


def drop_old_value(routine):
    load = guarded_load(routine)
    drop_operand(load, load.operation.effects.writes[0])


def keep_raw_word(routine):
    product = first(routine, lambda operation: operation.opcode == "FMUL")
    *rest, factor = product.operation.operands
    assert factor.kind is Kind.F32
    respell(product, codec.rebuild(product.operation, operands=(*rest, factor._replace(value=0x40800000))))


def delete_high_half(routine):
    load = guarded_load(routine)
    high = load.value_in(load.operation.operands[2].registers[1] + 1)
    drop_operand(load, high.register)
    high.definition.discard()


def lose_monitor(routine):
    product = first(routine, lambda operation: operation.opcode == "FMUL")
    product.replace(product.operation, control=product.control._replace(monitor=0))


def drop_store(routine):
    first(routine, lambda operation: operation.opcode == "STG").discard()


def drop_wait(routine):
    product = first(routine, lambda operation: operation.opcode == "FMUL")
    product.replace(product.operation, control=product.control._replace(wait=0))


def crash(routine):
    raise KeyError("a fault in the pass")


@pytest.fixture
def cubin(tmp_path):
    """Every instruction has its performance-monitor field set."""
    original = read_cubin(compile_cubin(SOURCE))
    (function,) = original.functions
    words = (int.from_bytes(function.text[at : at + 16], "little") for at in range(0, len(function.text), 16))
    marked = b"".join((word | 1 << 102).to_bytes(16, "little") for word in words)
    path = tmp_path / "in.cubin"
    path.write_bytes(original.assemble([dataclasses.replace(function, text=marked)]))
    return path


@pytest.fixture
def refusal(sass2mlir, tmp_path):
    """Rewrites a cubin in place, expects it to stay as it was, and gives the pass's report."""

    def run(cubin, *options):
        before, report = cubin.read_bytes(), tmp_path / "report.json"
        assert sass2mlir("rewrite", cubin, "-o", tmp_path / "strict.cubin", "--strict", *options).status == 3
        assert not (tmp_path / "strict.cubin").exists()
        result = sass2mlir("rewrite", cubin, "-o", cubin, "--report", report, *options)
        (kernel,) = json.loads(report.read_text())["kernels"]
        assert (result.status, kernel["status"], cubin.read_bytes()) == (0, "refused", before)
        assert kernel["passes"][0]["reason"] in result.out
        return kernel["passes"][0]

    return run


def install(monkeypatch, edit):
    @dataclass(frozen=True)
    class Wrong(Pass):
        name = "wrong"

        def run(self, routine):
            edit(routine)
            return PassResult(1)

    monkeypatch.setitem(PASSES, "wrong", Wrong)


def violated(report):
    return [finding["contract"] for finding in report["contracts"] if finding["verdict"] == "violated"]


@pytest.mark.parametrize(
    ("edit", "contract"),
    [
        (drop_guard, "predication"),
        (drop_old_value, "predication"),
        (keep_raw_word, "encoding"),
        (delete_high_half, "predication"),
        (lose_monitor, "encoding"),
        (drop_store, "equivalence"),
        (drop_wait, "completion"),
    ],
)
def test_the_right_contract_stops_a_wrong_pass(monkeypatch, refusal, cubin, edit, contract):
    install(monkeypatch, edit)
    report = refusal(cubin, "--passes", "wrong")
    assert violated(report)[:1] == [contract], report["reason"]
    assert report["offsets"]


def test_layout_stops_stale_annotations(monkeypatch, refusal, tmp_path):
    fix = emitter.fix_attributes

    def all_but_annotations(placement):
        stale = iter([a for a in placement.source.function.attributes if a.id == ANNOTATIONS])
        return tuple(
            next(stale) if attribute.id == ANNOTATIONS else attribute for attribute in fix(placement)
        )

    monkeypatch.setattr(emitter, "fix_attributes", all_but_annotations)
    cubin = tmp_path / "in.cubin"
    cubin.write_bytes(compile_cubin(KERNELS / "control_flow.cu").read_bytes())
    assert violated(refusal(cubin, "--passes", "pad", "--kernel", "k_spill"))[0] == "layout"


def test_a_pass_that_raises_is_refused_by_name(monkeypatch, refusal, cubin):
    install(monkeypatch, crash)
    assert "a fault in the pass" in refusal(cubin, "--passes", "wrong")["reason"]


def test_the_monitor_field_travels_with_its_instruction(sass2mlir, cubin):
    before = read_cubin(cubin).functions[0].text
    assert (
        sass2mlir("rewrite", cubin, "-o", cubin, "--passes", "pad{every=2},reencode", "--strict").status == 0
    )
    lines = sass2mlir("disasm", cubin, "--controls").out.splitlines()[1:-1]
    assert sum("monitor=1" in line for line in lines) == len(before) // 16 < len(lines)
    assert all("NOP" in line for line in lines if "monitor=1" not in line)


def test_a_later_refusal_keeps_what_earlier_passes_proved(monkeypatch, sass2mlir, cubin, tmp_path):
    install(monkeypatch, drop_guard)
    sass2mlir("rewrite", cubin, "-o", tmp_path / "padded.cubin", "--passes", "pad")
    result = sass2mlir("rewrite", cubin, "-o", tmp_path / "both.cubin", "--passes", "pad,wrong")
    assert "wrong was refused" in result.out
    assert (
        (tmp_path / "both.cubin").read_bytes()
        == (tmp_path / "padded.cubin").read_bytes()
        != cubin.read_bytes()
    )
