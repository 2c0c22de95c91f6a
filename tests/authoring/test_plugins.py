import json
import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

import sass2mlir as api
from sass2mlir.authoring.plugins import installed_digest, passes_in
from tools.corpus import cubins
from tools.toolchain import KERNELS, ROOT, compile_cubin

SHIFTS = ROOT / "examples/shifts.py"
IMPORT = "from sass2mlir import kernel_pass\n"


@pytest.fixture(scope="module")
def cubin():
    return compile_cubin(KERNELS / "workloads.cu")


@pytest.fixture
def plugin(tmp_path):
    def write(text):
        (tmp_path / "plugin.py").write_text(text)
        return tmp_path / "plugin.py"

    return write


@pytest.fixture
def install(tmp_path, monkeypatch):
    def as_package(module, entry):
        (info := tmp_path / "site/mine-1.0.dist-info").mkdir(parents=True, exist_ok=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[sass2mlir.passes]\n{entry}\n")
        (tmp_path / "site/mine.py").write_text(module)
        monkeypatch.syspath_prepend(tmp_path / "site")

    yield as_package
    sys.modules.pop("mine", None)


def test_a_file_s_passes_run_by_default_under_every_contract(sass2mlir, cubin, tmp_path):
    arguments = "--kernel", "masked_add", "--plugin", SHIFTS, "--report", tmp_path / "report"
    assert sass2mlir("rewrite", cubin, "-o", tmp_path / "out", *arguments).status == 0
    (step,) = json.loads((tmp_path / "report").read_text())["kernels"][0]["passes"]
    assert (step["pass"], step["status"], len(step["contracts"])) == ("shifts", "rewritten", 11)


def test_a_worker_needs_neither_the_plug_in_s_file_nor_its_module(cubin, plugin):
    (step,) = passes_in([path := plugin(SHIFTS.read_text())])
    path.unlink()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = api.rewrite(cubin, passes=[step, "dce"], kernel="masked_add", executor=pool)
    assert result.image == api.rewrite(cubin, passes=step, kernel="masked_add").image != cubin.read_bytes()


def test_options_have_the_types_of_their_defaults(sass2mlir, cubin, plugin, tmp_path):
    path = plugin(
        IMPORT + "@kernel_pass\ndef my_pass(kernel, n=1, x=0.5, b=False, s=''):\n    print(n, x, b, s)"
    )
    run = lambda passes: sass2mlir(  # noqa: E731
        "rewrite", cubin, "-o", tmp_path / "out", "--kernel", "relu", "--plugin", path, "--passes", passes
    )
    assert run("my-pass{n=0x10 x=2 b=true s=7}").err.startswith("16 2.0 True 7\n")
    assert "takes true or false" in run("my-pass{b=yes}").err
    assert "x=0.5" in sass2mlir("passes", "--plugin", path).out


@pytest.mark.parametrize(
    "fault", ["1 / 0", "raise SystemExit(0)", "kernel.instructions[0].replace('MVO R0, RZ')"]
)
def test_a_pass_that_raises_is_named_and_the_input_is_intact(sass2mlir, cubin, plugin, tmp_path, fault):
    path = plugin(
        IMPORT + f"@kernel_pass\ndef broken(kernel):\n    kernel.match('STG*')[0][0].erase()\n    {fault}"
    )
    (source := tmp_path / "in.cubin").write_bytes(cubin.read_bytes())
    result = sass2mlir("rewrite", source, "-o", source, "--kernel", "relu", "--plugin", path)
    assert result.status == 0 and "broken was refused: it raised" in result.out and f"{path}:5" in result.out
    assert source.read_bytes() == cubin.read_bytes()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("def f(:", "SyntaxError"),
        ("import nothing_of_the_kind", "plugin.py:1"),
        ("x = 1", "has no pass"),
        (IMPORT + "@kernel_pass\ndef fma(kernel): pass", "two passes are named 'fma'"),
        (IMPORT + "@kernel_pass\ndef f(kernel, size): pass", "needs a default"),
        (IMPORT + "@kernel_pass('f')\ndef f(kernel): pass", "takes a plain function"),
        (IMPORT + "@kernel_pass(needs='luck')\ndef f(kernel): pass", "may need"),
    ],
)
def test_a_plug_in_that_does_not_load_is_bad_input(sass2mlir, cubin, plugin, tmp_path, text, complaint):
    result = sass2mlir("rewrite", cubin, "-o", tmp_path / "out", "--plugin", plugin(text))
    assert (result.status, result.err.count("\n")) == (2, 1) and complaint in result.err
    assert not (tmp_path / "out").exists()


def test_a_plug_in_imports_the_module_beside_it(plugin, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "beside_a_plug_in.py").write_text(SHIFTS.read_text())
    assert [each.name for each in passes_in([plugin("from beside_a_plug_in import shifts")])] == ["shifts"]


def test_options_from_python_are_checked_too():
    step = api.kernel_pass(name="step")(lambda kernel, on=True, share=0.5: None)
    assert step(share=1, on=False).share == 1
    for options in ({"on": "false"}, {"of": True}):
        with pytest.raises(TypeError, match="pass step"):
            step(**options)


def test_an_installed_pass_is_known_by_its_name(sass2mlir, cubin, install):
    before = installed_digest()
    install(SHIFTS.read_text(), "shifts = mine:shifts")
    assert "Multiply by a power of two" in sass2mlir("passes").out and installed_digest() != before
    assert api.rewrite(cubin, passes="shifts", kernel="masked_add").kernels[0].status == "rewritten"


def test_a_broken_installed_pass_stops_only_those_who_name_it(sass2mlir, cubin, install):
    install("1 / 0", "shifts = mine:shifts")
    listed = sass2mlir("passes")
    assert listed.status == 0 and "fma" in listed.out and "shifts does not load" in listed.err
    assert api.rewrite(cubin, passes="dce", kernel="relu").kernels[0].status == "unchanged"
    with pytest.raises(api.BadInputError, match="ZeroDivisionError"):
        api.rewrite(cubin, passes="shifts")


@pytest.mark.parametrize("name", ["cache_hints", "shifts", "yields"])
def test_an_example_is_short_and_typed_on_the_public_names_alone(name):
    lines = (ROOT / f"examples/{name}.py").read_text().splitlines()
    assert len(lines) < 50 and not any("._" in line for line in lines)
    assert [line.split()[1] for line in lines if "import " in line] == ["sass2mlir"]


def test_each_example_rewrites_vendor_kernels_with_no_refusal():
    steps = passes_in(ROOT / f"examples/{name}.py" for name in ("cache_hints", "shifts", "yields"))
    small = [each for each in cubins("nvjpeg") if each.stat().st_size < 50_000]
    kernels = [kernel for each in small for kernel in api.rewrite(each, passes=steps).report["kernels"]]
    outcomes = {(step["pass"], step["status"]) for kernel in kernels for step in kernel["passes"]}
    assert {name for name, status in outcomes if status == "rewritten"} == {step.name for step in steps}
    assert "refused" not in {status for _, status in outcomes}


def test_defining_a_pass_does_not_load_mlir():
    code = (
        IMPORT
        + "import sys; kernel_pass(name='f')(lambda kernel: None); sys.exit('torch_mlir' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
