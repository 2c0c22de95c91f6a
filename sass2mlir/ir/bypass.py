"""Taking out an instruction whose users can do with what its register held before."""

from sass2mlir.ir.ops import Op, Value


def bypass(op: Op, earlier: Value) -> None:
    """Erase an instruction with one result. Its users, edges among them, read `earlier` in its place."""
    op.require_erasable()
    if [result.register for result in op.results] != [earlier.register] or earlier.op is op:
        raise op.refusal("only an earlier value of its one result's register can stand in for an instruction")
    op.results[0].handle.replace_all_uses_with(earlier.handle)
    op.discard()
