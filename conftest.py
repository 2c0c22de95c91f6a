"""How a test run is set up. Fixtures are in tests/conftest.py."""

import gc
import mmap
import os
from pathlib import Path

import pytest

from sass2mlir.garbage import collect_seldom

# Before NumPy loads. Its threads spin between small products, on the cores of the other workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
collect_seldom()

GROWTH = 500 << 20  # bytes, between two full collections
swept_at = 0


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: it is listed in tests/slow_cases.txt")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    lines = Path(__file__).with_name("tests").joinpath("slow_cases.txt").read_text().splitlines()
    slow = tuple(f"tests/{line}" for line in lines if not line.startswith("#"))
    for item in (each for each in items if each.nodeid.startswith(slow)):
        item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # modules and tests live to the end


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def pytest_runtest_logfinish():
    """A cycle of few objects may hold a z3 context of many megabytes."""
    global swept_at
    gc.collect(0)
    if resident_bytes() > swept_at + GROWTH:
        gc.collect()
        swept_at = resident_bytes()
