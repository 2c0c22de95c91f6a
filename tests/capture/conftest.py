import numpy as np
import pytest

from sass2mlir.runtime.capturing.finding import libraries, retained
from tests.capture import plain
from tests.capture.fake import GraphDriver


@pytest.fixture(autouse=True)
def driver(monkeypatch, tmp_path):
    fake = GraphDriver()
    fake.install(monkeypatch)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    plain.start()
    yield fake
    retained._chains.cache_clear()
    libraries._library.cache_clear()


@pytest.fixture
def run(sass2mlir):
    """A saved launch file, on the emulator."""

    def run(saved, *options):
        output = saved.launch_file.with_suffix(".npz")
        result = sass2mlir(
            "run", saved.cubin, "--launch", saved.launch_file, "--save", output, "--on", "cpu", *options
        )
        assert result.status == 0, result.err
        return dict(np.load(output))

    return run
