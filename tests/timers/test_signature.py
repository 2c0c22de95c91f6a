"""A parameter that is added, against one that the compiler was given."""

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.binary.signature import bank_sizes, with_banks, with_pointer
from sass2mlir.errors import RefusalError
from tools.toolchain import compile_cubin

KERNEL = 'struct S {{ char c[{}]; }}; extern "C" __global__ void k(char *p, S s{}) {{ *p = s.c[0]; }}'


@pytest.mark.parametrize("abi", [7, 8])
def test_it_is_declared_as_ptxas_declares_it(abi):
    short, long = (read_cubin(compile_cubin(KERNEL.format(3, more), abi=abi)) for more in ("", ", void *q"))
    widened = with_pointer(short.functions[0])
    assert widened.attributes == long.functions[0].attributes
    assert bank_sizes(with_banks(short.assemble([widened]), {"k": widened})) == bank_sizes(long.data)


def test_a_full_bank_is_refused():
    with pytest.raises(RefusalError, match="take 4092 bytes"):
        with_pointer(read_cubin(compile_cubin(KERNEL.format(4084, ""))).functions[0])
