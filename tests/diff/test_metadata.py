"""Equal means equal in all that decides behaviour, and in nothing else."""

import io

import pytest
from elftools.elf.elffile import ELFFile

from sass2mlir.binary.cubin import Cubin
from sass2mlir.diff.files import compare
from sass2mlir.errors import BadInputError
from sass2mlir.pipeline.selection import choose
from tools.toolchain import compile_cubin

SOURCE = """
__constant__ float scale[4] = {1, 2, 3, SCALE};
__device__ int seed = SEED;
__device__ __noinline__ float helper(float x) { return x * FACTOR; }
extern "C" __global__ void __launch_bounds__(BOUND) k(float *p EXTRA) {
  __shared__ float tile[TILE];
  tile[threadIdx.x] = p[threadIdx.x] * scale[threadIdx.x & 3] + seed;
  __syncthreads();
  p[threadIdx.x] = helper(tile[threadIdx.x ^ 1]);
}
extern "C" __global__ void aloof(int *p) { *p = 1; }
"""
DEFAULTS = {"SCALE": 4, "SEED": 1, "FACTOR": 3, "BOUND": 64, "TILE": 64, "EXTRA": ""}


def built(*options, abi=8, **changed):
    defines = "".join(f"#define {name} {value}\n" for name, value in (DEFAULTS | changed).items())
    return compile_cubin(defines + SOURCE, *options, abi=abi)


def changes(document):
    own = (change for kernel in document["kernels"] for change in kernel["changes"])
    return {change["what"]: (change["a"], change["b"]) for change in (*own, *document["outside"])}


@pytest.mark.parametrize(
    ("edit", "aspects", "what", "values"),
    [
        ({"SCALE": 5}, ["data"], "bytes of .nv.constant3 from 0xc", ("00008040", "0000a040")),
        ({"SEED": 2}, ["data"], "bytes of .nv.global.init from 0x0", ("01000000", "02000000")),
        ({"BOUND": 128}, ["attributes"], "EIATTR_MAX_THREADS", ("64,1,1", "128,1,1")),
        ({"EXTRA": ", int unused"}, ["parameters"], "EIATTR_CBANK_PARAM_SIZE", ("8", "12")),
    ],
)
def test_a_change_beside_equal_code_fails(diff, edit, aspects, what, values):
    document = diff(built(), built(**edit))
    assert (document["outcome"], document["aspects"]) == ("failed", aspects)
    assert changes(document)[what] == values


def test_shared_memory_counts(diff):
    (kernel,) = diff(built(), built(TILE=128), "--kernel", "k")["kernels"]
    assert (kernel["aspects"], kernel["b"]["shared"] - kernel["a"]["shared"]) == (["resources"], 256)


@pytest.mark.parametrize("abi", [7, 8])
def test_line_tables_do_not_count(diff, abi):
    plain, lined = built(abi=abi), built("-lineinfo", abi=abi)
    assert plain.read_bytes() != lined.read_bytes()
    assert diff(plain, lined)["equal"]


def test_a_chosen_kernel_brings_the_data_and_the_functions_that_it_may_use(diff):
    assert diff(built(), built(SCALE=5), "--kernel", "aloof")["equal"]
    assert not diff(built(), built(SCALE=5), "--kernel", "k")["equal"]
    old, new = built("-rdc=true"), built("-rdc=true", FACTOR=5)
    assert diff(old, new, "--kernel", "aloof")["equal"]
    statuses = {each["name"]: each["status"] for each in diff(old, new, "--kernel", "k")["kernels"]}
    assert statuses == {"k": "same", "_Z6helperf": "changed"}
    against = diff(old, old, "--kernel", "k", "--against", "aloof")["kernels"]
    assert {each["name"]: each["status"] for each in against} == {"aloof": "changed", "_Z6helperf": "removed"}


def test_another_kernel_in_the_cubin_changes_none_of_these(diff):
    """It renumbers their sections and symbols."""
    text = "".join(f"#define {name} {value}\n" for name, value in DEFAULTS.items()) + SOURCE
    more = compile_cubin(text + 'extern "C" __global__ void more(int *p) { *p = 2; }')
    statuses = {each["name"]: each["status"] for each in diff(built(), more)["kernels"]}
    assert statuses == {"k": "same", "aloof": "same", "more": "added"}


@pytest.mark.parametrize("options", [(), ("-rdc=true",)])
def test_no_byte_of_code_metadata_or_data_can_change_unseen(options):
    data = built(*options).read_bytes()
    original, unseen, tried = choose(Cubin.parse(data)), [], 0
    for section in ELFFile(io.BytesIO(data)).iter_sections():
        name = section.name
        if not name.startswith((".nv.", ".rela.text", ".rela.nv")) or name.startswith(
            (".nv.shared", ".nv.call")
        ):
            continue
        size = section["sh_size"]
        for at in range(0, size, 64 if name.startswith(".nv.constant0") else 1):
            damaged = bytearray(data)
            damaged[section["sh_offset"] + at] ^= 1
            try:
                found = compare(original, choose(Cubin.parse(bytes(damaged))))
            except BadInputError:
                continue
            tried += 1
            unseen += [(name, at)] * (not found.aspects)
    assert tried > 200
    assert not unseen
