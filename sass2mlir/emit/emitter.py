"""Build a function's new text and all of its metadata together, or refuse and build nothing."""

import dataclasses

from sass2mlir.binary.attributes import is_understood, name_of
from sass2mlir.binary.function import Function
from sass2mlir.emit.attributes import fix_attributes
from sass2mlir.emit.frames import fix_frames
from sass2mlir.emit.lines import fix_lines
from sass2mlir.emit.placement import Placement
from sass2mlir.emit.relocations import fix_pointers, fix_relocations
from sass2mlir.emit.symbols import fix_symbols
from sass2mlir.emit.tables import fix_tables
from sass2mlir.emit.text import emit_text
from sass2mlir.errors import RefusalError
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.references import require_movable


def admit(kernel: Kernel) -> None:
    """Raises RefusalError unless every code position of this kernel is known, so that its code may move."""
    function = kernel.function
    if function.obstacles:
        raise RefusalError(f"code cannot move: {function.obstacles[0]}")
    for attribute in function.attributes:
        if not is_understood(attribute):
            name = name_of(attribute.id)
            raise RefusalError(f"code cannot move: {name} is not understood, and may hold code positions")
    require_movable(kernel)


def emit(source: Kernel, intent: Intent) -> Function:
    placement = Placement(source, intent)
    if placement.moves:
        admit(source)
    function = dataclasses.replace(
        source.function,
        text=emit_text(placement),
        register_count=intent.register_count or source.function.register_count,
        constants=fix_tables(placement),
        attributes=fix_attributes(placement),
        relocations=fix_relocations(placement),
    )
    if not placement.moves:
        return function
    return dataclasses.replace(
        function,
        symbols=fix_symbols(placement),
        pointers=fix_pointers(placement),
        frames=fix_frames(placement),
        lines=fix_lines(placement),
    )
