"""Each command as a user or a script meets it."""

import dataclasses
import json
import re
import subprocess
import sys

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa import codec, text
from sass2mlir.isa.operation import register
from sass2mlir.isa.registers import File
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.pipeline.registry import every_pass
from tools import demo
from tools.toolchain import KERNELS, NVDISASM, compile_cubin, output_of

SMALL = """extern "C" __global__ void k(float *p, float a) {
  float x = p[threadIdx.x], y = p[threadIdx.x + 32];
  p[threadIdx.x] = (x * y + 3.0f) * (x * a + y) + x * x;
}"""


@pytest.fixture
def small():
    return compile_cubin(SMALL, "-fmad=false")


def patched(cubin, path, test, change):
    """A copy in which the first instruction that passes the test has a changed word."""
    original = read_cubin(cubin)
    (function,) = original.functions
    index, found = next(
        (i, each) for i, each in enumerate(decode_kernel(function).instructions) if test(each)
    )
    code = (
        function.text[: 16 * index] + change(found).to_bytes(16, "little") + function.text[16 * index + 16 :]
    )
    path.write_bytes(original.assemble([dataclasses.replace(function, text=code)]))
    return 16 * index


def verdicts(result):
    (kernel,) = json.loads(result.out)["kernels"]
    return {finding["contract"]: finding for finding in kernel["contracts"]}


def test_disasm_lists_text_and_physical_registers(sass2mlir, small):
    (kernel,) = json.loads(sass2mlir("disasm", small, "--json").out)["kernels"]
    load = next(entry for entry in kernel["instructions"] if entry["text"].startswith("LDG"))
    written, base, address = map(int, re.findall(r"R(\d+)", load["text"]))
    assert load["known"]
    assert load["reads"] == [f"UR{base}", f"UR{base + 1}", f"R{address}", f"R{address + 1}"]
    assert load["writes"] == [f"R{written}"]
    assert f"/*{load['offset']:04x}*/  {load['text']} ;" in sass2mlir("disasm", small).out


def test_check_proves_compiler_output_and_says_what_it_did_not_run(sass2mlir, small):
    result = sass2mlir("check", small, "--json", "--block", "32")
    assert result.status == 0
    assert list(verdicts(result))[:5] == ["predication", "encoding", "layout", "registers", "completion"]
    assert list(verdicts(result))[5:] == ["barriers", "races", "footprint", "alias"]
    assert json.loads(result.out)["not_run"][0]["contract"] == "equivalence"


def with_control(**fields):
    return lambda found: codec.encode(found.operation, found.control._replace(**fields))


def into_r200(found):
    operands = (register(File.R(200)), *found.operation.operands[1:])
    return codec.encode(codec.rebuild(found.operation, operands=operands), found.control)


def is_last_sum(found):
    return found.operation.opcode == "FADD" and found.control.stall == 5


@pytest.mark.parametrize(
    ("contract", "test", "change"),
    [
        ("completion", is_last_sum, with_control(stall=4)),
        (
            "completion",
            lambda found: found.operation.opcode == "FMUL" and found.control.wait,
            with_control(wait=0),
        ),
        ("encoding", is_last_sum, with_control(stall=13, yields=False)),
        ("registers", is_last_sum, into_r200),
    ],
    ids=["short stall", "dropped wait", "illegal stall code", "register beyond the count"],
)
def test_check_catches_a_seeded_fault(sass2mlir, small, tmp_path, contract, test, change):
    offset = patched(small, tmp_path / "bad.cubin", test, change)
    result = sass2mlir("check", tmp_path / "bad.cubin", "--json")
    assert (result.status, verdicts(result)[contract]["verdict"]) == (1, "violated")
    assert offset in verdicts(result)[contract]["offsets"]
    assert f"/*{offset:04x}*/" in sass2mlir("check", tmp_path / "bad.cubin").out


def test_check_catches_a_stale_reuse_flag(sass2mlir, tmp_path):
    source = (
        'extern "C" __global__ void k(float *p, float a) { float x = *p; *p = ((x * a + 1) * a + 2) * a; }'
    )

    def overwrites_its_source(found):
        result, source = (
            operand.registers for operand in (*found.operation.operands, register(0), register(1))[:2]
        )
        return found.operation.opcode == "FFMA" and result == source

    patched(
        compile_cubin(source),
        tmp_path / "bad.cubin",
        overwrites_its_source,
        with_control(reuse=1, yields=False),
    )
    finding = verdicts(sass2mlir("check", tmp_path / "bad.cubin", "--json"))["completion"]
    assert finding["verdict"] == "violated"
    assert "reuse" in finding["reason"]


