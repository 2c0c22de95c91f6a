"""Exports in Nsight Compute's format, written here from nvdisasm's text."""

import csv
import functools
import io
import re

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.kernel.load import words_of
from tools.oracle import disassemble
from tools.toolchain import KERNELS, compile_cubin

BASE = 0x7FD4A325D200
COLUMNS = (
    "Address|Source|Warp Stall Sampling (All Samples)|# Samples|Instructions Executed|"
    "Thread Instructions Executed|Predicated-On Thread Instructions Executed|Avg. Threads Executed|"
    "Address Space|L1 Wavefronts Shared|L1 Wavefronts Shared Ideal|stall_long_sb|stall_wait|"
    "stall_long_sb (Not Issued)"
)


@functools.cache
def texts_of(cubin, symbol):
    (function,) = (each for each in read_cubin(cubin).functions if each.name == symbol)
    return [each.text.rstrip(" ;").replace(".reuse", "") for each in disassemble(words_of(function))]


def table(cubin, symbol, name=None, warps=2000, separator="", units=False):
    """Each MUFU has 1,200 samples, and each LDS conflicts three ways."""
    rows = [["Kernel Name", name or symbol], COLUMNS.split("|")]
    rows += [["", "", "", "", "inst", "inst", "inst", "thread", *[""] * 6]] * units
    for index, text in enumerate(texts_of(cubin, symbol)):
        if re.search(r"\b(BRA|BSSY)\b", text):
            text = re.sub(r"0x\w+$", lambda target: f"`(.L_x_0) {BASE + int(target[0], 16):#x}", text)
        samples, shared = 1200 * ("MUFU" in text), warps * ("LDS" in text)
        counts = [samples, samples, warps, 32 * warps, 31 * warps]
        rest = [3 * shared, shared, samples // 4 * 3, samples // 4, samples // 2]
        counts, rest = ([f"{n:,}".replace(",", separator) for n in part] for part in (counts, rest))
        rows.append([hex(BASE + 16 * index), f"      {text}", *counts, "31.50", "-", *rest])
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return out.getvalue()


@pytest.fixture
def export(tmp_path):
    def write(text, encoding="utf-8", newline="\n"):
        (tmp_path / "source.csv").write_text(text, encoding, newline=newline)
        return tmp_path / "source.csv"

    return write


@pytest.mark.parametrize(
    ("encoding", "newline", "separator", "units"),
    [
        ("utf-8", "\n", "", False),
        ("utf-8-sig", "\r\n", ",", True),
        ("utf-16", "\r\n", ".", False),
        ("utf-8", "\n", "\u202f", False),
    ],
)
def test_an_export_gives_counts_and_stalls(profiled, cubin, export, encoding, newline, separator, units):
    loops, words = (table(cubin, name, separator=separator, units=units) for name in ("loops", "words"))
    text = f"{loops}==PROF== Disconnected from process 7\nthe program's own, \"output\n\n{words}"
    loops, words = profiled(cubin, "--ncu", export(text, encoding, newline))
    assert (loops["name"], loops["basis"], loops["measured_launches"]) == ("loops", "measured", 1)
    assert loops["totals"]["measured"]["samples"] == 2400
    assert loops["totals"]["measured"]["stalls"] == {"long_sb": 1800, "wait": 600}
    assert [each["text"][:4] for each in loops["instructions"] if each["measured"]["samples"]] == ["MUFU"] * 2
    assert loops["totals"]["pipes"]["xu"] == 2 * 2000 * 8
    assert words["totals"]["counts"]["wavefronts"] == {"requests": 18000, "actual": 54000, "ideal": 18000}


def test_launches_pair_up_in_order_or_are_averaged(profiled, cubin, export, launch_file):
    file = export(table(cubin, "words", warps=10) + table(cubin, "words", warps=30))
    out = {"name": "out", "buffer": "u32", "count": 32, "fill": "zero"}
    launch = {"kernel": "words", "grid": [1, 1, 1], "block": [32, 1, 1], "args": [out]}

    def measured(*options):
        found = profiled(cubin, "--ncu", file, *options)
        return [(k["measured_launches"], k["instructions"][0]["measured"]["counts"]["warps"]) for k in found]

    assert measured("--launch", launch_file(launch, launch)) == [(1, 10), (1, 30)]
    assert measured("--launch", launch_file(launch)) == measured() == [(2, 20)]


def test_text_shows_measurements_beside_ours(sass2mlir, cubin, export):
    options = (
        "--launch",
        KERNELS / "profiled.json",
        "--kernel",
        "loops",
        "--ncu",
        export(table(cubin, "loops")),
    )
    text = sass2mlir("profile", cubin, *options).out
    assert "2,400 samples: long_sb 75%, wait 25%" in text
    assert "ours differ at" in text
    assert re.search(r"52,800 +2,000 +50% +long_sb 75%, wait 25% +MUFU.SIN", text)


def test_a_tensor_copy_may_have_its_descriptor_first(sass2mlir, export):
    cubin = compile_cubin(
        """extern "C" __global__ void k(const void *map, unsigned to, unsigned barrier, long long policy) {
          asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
                       ".L2::cache_hint [%0], [%1, {0}], [%2], %3;"
                       ::"r"(to), "l"(map), "r"(barrier), "l"(policy));
        }"""
    )
    text, count = re.subn(r"(UTMALDG\S*) (.*), (desc\[UR\d+\])", r"\1 \3, \2", table(cubin, "k"))
    assert count and sass2mlir("profile", cubin, "--ncu", export(text)).status == 0
    assert sass2mlir("profile", cubin, "--ncu", export(text.replace("desc[UR", "desc[UR1"))).status == 2


def test_instances_of_a_template_are_told_apart(profiled, export):
    cubin = compile_cubin(
        """namespace n { template <int N> __global__ void k(float *p) { *p *= N; } }
        template __global__ void n::k<3>(float *); template __global__ void n::k<5>(float *);"""
    )
    three, five = "_ZN1n1kILi3EEEvPf", "_ZN1n1kILi5EEEvPf"
    for name in ("void n::k<(int)5>(float *)", "void k<5>(float *)", "k", five):
        file = export(table(cubin, five, name))
        assert [each["name"] for each in profiled(cubin, "--ncu", file)] == [five]
    both = export(table(cubin, five, "void n::k<5>(float *)") + table(cubin, three, "void n::k<3>(float *)"))
    assert [each["name"] for each in profiled(cubin, "--ncu", both, "--kernel", "n::k<3>")] == [three]


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (
            lambda text: text.replace("MUFU.SIN", "MUFU.EX2"),
            "other code than this loops: at 0x0150 it has `MUFU.EX2",
        ),
        (lambda text: text.replace("R7, 1.5", "R7, 2.5"), "other code"),
        (lambda text: text.replace(f") {BASE + 0x110:#x}", f") {BASE + 0x120:#x}"), "other code"),
        (lambda text: "".join(text.splitlines(keepends=True)[:20]), "it lacks"),
        (lambda text: text[: text.index("MUFU")], "line 22: it has 2 of the 14 columns"),
        (lambda text: text.replace('"loops"', '"other(int)"'), "none of these kernels, only other(int)"),
        (lambda text: text.replace('"2000"', '"2.5"'), "'2.5' under 'Instructions Executed' is not a count"),
        (lambda text: text.replace("Samples", "S").replace("Executed", "E"), "neither samples nor counts"),
        (lambda text: "", "has no table of instructions"),
        (lambda text: '"ID","Kernel Name","Metric Name"\n"0","loops","Duration"\n', "--page source"),
        (lambda text: "NVR\0\0\0", "this is not CSV"),
    ],
)
def test_a_wrong_export_is_refused_in_one_line(sass2mlir, cubin, export, damage, complaint):
    status, out, err = sass2mlir("profile", cubin, "--ncu", export(damage(table(cubin, "loops"))))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert complaint in err


def test_one_stale_kernel_refuses_the_export(sass2mlir, cubin, export):
    file = export(table(cubin, "words") + table(cubin, "strides", "loops"))
    assert sass2mlir("profile", cubin, "--ncu", file).status == 2
    assert sass2mlir("profile", cubin, "--ncu", file, "--kernel", "words").status == 0
