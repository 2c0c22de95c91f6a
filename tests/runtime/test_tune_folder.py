"""What `tune --from` accepts, and what it needs."""

import json
import lzma
import subprocess
import sys

import pytest
from cuda.bindings import driver as cuda

from sass2mlir.pipeline import recipes
from sass2mlir.tuning.folder import FUNCTIONS, MANIFEST
from tests.support.tuning import launch
from tools.toolchain import ROOT


def edit_manifest(**changes):
    def edit(tuner):
        path = tuner.folder / MANIFEST
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


def edit_a_function(tuner):
    path = tuner.folder / FUNCTIONS
    path.write_bytes(
        lzma.compress(lzma.decompress(path.read_bytes()).replace(b'"text": "8', b'"text": "9', 1))
    )


@pytest.mark.parametrize(
    ("damage", "options", "cause"),
    [
        (edit_manifest(version=2), "", "not of version 1"),
        (edit_manifest(input_sha256="00"), "", "another cubin"),
        (edit_manifest(numerics=["ftz"]), "--numerics ftz", "does not match its hash"),
        (edit_manifest(kernels=[{}]), "", "expected kernel"),
        (edit_manifest(kernels=[]), "", "no candidates were built for first"),
        (edit_a_function, "", "does not match its hash"),
        (lambda tuner: (tuner.folder / FUNCTIONS).write_bytes(b"x"), "", "is damaged"),
        (lambda tuner: (tuner.folder / MANIFEST).unlink(), "", "cannot read"),
        (
            lambda tuner: tuner.launch_file(launch("first", "x", "y") | {"block": [64, 1, 1]}),
            "",
            "[64, 1, 1]",
        ),
        (id, "--numerics contract", "built for --numerics exact"),
        (id, "--candidates 3", "--candidates has no use with --from"),
        (id, "--build-only elsewhere", "--output has no use with --build-only"),
        (id, "--budget nan", "--budget takes"),
        (id, "--tolerance -1", "--tolerance takes"),
        (id, "--kernel third", "matches 'third'"),
        (id, "--report nowhere/report", "cannot write"),
        (id, "", "needs a Hopper GPU"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_no_output(tuner, damage, options, cause):
    tuner.build("--candidates", 1)
    damage(tuner)
    tuner.driver.failing["cuInit"] = cuda.CUresult.CUDA_ERROR_NO_DEVICE
    status, out, err = tuner.run("--from", tuner.folder, "-o", tuner.output, *options.split())
    assert (status, out, len(err.splitlines()), tuner.output.exists()) == (2, "", 1, False)
    assert cause in err


def test_a_missing_gpu_is_found_before_anything_is_built(tuner, monkeypatch):
    monkeypatch.setattr(recipes, "recipes", None)
    tuner.driver.devices = []
    assert "needs a Hopper GPU" in tuner.run("-o", tuner.output).err
    assert "give -o OUT" in tuner.run().err


def test_a_hash_kernel_that_ignores_its_input_is_noticed(tuner, monkeypatch):
    tuner.build("--candidates", 1)
    monkeypatch.setattr(tuner.driver, "fingerprint", lambda *_: None)
    assert "disagrees with the same hash" in tuner.run("--from", tuner.folder, "-o", tuner.output).err


WITHOUT_COMPILER = """
import sys
sys.modules.update(torch_mlir=None, z3=None)  # importing either now fails
import pytest
from sass2mlir.cli import main
from tests.support.driver import FakeDriver
driver = FakeDriver()
driver.install(pytest.MonkeyPatch())
for kernel in ("first", "second"):
    driver.define_all(kernel, "f4* f4*", lambda text: (lambda x, y: y.fill(1), 1.0))
main()
"""


def test_timing_needs_neither_mlir_nor_z3(tuner):
    tuner.build("--candidates", 2)
    arguments = ("tune", tuner.source, "--launch", tuner.launches, "--from", tuner.folder, "-o", tuner.output)
    subprocess.run([sys.executable, "-c", WITHOUT_COMPILER, *arguments], cwd=ROOT, check=True)
    assert tuner.output.read_bytes() == tuner.source.read_bytes()
