"""What a running program's kernels go through before they are put in: children, refusals and the cache."""

import contextlib
import os
from pathlib import Path

import pytest

import sass2mlir as api
from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.live import cache, children
from sass2mlir.live.reach import require_self_contained
from sass2mlir.live.rewriter import Request, Rewriter
from tools.toolchain import compile_cubin

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))
    return tmp_path


def rewritten(kernel="plain", numerics="contract", passes=None, block=(32, 1, 1)):
    request = Request(compile_cubin(HERE / "launches.cu", "-fmad=false").read_bytes(), kernel, (block,))
    with contextlib.closing(Rewriter(passes, numerics)) as rewriter:
        return request, rewriter.submit(request).result()


@pytest.mark.parametrize("abi", [7, 8])
def test_only_kernels_that_reach_no_variable_may_move_to_a_second_module(abi):
    cubin, refused = Cubin.parse(compile_cubin(HERE / "module_state.cu", abi=abi).read_bytes()), set()
    kernels = [function for function in cubin.functions if function.is_entry]
    for kernel in kernels:
        try:
            require_self_contained(cubin, kernel)
        except RefusalError:
            refused.add(kernel.name)
    assert refused == {kernel.name for kernel in kernels if kernel.name.startswith("shares_")}


def test_a_child_gives_what_the_batch_api_gives_and_the_cache_keeps_it(monkeypatch):
    request, first = rewritten()
    assert (
        first.image == api.rewrite(request.cubin, numerics="contract", kernel="plain").image != request.cubin
    )
    monkeypatch.setattr(children, "_start", None)
    _, second = rewritten()
    assert (first.outcome.cached, second.outcome.cached, second.image) == (False, True, first.image)


@pytest.mark.parametrize(
    "change", [{"kernel": "roomy"}, {"numerics": "exact"}, {"passes": "fma"}, {"block": (64, 1, 1)}]
)
def test_another_request_or_policy_is_a_miss(change):
    rewritten()
    assert not rewritten(**change)[1].outcome.cached


def test_another_version_of_the_tool_is_a_miss(monkeypatch):
    rewritten()
    monkeypatch.setattr(cache, "tool_digest", lambda: "another")
    assert not rewritten()[1].outcome.cached


def test_a_refusal_says_why():
    _, (outcome, image, *_) = rewritten("with_variable")
    assert (outcome.status, image) == ("refused", b"") and "it uses bias" in outcome.reason


def test_a_misspelt_policy_is_bad_input():
    with pytest.raises(BadInputError, match="fmaa"):
        Rewriter("fmaa", "exact")


def test_an_entry_that_is_damaged_or_under_another_key_is_a_miss(folder):
    store = cache.Cache()
    store.write("a", b"data")
    (entry,) = folder.iterdir()
    assert store.read("a") == b"data"
    (folder / "b.rewrite").write_bytes(whole := entry.read_bytes())
    assert store.read("b") is None
    for at in range(len(whole)):
        entry.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert store.read("a") is None


def test_the_least_recently_used_entries_are_dropped(folder, monkeypatch):
    store = cache.Cache()
    for age, key in enumerate("ab"):
        store.write(key, b"data")
        os.utime(folder / f"{key}.rewrite", (age, age))
    monkeypatch.setattr(cache, "MAX_BYTES", 2 * (folder / "a.rewrite").stat().st_size)
    store.read("a")
    store.write("c", b"data")
    assert [store.read(key) for key in "abc"] == [b"data", None, b"data"]


def test_a_child_that_dies_fails_one_call_only():
    with contextlib.closing(children.Children("os")) as pool:
        with pytest.raises(children.ChildError, match="status 7"):
            pool.call("_exit", 7)
        assert pool.call("getppid") == os.getpid()
