"""sass2mlir rewrite in.cubin -o out.cubin --plugin shifts.py"""

from sass2mlir import Kernel, kernel_pass


@kernel_pass
def shifts(kernel: Kernel) -> None:
    """Multiply by a power of two, or by one more than that, with a shift."""
    for imad, (result, x, factor, addend) in kernel.match("IMAD|IMAD.U32 {reg}, {reg}, {int}, {reg}"):
        shift = factor.bit_length() - 1
        if factor > 1 and factor == 1 << shift:
            imad.replace(f"LEA {result}, {x}, {addend}, {shift}")  # (x << shift) + addend
        elif factor > 2 and factor == (1 << shift) + 1 and addend == "RZ":
            imad.replace(f"LEA {result}, {x}, {x}, {shift}")
