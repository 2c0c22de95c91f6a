import pytest

from tests.containers.built import app
from tests.support import bindings
from tools.toolchain import KERNELS, compile_cubin

LAUNCHES = KERNELS / "profiled.json"


def test_the_worst_conflict_comes_first_with_its_line(sass2mlir, cubin):
    lines = sass2mlir(
        "profile", cubin, "--launch", LAUNCHES, "--kernel", "words", "--top", "1"
    ).out.splitlines()
    at = lines.index("  Bank conflicts in shared memory (1 of 6)")
    assert lines[at + 2].split()[1:6] == ["1", "32", "1", "32.0", "LDS"]
    assert "profiled.cu:" in lines[at + 2]
    assert lines[1].split()[:2] == ["counts", "emulated,"]


def test_a_listing_has_every_reachable_instruction(sass2mlir, profiled, cubin):
    listing = sass2mlir("profile", cubin, "--kernel", "loops", "--listing").out.split("  Instructions\n")[1]
    (profile,) = profiled(cubin, "--kernel", "loops")
    assert len(listing.splitlines()) - 1 == profile["totals"]["counts"]["warps"]


def test_many_kernels_get_a_row_each(sass2mlir):
    cubin = compile_cubin(
        "".join(f'extern "C" __global__ void k{n}(int *p) {{ *p = {n}; }}' for n in range(13))
    )
    lines = sass2mlir("profile", cubin).out.splitlines()
    assert sorted(line.split()[-1] for line in lines[1:-1]) == sorted(f"k{n}" for n in range(13))
    assert "--kernel" in lines[-1]


def test_a_container_names_its_members(sass2mlir, profiled):
    kernels = profiled(app("fatbin"))
    assert kernels
    assert all("sm_90" in kernel["member"] for kernel in kernels)
    assert "Hopper cubin" in sass2mlir("profile", app("fatbin")).out.splitlines()[-1]


def test_the_keys_of_the_json_are_the_documented_ones(launched):
    def keys(value):
        if isinstance(value, list):
            return set().union(*map(keys, value))
        if not isinstance(value, dict):
            return set()
        return set(value).union(*(keys(each) for key, each in value.items() if key != "pipes"))

    manual = (KERNELS.parents[1] / "docs/profile.md").read_text()
    assert [key for key in keys(launched("words")) if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--blocks", "4"), "add --launch"),
        (("--launch", LAUNCHES, "--blocks", "0"), "--blocks takes"),
        (("--launch", LAUNCHES, "--steps", "9"), "--steps raises the limit"),
        (("--kernel", "nothing"), "matches"),
        (("--ncu", "absent.csv"), "cannot read absent.csv"),
    ],
)
def test_bad_input(sass2mlir, cubin, options, complaint):
    status, out, err = sass2mlir("profile", cubin, *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert complaint in err


def test_an_instruction_without_a_meaning_is_unknown(sass2mlir, launch_file):
    cubin = compile_cubin('extern "C" __global__ void k(float *p) { *p = tex1Dfetch<float>(1, 0); }')
    buffer = {"name": "p", "buffer": "f32", "count": 1, "fill": "zero"}
    file = launch_file({"kernel": "k", "grid": [1, 1, 1], "block": [1, 1, 1], "args": [buffer]})
    assert sass2mlir("profile", cubin, "--launch", file)[:2] == (3, "")
    assert sass2mlir("profile", cubin).status == 0


def test_a_sidecar_decides_what_is_profiled(profiled, tmp_path):
    _, output = bindings.pair().write(tmp_path)
    kernels = profiled(output, "--launch", bindings.write_launches(tmp_path, *bindings.LAUNCHES[:6]))
    assert [each["name"] for each in kernels] == [
        "total_split",
        "total_atomic",
        "total_split",
        "tile_tma",
        "fused",
    ]
    assert all(each["totals"]["counts"]["warps"] for each in kernels)
