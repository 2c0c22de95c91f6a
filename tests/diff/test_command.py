"""Pairing, limits and bad input."""

import pytest

from tests.containers.built import GROWING, app, extracted
from tools.toolchain import KERNELS, compile_cubin, compile_host

SPILLING = """
extern "C" __global__ void k(float *p, int n) {
  float v[48];
  for (int i = 0; i < 48; i++) v[i] = p[i * n];
  for (int t = 0; t < n; t++) for (int i = 0; i < 48; i++) v[i] = v[i] * v[(i + 7) % 48] + 1;
  for (int i = 0; i < 48; i++) p[i * n] = v[i];
}"""


def kernels(*names):
    return compile_cubin(
        "\n".join(f'extern "C" __global__ void {name}(int *p) {{ *p = 1; }}' for name in names)
    )


def statuses(document):
    return {each["name"]: each["status"] for each in document["kernels"]}


def test_a_file_equals_itself(sass2mlir, unfused):
    assert sass2mlir("diff", unfused, unfused) == (0, "10 kernels: 10 same\n", "")


def test_added_and_removed_kernels_fail_unless_allowed(diff):
    old, new = kernels("a", "b"), kernels("b", "c")
    assert statuses(diff(old, new)) == {"a": "removed", "b": "same", "c": "added"}
    assert diff(old, new)["forbidden"] == ["kernels"]
    assert diff(old, new, "--fail-on", "code,data")["outcome"] == "passed"
    assert diff(old, new, "--kernel", "b")["equal"]
    assert statuses(diff(old, new, "--kernel", "c")) == {"c": "added"}


def test_two_single_kernels_are_compared_and_the_name_counts_unless_it_was_asked_for(diff):
    (kernel,) = diff(kernels("a"), kernels("b"))["kernels"]
    assert kernel["changes"] == [{"aspect": "kernels", "what": "name", "a": "a", "b": "b"}]
    assert diff(kernels("a"), kernels("b", "c"), "--against", "c")["equal"]


def test_a_kernel_with_other_parameters_is_still_compared(diff):
    source = "__global__ void k(int *p, %s n) { *p = n; }  __global__ void other() {}"
    document = diff(compile_cubin(source % "int"), compile_cubin(source % "long"))
    assert statuses(document) == {"_Z1kPil": "changed", "_Z5otherv": "same"}
    assert {"kernels", "parameters"} <= set(document["aspects"])


def test_the_hashes_in_names_of_a_file_s_own_do_not_count(diff):
    def built(hash, value):
        own = f"_ZN37_GLOBAL__N__{hash}_4_a_cu_{hash}"
        return compile_cubin(f"""extern "C" {{
            __device__ int {own}1vE = {value};
            __global__ void {own}1kEPi(int *p) {{ *p = {own}1vE; }}
            __global__ void other() {{}} }}""")

    assert diff(built("0123abcd", 1), built("fedc3210", 1))["equal"]
    assert diff(built("0123abcd", 1), built("fedc3210", 2))["aspects"] == ["data"]


def test_limits_are_inclusive_in_each_form(diff):
    old, new = compile_cubin(SPILLING), compile_cubin(SPILLING, "-maxrregcount=32")
    (kernel,) = diff(old, new)["kernels"]
    a, b = kernel["a"], kernel["b"]
    assert a["spills"] == 0 < b["spills"]

    def passes(figure, limit, files=(old, new)):
        return diff(*files, f"--max-{figure}", limit)["outcome"] == "passed"

    for figure in ("spills", "size", "stack", "instructions"):
        growth = b[figure] - a[figure]
        assert passes(figure, f"+{growth}") and not passes(figure, f"+{growth - 1}")
        assert passes(figure, b[figure]) and not passes(figure, b[figure] - 1)
    percent = 100 * (b["size"] - a["size"]) / a["size"]
    assert passes("size", f"+{percent + 0.01:.2f}%") and not passes("size", f"{percent - 0.01:.2f}%")
    assert not passes("spills", "+1000%")
    assert passes("registers", "+0") and not passes("registers", "+0", (new, old))
    assert not passes("registers", 31, (new, new))
    assert diff(old, new, "--max-registers", "+0", "--fail-on", "code")["forbidden"] == ["code"]


def test_spills_that_the_toolkit_did_not_mark_are_unknown(diff):
    source = 'extern "C" __global__ void k(int *p) { int v[%d] = {}; v[p[1]] = p[2]; *p = v[*p]; }'
    old, new = (compile_cubin(source % size, abi=7) for size in (200, 300))
    assert diff(old, new, "--max-spills", "+0")["outcome"] == "unknown"
    assert diff(old, old, "--max-spills", "+0")["outcome"] == "passed"


def test_containers_are_compared_by_what_they_hold(sass2mlir, diff, tmp_path):
    plain, grown = app("fatbin"), tmp_path / "grown.fatbin"
    assert diff(plain, app("fatbin", "zstd"))["equal"]
    (hopper := tmp_path / "hopper.cubin").write_bytes(extracted(plain)[-1])
    assert diff(plain, hopper)["equal"]
    assert sass2mlir("rewrite", plain, "-o", grown, "--passes", GROWING).status == 0
    document = diff(plain, grown)
    assert {(each["status"], each["member"].partition(".")[2]) for each in document["kernels"]} == {
        ("changed", "sm_90a.cubin")
    }
    assert diff(plain, grown, "--jobs", 2) == document


def test_ptx_counts_since_a_newer_gpu_runs_it(diff, tmp_path):
    data = app("fatbin").read_bytes()
    (edited := tmp_path / "edited.fatbin").write_bytes(data.replace(b"ld.param.u64", b"ld.param.s64", 1))
    (change,) = diff(app("fatbin"), edited)["outside"]
    assert (change["aspect"], change["what"]) == ("members", "sm_90a ptx")


def test_cubins_pair_by_their_kernels_and_not_by_their_places(diff, tmp_path):
    source = "__global__ void %s(int *p) { *p = 1; }\n__global__ void both(int *p) { *p = %d; }"
    first, second = (compile_host(source % each, "-fatbin").read_bytes() for each in (("a", 1), ("b", 2)))
    (old := tmp_path / "old.fatbin").write_bytes(first + second)
    (new := tmp_path / "new.fatbin").write_bytes(second + first)
    document = diff(old, new)
    assert document["equal"]
    assert all(each["a"]["member"] != each["b"]["member"] for each in document["kernels"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--max-registers", "-1"], "takes a growth"),
        (["--max-size", "5 percent"], "takes a growth"),
        (["--fail-on", "colour"], "--fail-on takes"),
        (["--kernel", "absent"], "no kernel of either file"),
        (["--against", "same_text_b"], "--kernel must choose one"),
        (["-U", "-1"], "-U"),
    ],
)
def test_bad_usage_is_one_line_and_writes_nothing(sass2mlir, tmp_path, options, words):
    cubin, page = compile_cubin(KERNELS / "same_text.cu"), tmp_path / "page.html"
    status, out, err = sass2mlir("diff", cubin, cubin, "--html", page, *options)
    assert (status, out, err.count("\n"), page.exists()) == (2, "", 1, False)
    assert words in err


def test_the_page_may_not_replace_an_input(sass2mlir, unfused, tmp_path):
    (copy := tmp_path / "copy.cubin").write_bytes(unfused.read_bytes())
    assert sass2mlir("diff", unfused, copy, "--html", copy).status == 2
    assert copy.read_bytes() == unfused.read_bytes()
