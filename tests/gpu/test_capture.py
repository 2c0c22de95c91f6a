"""Captures on a GPU. Each test is a child process, since a failed capture could spoil its context."""

import importlib.util
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

from tests.capture import driver_cases, framework_cases, plain

ROOT = Path(__file__).parents[2]
DRIVER = [case.__name__ for case in driver_cases.CASES]
GROUPS = {  # each with what it imports
    "recording": ("", *DRIVER[:3], *DRIVER[4:6], DRIVER[8]),
    "saving": ("", DRIVER[3], *DRIVER[6:8]),
    "flash": ("torch", "flash_attention", "views_and_temporaries"),
    "libraries": ("torch", "the_library_has_what_the_driver_has"),
    "vendors": ("torch", "cublas_matmul", "cudnn_attention"),
    "errors": ("torch", "random_numbers_and_gradients", "pytorch_survives_what_cannot_be_captured"),
    "triton": ("torch triton", "triton_specializations", "triton_descriptors"),
    "inductor": ("torch triton", "inductor"),
    "cupy": ("cupy", "cupy_arrays"),
}


@pytest.mark.parametrize("group", GROUPS)
def test_capture(group, tmp_path, monkeypatch):
    for module in GROUPS[group][0].split():
        if not importlib.util.find_spec(module):
            pytest.skip(f"{module} is not installed")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    command = sys.executable, "-u", "-m", "tests.gpu.test_capture", group, tmp_path
    assert subprocess.run(command, cwd=ROOT, timeout=45).returncode == 0


def run(saved, *options):
    output = saved.launch_file.with_suffix(".npz")
    arguments = (
        "run",
        saved.cubin,
        "--launch",
        saved.launch_file,
        "--save",
        output,
        "--timeout",
        "10",
        *options,
    )
    subprocess.run([sys.executable, "-m", "sass2mlir", *arguments], check=True, timeout=30)
    return dict(np.load(output))


def main(group, folder):
    """A case that fails does not hide the next."""
    imports, *names = GROUPS[group]
    if not imports:
        plain.start()
    failed = []
    for name in names:
        print(f"--- {name}")
        try:
            getattr(framework_cases if imports else driver_cases, name)(Path(folder, name), run)
        except (Exception, pytest.fail.Exception):
            traceback.print_exc(file=sys.stdout)
            failed.append(name)
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
