import numpy as np
import pytest

import sass2mlir as api
from sass2mlir import BadInputError, kernel_pass
from sass2mlir.launch.writing import write_launches
from sass2mlir.pipeline import editing
from sass2mlir.testing import assemble, check_pass, compile_cuda
from tools.toolchain import KERNELS, compile_cubin
from tools.traffic.launches import chain

TINY = KERNELS / "workloads_tiny.json"


def test_a_binary_is_edited_run_and_saved(unfused, tmp_path):
    source = api.load(unfused, kernel="horner_f32")
    edited = source.edit("fma", numerics="contract")
    assert [bool(each.kernels[0].match("FFMA")) for each in (source, edited)] == [False, True]
    before, after = source.run(TINY), edited.run(TINY)
    assert all(np.allclose(before[name], after[name], atol=1e-4, equal_nan=True) for name in before)
    edited.save(tmp_path / "out")
    expected = api.rewrite(unfused, passes="fma", numerics="contract", kernel="horner_f32").image
    assert (tmp_path / "out").read_bytes() == expected


def test_a_sidecar_stays_with_its_binary_and_never_outlives_it(tmp_path):
    write_launches(launches := tmp_path / "launches.json", chain("scaled:xy clamped:yz"))
    source = api.load(compile_cubin(KERNELS / "chains.cu").read_bytes())
    source.edit("fuse{dead=y}", launch=launches).save(tmp_path / "out")
    found, expected = api.load(tmp_path / "out").run(launches), source.run(launches)
    assert found["z"].tobytes() == expected["z"].tobytes() and found["y"].tobytes() != expected["y"].tobytes()
    source.save(tmp_path / "out")
    assert not (tmp_path / "out.launch.json").exists()


def test_bad_input_names_its_cause(unfused, tmp_path):
    for attempt, complaint in [
        (lambda: api.load(b"not a cubin"), "the input"),
        (lambda: api.load(tmp_path / "absent"), "absent"),
        (lambda: api.load(unfused, kernel="nobody"), "nobody"),
        (lambda: api.load(unfused).edit(print), "is no pass"),
        (lambda: assemble("FADD R1, R2, R3"), "stack pointer"),
        (lambda: assemble("FADD R0, R2"), "FADD R0, R2: "),
        (lambda: assemble("@P0 BRA nowhere"), "no label 'nowhere'"),
        (lambda: compile_cuda("__global__ void k() { oops; }"), '"oops" is undefined'),
    ]:
        with pytest.raises(BadInputError, match=complaint):
            attempt()


@kernel_pass
def off_by_one(kernel):
    for each, (result, x, step) in kernel.match("IADD3|VIADD {reg}, {reg}, {int}, RZ"):
        each.replace(f"IADD3 {result}, {x}, {step + 1}, RZ")


def test_check_pass_fails_on_a_refusal_on_a_mismatch_and_on_another_result(monkeypatch):
    snippet = assemble(
        "again: IADD3 R0, R0, 4, RZ; MOV R2, UR7; @P0 BRA over; LOP3.LUT R0, R0, R2, RZ, 0x3c, !PT; over:"
    )
    check_pass("none", snippet, "CHECK-NOT: LDG\nCHECK: IADD3 R0, R0, 0x4\nCHECK-NOT: STG")
    with pytest.raises(AssertionError, match="refused by off-by-one: equivalence"):
        check_pass(off_by_one, snippet, "CHECK: IADD3")
    with pytest.raises(AssertionError, match=r"(?s)FFMA.*the listing:\nIADD3"):
        check_pass("none", snippet, "CHECK: FFMA")
    with pytest.raises(AssertionError):
        check_pass("none", snippet, "there is no directive here")
    monkeypatch.setattr(editing, "refusal_by", lambda findings: None)
    with pytest.raises(AssertionError, match="on the emulator: 'arg1' differs"):
        check_pass(off_by_one, snippet, "CHECK: IADD3 R0, R0, 0x5")


def test_check_pass_does_not_pass_a_kernel_that_it_could_not_run():
    source = compile_cuda("struct A { int *p, n; }; __global__ void k(A a) { a.p[0] = a.n; }")
    with pytest.raises(AssertionError, match="not compared, so give launch="):
        check_pass("none", source, "CHECK: STG")
