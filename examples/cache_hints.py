"""sass2mlir rewrite in.cubin -o out.cubin --plugin cache_hints.py --passes 'cache-hints{hint=NA}'"""

from sass2mlir import BadInputError, Kernel, kernel_pass

HINTS = ("EF", "EL", "EU", "NA")  # evict first, last or unchanged, and do not allocate


@kernel_pass
def cache_hints(kernel: Kernel, hint: str = "EF", stores: bool = False) -> None:
    """Give every plain load of global memory one eviction priority."""
    if hint not in HINTS:
        raise BadInputError(f"`hint` is one of {', '.join(HINTS)}")
    for access, _ in kernel.match("LDG.E*|STG.E*" if stores else "LDG.E*"):
        if {"STRONG", "MMIO", "LU"} & set(access.modifiers):
            access.decline("it is ordered, or a last use")
            continue
        others = [each for each in access.modifiers[1:] if each not in HINTS]
        access.replace(f"{'.'.join([access.opcode, 'E', hint, *others])} {', '.join(access.operands)}")
