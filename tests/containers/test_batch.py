"""Jobs, executors and Dask give the same bytes and the same report as one process."""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from distributed import LocalCluster

import sass2mlir as api
from tests.containers.built import app
from tests.support.hosts import needs_host_compiler

pytestmark = needs_host_compiler

PASSES = "pad,rename,shuffle"


@pytest.fixture(scope="module")
def library():
    return app("shared library", "lz4")


@pytest.fixture(scope="module")
def alone(library):
    return api.rewrite(library, passes=PASSES)


@pytest.fixture
def command(sass2mlir, library, tmp_path):
    def command(*options):
        output, report = tmp_path / "out", tmp_path / "report"
        result = sass2mlir("rewrite", library, "-o", output, "--passes", PASSES, "--report", report, *options)
        assert result.status == 0, result
        return output.read_bytes(), json.loads(report.read_text())

    return command


def test_the_api_names_each_kernel_and_its_member(alone, library):
    assert {(each.member, each.status, each.refusals) for each in alone.kernels} == {
        ("4.sm_90a.cubin", "rewritten", ())
    }
    assert api.rewrite(library.read_bytes(), passes=PASSES) == alone
    checked = api.check(alone.image)
    assert (checked.verdict, len(checked.kernels)) == ("proved", 3)


def test_the_api_refuses_as_the_command_does(library):
    stopped = api.rewrite(library, passes="fma", strict=True)
    assert (stopped.stopped, stopped.image) == (True, None)
    assert "contract" in stopped.kernels[0].refusals[0]
    with pytest.raises(api.BadInputError, match="the input: "):
        api.check(library.read_bytes()[:5000])


@pytest.mark.parametrize("options", [(), ("--jobs", 2), ("--jobs",)])
def test_jobs(command, alone, options):
    assert command(*options) == (alone.image, alone.report)


@pytest.mark.parametrize("name", ["list", "disasm", "check"])
def test_jobs_of_the_other_commands(sass2mlir, library, name):
    assert sass2mlir(name, library, "--json", "--jobs", 2) == sass2mlir(name, library, "--json")


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_any_executor(library, alone, kind):
    fresh = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(3) if kind == "threads" else ProcessPoolExecutor(2, fresh) as executor:
        assert api.rewrite(library, passes=PASSES, executor=executor) == alone
        assert api.check(library, executor=executor) == api.check(library)


def test_a_dask_cluster(command, alone, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        assert command("--scheduler", cluster.scheduler_address) == (alone.image, alone.report)
        assert cluster.scheduler.n_tasks >= len(alone.kernels)
