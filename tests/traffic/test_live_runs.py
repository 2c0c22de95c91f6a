"""What `optimize` asks of a child about a run of kernel nodes. tests/gpu puts the answers into graphs."""

import contextlib

import pytest

import sass2mlir as api
from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import BadInputError
from sass2mlir.live import cache, children
from sass2mlir.live.rewriter import FusionRequest, Rewriter
from tests.support.traffic import differing
from tools.toolchain import KERNELS, compile_cubin
from tools.traffic.launches import chain


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path))


def test_kernels_of_two_cubins_fuse_and_only_a_temporary_is_dead(monkeypatch):
    old, new = (compile_cubin(KERNELS / "chains.cu", abi=abi).read_bytes() for abi in (7, 8))
    launches = chain("scaled:xy clamped:yu scaled:uz smoothed:zw")
    request = FusionRequest((new, old, new, new), launches, ("u",))
    with contextlib.closing(Rewriter("fuse{dead=*}", "exact")) as rewriter:
        assert rewriter.fusing == "asked"
        fused, refused = rewriter.submit_run(request).result()
    assert (fused.start, fused.stop, fused.edits) == (0, 3, "fuse 3, with 1 dead")
    assert differing(Cubin.parse(new), Cubin.parse(fused.image), launches[:3], fused.sidecar) == {"u"}
    assert (refused.start, refused.stop, refused.sidecar) == (2, 4, None)
    assert "another block" in refused.reason
    monkeypatch.setattr(children, "_start", None)
    with contextlib.closing(Rewriter("fuse{dead=*}", "exact")) as rewriter:
        again = rewriter.submit_run(request).result()
    assert again == [each._replace(cached=True) for each in (fused, refused)]


@pytest.mark.parametrize(("passes", "fusing"), [(None, "by default"), ("dce", "")])
def test_a_graph_is_fused_unless_other_passes_are_named(passes, fusing):
    with contextlib.closing(Rewriter(passes, "exact")) as rewriter:
        assert rewriter.fusing == fusing


def test_the_triton_hook_cannot_fuse():
    with pytest.raises(BadInputError, match="only `optimize` can fuse"):
        api.hook_triton(passes="fuse")
