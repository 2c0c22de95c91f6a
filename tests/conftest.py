from typing import NamedTuple

import pytest

from sass2mlir.cli import invoke
from tests.support.driver import FakeDriver
from tools.toolchain import KERNELS, compile_cubin


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def sass2mlir(capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        status = invoke([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def driver(monkeypatch):
    fake = FakeDriver()
    fake.install(monkeypatch)
    return fake


@pytest.fixture(scope="session")
def unfused():
    """The workloads, built with no contraction."""
    return compile_cubin(KERNELS / "workloads.cu", "-fmad=false")
