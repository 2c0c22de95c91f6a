"""sass2mlir rewrite in.cubin -o out.cubin --plugin yields.py --passes 'yields{every=4}'"""

from sass2mlir import BadInputError, Kernel, kernel_pass


@kernel_pass
def yields(kernel: Kernel, every: int = 8) -> None:
    """Offer the scheduler another warp after so many float instructions, and at none between."""
    if every < 1:
        raise BadInputError("`every` is at least 1")
    for block in kernel.blocks:
        arithmetic = [each for each in block if each.opcode in ("FADD", "FMUL", "FFMA")]
        for count, instruction in enumerate(arithmetic, start=1):
            instruction.set_control(yields=count % every == 0)
