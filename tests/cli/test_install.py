"""The command works outside the checkout, installed from a wheel or from a git URL."""

import shutil
import subprocess
import sys
import sysconfig

import pytest

from tools.toolchain import KERNELS, ROOT, compile_cubin, output_of

PACKAGED = ("pyproject.toml", "README.md", "sass2mlir", "contracts", "passes")


@pytest.fixture
def source(tmp_path):
    copy = tmp_path / "source"
    shutil.copytree(
        ROOT,
        copy,
        symlinks=True,
        ignore=lambda at, names: set(names) - set(PACKAGED) if at == str(ROOT) else (),
    )
    return copy


def wheel(source):
    output_of(sys.executable, "-m", "build", "--wheel", source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    identity = ("-c", "user.name=tests", "-c", "user.email=tests@example.invalid")
    for step in (("init",), ("add", "."), (*identity, "commit", "-m", "Copy")):
        output_of("git", *step, cwd=source)
    return f"git+file://{source}"


@pytest.mark.parametrize("requirement", [wheel, git_url])
def test_the_installed_command_rewrites_a_cubin(requirement, source, tmp_path):
    site = tmp_path / "site"
    output_of(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, requirement(source))
    shutil.rmtree(source)
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "sass2mlir"}

    # -S keeps the checkout's editable install out of the path; the dependencies are borrowed.
    cubin, path = compile_cubin(KERNELS / "printf_table.cu"), f"{site}:{sysconfig.get_path('purelib')}"
    command = [
        sys.executable,
        "-S",
        site / "bin/sass2mlir",
        "rewrite",
        cubin,
        "-o",
        "out",
        "--passes",
        "pad",
        "--strict",
    ]
    subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": path}, check=True)
    assert (tmp_path / "out").read_bytes() != cubin.read_bytes()
