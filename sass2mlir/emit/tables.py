"""Jump tables in the constant bank."""

from sass2mlir.binary.attributes import pack_words
from sass2mlir.emit.placement import Placement
from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import WORD_BYTES
from sass2mlir.kernel.references import references


def fix_tables(placement: Placement) -> bytes:
    """Each table stays where its load finds it, so it keeps its length, and its users must agree on it."""
    constants = bytearray(placement.source.function.constants)
    if not placement.intent.tables:
        return bytes(constants)
    old = placement.source.analysis(references)
    written: dict[int, bytes] = {}
    for branch, targets in placement.intent.tables.items():
        origin = placement.origins[branch]
        if origin is None or origin not in old.tables:
            raise RefusalError("a new indirect branch would need a new jump table")
        start, table = old.table_offsets[origin], pack_words(target * WORD_BYTES for target in targets)
        if len(targets) != len(old.tables[origin]):
            raise RefusalError("a jump table cannot change its length", origin * WORD_BYTES)
        if written.setdefault(start, table) != table:
            raise RefusalError("branches that share a jump table now disagree on it", origin * WORD_BYTES)
        constants[start : start + len(table)] = table
    return bytes(constants)


def retarget(placement: Placement, old_branch: int, new_branch: int, listed: tuple[int, ...]) -> list[int]:
    """The new offsets of a branch's targets, in the order of `listed`, which need not be the table's."""
    old_table = placement.source.analysis(references).tables.get(old_branch // WORD_BYTES, ())
    new_table = placement.intent.tables.get(new_branch // WORD_BYTES, ())
    if not len(listed) == len(old_table) == len(new_table):
        raise RefusalError("the edit gives this indirect branch no jump table of its old length", old_branch)
    replacements: dict[int, list[int]] = {}
    for old, new in zip(reversed(old_table), reversed(new_table), strict=True):
        replacements.setdefault(old * WORD_BYTES, []).append(new * WORD_BYTES)
    return [replacements[target].pop() for target in listed]
