import json

import pytest

from tools.toolchain import KERNELS, compile_cubin


@pytest.fixture(scope="session")
def cubin():
    return compile_cubin(KERNELS / "profiled.cu", "-lineinfo")


@pytest.fixture
def profiled(sass2mlir):
    """The kernels of `profile --json`."""

    def run(*arguments):
        status, out, err = sass2mlir("profile", *arguments, "--json")
        assert (status, err) == (0, "")
        document = json.loads(out)
        assert document["version"] == 1
        return document["kernels"]

    return run


@pytest.fixture
def launched(profiled, cubin):
    """One kernel of profiled.cu, under its launch."""

    def run(kernel, *options):
        (profile,) = profiled(cubin, "--launch", KERNELS / "profiled.json", "--kernel", kernel, *options)
        return profile

    return run


@pytest.fixture
def launch_file(tmp_path):
    def write(*launches):
        path = tmp_path / "launches.json"
        path.write_text(json.dumps({"version": 1, "launches": launches}))
        return path

    return write
