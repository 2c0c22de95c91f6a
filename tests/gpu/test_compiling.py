"""NVRTC caches its builds only where it finds a driver."""

import pytest

from sass2mlir.testing import compile_cuda
from tools.toolchain import compile_cubin

SOURCE = "__global__ void k(float *x) { x[0] /= x[1]; }"


@pytest.mark.parametrize("option", ["--ftz=true", "--prec-div=false"])
def test_a_second_build_has_its_own_options(option, tmp_path):
    compile_cuda(SOURCE).save(plain := tmp_path / "plain.cubin")
    compile_cuda(SOURCE, option).save(other := tmp_path / "other.cubin")
    assert plain.read_bytes() != other.read_bytes()
    assert compile_cubin(SOURCE).read_bytes() != compile_cubin(SOURCE, option).read_bytes()
