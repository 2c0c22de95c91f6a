from sass2mlir.binary.cubin import read_cubin
from tools import toolchain


def test_a_debug_build_does_not_change_the_next(monkeypatch, tmp_path):
    def code(cache):
        monkeypatch.setattr(toolchain, "CACHE", tmp_path / cache)
        cubin = toolchain.compile_cubin(toolchain.KERNELS / "async_copies.cu")
        return [function.text for function in read_cubin(cubin).functions]

    before = code("before")
    toolchain.compile_cubin("__global__ void k(int *p) { *p = 1; }", "-G")
    assert code("after") == before