def test_an_opaque_word_is_carried_but_never_proved(sass2mlir, small, tmp_path):
    odd, output = tmp_path / "odd.cubin", tmp_path / "out.cubin"
    offset = patched(small, odd, is_last_sum, lambda found: found.word | 0xFFF)
    (kernel,) = json.loads(sass2mlir("disasm", odd, "--json").out)["kernels"]
    assert [entry["offset"] for entry in kernel["instructions"] if not entry["known"]] == [offset]
    assert sass2mlir("check", odd).status == 3
    assert sass2mlir("rewrite", odd, "-o", output, "--passes", "none,reencode", "--strict").status == 0
    assert output.read_bytes() == odd.read_bytes()
    assert sass2mlir("rewrite", odd, "-o", output, "--passes", "pad", "--strict").status == 3


def test_rewrite_keeps_the_bits_by_default_and_says_what_a_policy_would_unlock(sass2mlir, small, tmp_path):
    output = tmp_path / "out.cubin"
    assert "--numerics contract would let fma make 3 edits" in sass2mlir("rewrite", small, "-o", output).out
    assert output.read_bytes() == small.read_bytes()
    assert "--numerics contract" in sass2mlir("rewrite", small, "-o", output, "--passes", "fma").out
    assert output.read_bytes() == small.read_bytes()
    assert "trusted" in sass2mlir("rewrite", small, "-o", output, "--numerics", "contract").out
    assert output_of(NVDISASM, "-c", output).count("FFMA") == 3


def test_rewrite_touches_only_the_chosen_kernels(sass2mlir, unfused, tmp_path):
    launch = KERNELS / "workloads.json"
    sass2mlir(
        "rewrite",
        unfused,
        "-o",
        tmp_path / "out",
        "--passes",
        "pad",
        "--kernel",
        "horner*",
        "--launch",
        launch,
    )
    pairs = zip(read_cubin(unfused).functions, read_cubin(tmp_path / "out").functions, strict=True)
    assert {old.name for old, new in pairs if old.text != new.text} == {"horner_f32", "horner_f64"}


def test_the_same_input_gives_the_same_bytes_in_any_process(unfused, tmp_path):
    for seed, jobs in (("1", "1"), ("2", "2")):
        options = [
            "--passes",
            "fma,pad{seed=3 every=5},dce",
            "--numerics",
            "contract",
            "--jobs",
            jobs,
            "--strict",
        ]
        command = [
            sys.executable,
            "-m",
            "sass2mlir",
            "rewrite",
            unfused,
            "-o",
            seed,
            "--report",
            f"{seed}.json",
        ]
        subprocess.run([*command, *options], cwd=tmp_path, env={"PYTHONHASHSEED": seed}, check=True)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes() != unfused.read_bytes()
    assert (tmp_path / "1.json").read_text() == (tmp_path / "2.json").read_text()


def test_lift_and_emit_take_a_hand_edit_unless_it_breaks_a_rule(sass2mlir, small, tmp_path):
    mlir, output = tmp_path / "k.mlir", tmp_path / "out.cubin"
    assert sass2mlir("lift", small, "-o", mlir).status == 0
    lifted = mlir.read_text()

    def emit(edited):
        mlir.write_text(edited)
        return sass2mlir("emit", mlir, "--base", small, "-o", output).status

    assert (emit(lifted), output.read_bytes()) == (0, small.read_bytes())
    assert emit(lifted.replace(', 3.0"', ', 2.5"')) == 0
    assert ", 2.5 ;" in output_of(NVDISASM, "-c", output)
    edited = output.read_bytes()
    assert (emit(re.sub(r" wait=[\d,]+", "", lifted)), output.read_bytes()) == (1, edited)


def test_a_cubin_without_kernels_passes_through(sass2mlir, tmp_path):
    cubin = compile_cubin("__device__ int table[4] = {1, 2, 3, 4};")
    assert json.loads(sass2mlir("disasm", cubin, "--json").out)["kernels"] == []
    assert sass2mlir("check", cubin).status == 0
    assert sass2mlir("lift", cubin, "-o", tmp_path / "mlir").status == 0
    assert sass2mlir("emit", tmp_path / "mlir", "--base", cubin, "-o", tmp_path / "emitted").status == 0
    assert sass2mlir("rewrite", cubin, "-o", tmp_path / "out", "--passes", "pad").status == 0
    assert (tmp_path / "out").read_bytes() == (tmp_path / "emitted").read_bytes() == cubin.read_bytes()


def test_passes_lists_each_pass_with_its_options(sass2mlir):
    listing = sass2mlir("passes").out
    assert re.findall(r"^([\w-]+) ", listing, re.MULTILINE) == list(every_pass())
    assert "every=16" in listing


@pytest.mark.parametrize("command", ["disasm", "check"])
def test_the_quick_commands_import_nothing_heavy(small, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "sass2mlir", command, small]
    imported = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "sass2mlir.isa" in imported
    assert not re.search(r"\| +(numpy|z3|torch_mlir|rich)$", imported, re.MULTILINE)


def test_the_demo_shows_the_change_and_the_proof(capsys):
    demo.main()
    shown = capsys.readouterr().out
    assert text.parse(re.search(r"^\+(FFMA.*)", shown, re.MULTILINE)[1]).opcode == "FFMA"
    assert (
        "proved for every rewrite: predication, encoding, layout, registers, completion, equivalence" in shown
    )
