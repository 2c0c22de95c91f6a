"""For the tests of a pass. They need `pip install 'sass2mlir[test]'`, and no GPU."""

from sass2mlir.testing.checking import check_pass
from sass2mlir.testing.compiling import compile_cuda
from sass2mlir.testing.snippets import assemble

__all__ = ["assemble", "check_pass", "compile_cuda"]
