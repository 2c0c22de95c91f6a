"""How the process of a test run is set up. Fixtures are in tests/conftest.py."""

import gc
import os

# Before NumPy loads. Its threads spin between small products, on the cores of the other workers.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# As the command does. At Python's own threshold, a third of a recovery's time goes to the collector.
gc.set_threshold(1_000_000)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: a costly case of which `make test` runs a near twin")


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # modules and tests live to the end


def pytest_runtest_logreport(report):
    """A cycle of few objects may hold a z3 context of many megabytes. A long test pays for a full sweep."""
    if report.when == "call":
        gc.collect(2 if report.duration > 2 else 0)
