"""Members and their resources, beside cuobjdump and ptxas."""

import json
import re
import subprocess

import pytest

from sass2mlir.binary.containers.container import open_container
from tests.containers.built import COMPRESSIONS, FORMATS, app, extracted
from tests.support.hosts import needs_host_compiler
from tools.toolchain import CUOBJDUMP, NVCC, compile_host, output_of

pytestmark = needs_host_compiler

KINDS = [
    *((format, "none") for format in FORMATS),
    *(("fatbin", each) for each in COMPRESSIONS if each != "none"),
]
SPILLING = """
template <class T> __global__ void __maxnreg__(32) hoard(volatile T* x) {
  T held[40];
  for (int i = 0; i < 40; i++) held[i] = x[i];
  __syncthreads();
  for (int i = 0; i < 40; i++) x[i] = held[i];
}
template __global__ void hoard(volatile float*);
template __global__ void hoard(volatile double*);
__global__ void indexed(float* x) { volatile float own[99]; own[threadIdx.x] = 1; *x = own[2]; }
"""


def listed(sass2mlir, *arguments):
    result = sass2mlir("list", *arguments, "--json")
    assert result.status == 0, result
    return json.loads(result.out)["kernels"]


@pytest.mark.parametrize(("format", "compression"), KINDS)
def test_the_cubins_are_cuobjdumps(format, compression):
    container = open_container(path := app(format, compression))
    cubins = [member for member in container.members if member.kind == "cubin"]
    assert container.format == format
    assert [member.read().rstrip(b"\0") for member in cubins] == [
        each.rstrip(b"\0") for each in extracted(path)
    ]
    assert {member.compression for member in cubins} == {compression}
    assert {(member.kind, member.architecture) for member in container.members} == {
        ("cubin", "sm_80"),
        ("cubin", "sm_90a"),
        ("ptx", "sm_90a"),
    }


def test_device_code_is_found_in_any_section(tmp_path):
    fatbin, cubin = app("fatbin", "zstd"), tmp_path / "bare.cubin"
    cubin.write_bytes(open_container(fatbin).hopper_cubins[0].read())
    decoy = r'.ascii "\x50\xed\x55\xba\x01\x00\x10\x00 no fatbin, and \x7f" "ELF no cubin"'
    parts = (".section .rodata", decoy, f'.incbin "{fatbin}"', '.section .other, "a"', f'.incbin "{cubin}"')
    (tmp_path / "data.s").write_text("\n".join([*parts, ""]))
    output_of("g++", "-shared", "-Wl,-z,noexecstack", "data.s", "-o", "data.so", cwd=tmp_path)
    members = open_container(tmp_path / "data.so").hopper_cubins
    assert [(each.section, each.read()) for each in members] == [
        (".rodata", cubin.read_bytes()),
        (".other", cubin.read_bytes()),
    ]


def test_list_has_cuobjdumps_resources_and_demangled_names(sass2mlir):
    path = app("executable")
    usage = re.findall(
        r"Function (\w+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)", output_of(CUOBJDUMP, "-res-usage", path)
    )
    kernels = listed(sass2mlir, path)
    assert sorted((k["name"], k["registers"], k["stack"], k["shared"]) for k in kernels) == sorted(
        (name, *map(int, figures)) for name, *figures in usage
    )
    assert len(kernels) == 6
    (row,) = listed(sass2mlir, path, "--arch", "sm_90*", "--kernel", "blur::row<9>")
    assert (row["demangled"], row["architecture"]) == ("void blur::row<9>(float const*, float*)", "sm_90a")


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90a", "sm_120"])
def test_spills_are_those_that_ptxas_reports(sass2mlir, tmp_path, architecture):
    (tmp_path / "spilling.cu").write_text(SPILLING)
    command = [NVCC, "-cubin", f"-arch={architecture}", "-Xptxas=-v", "spilling.cu"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    reported = re.findall(r"properties for (\w+)\n.* (\d+) bytes spill stores, (\d+) bytes spill loads", said)
    spills = {each["name"]: each["spills"] for each in listed(sass2mlir, tmp_path / "spilling.cubin")}
    assert spills == {name: {"stores": int(stores), "loads": int(loads)} for name, stores, loads in reported}
    assert sum(bool(each["stores"]) for each in spills.values()) == 2


def test_extracted_cubins_disassemble_as_their_container_does(sass2mlir, tmp_path):
    path = app("shared library", "lz4")
    assert sass2mlir("list", path, "--arch", "sm_90a", "--extract", tmp_path).status == 0
    (cubin,) = tmp_path.iterdir()
    inside, alone = (json.loads(sass2mlir("disasm", each, "--json").out) for each in (path, cubin))
    assert inside["kernels"] == [kernel | {"member": cubin.name} for kernel in alone["kernels"]]
    assert {each["architecture"] for each in inside["container"]["passed_through"]} == {"sm_80", "sm_90a"}


def test_a_container_with_no_hopper_cubin_says_what_it_holds(sass2mlir):
    result = sass2mlir("check", compile_host("__global__ void k() {}", "-fatbin", "-arch=sm_80"))
    assert result.status == 2 and "only 1 cubin (sm_80), 1 PTX file (sm_80)" in result.err
