"""One text section of a cubin with all the metadata that speaks of it, as plain data."""

from dataclasses import dataclass
from typing import NamedTuple

PARAMETERS = 0x210  # their offset in bank 0
RESERVED_SHARED = 1024  # of each block. A kernel's section counts it


class Attribute(NamedTuple):
    """An EIATTR record."""

    format: int
    id: int
    payload: bytes  # the two value bytes, or the payload of a sized record


class Symbol(NamedTuple):
    """A symbol defined in the text section: the function itself, or a callee that lives inside it."""

    name: str
    offset: int
    size: int


class Relocation(NamedTuple):
    """A relocation that patches the text."""

    offset: int
    type: int
    symbol: str
    addend: int


class Pointer(NamedTuple):
    """A relocation that stores an address of this text in data or in debug information."""

    section: str
    offset: int  # in the text: the symbol's value plus the addend

    @property
    def is_debug(self) -> bool:
        return self.section.startswith((".debug", ".nv_debug"))


class Frame(NamedTuple):
    """An unwind entry of .debug_frame. `binary.frames` reads its program."""

    offset: int
    size: int
    scale: int  # bytes of code for each unit of an advance
    program: bytes
    preamble: bytes = b""  # the rules that hold at its start, from its CIE


class LineFormat(NamedTuple):
    """What a line program's header says about its opcodes."""

    scale: int
    is_statement: bool
    line_base: int
    line_range: int
    opcode_base: int


class LineSequence(NamedTuple):
    """One sequence of a DWARF line program, after its first address. `binary.lines` reads it."""

    section: str
    offset: int
    format: LineFormat
    program: bytes


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    is_entry: bool  # a kernel, and not a separately compiled device function
    text: bytes
    register_count: int
    attributes: tuple[Attribute, ...]  # from .nv.info.<name>
    symbols: tuple[Symbol, ...]
    relocations: tuple[Relocation, ...]
    constants: bytes  # .nv.constant2.<name>, which holds the jump tables
    pointers: tuple[Pointer, ...] = ()
    frames: tuple[Frame, ...] = ()
    lines: tuple[LineSequence, ...] = ()
    # Metadata that may name positions in the text and is not modelled, in words. It forbids moving code.
    obstacles: tuple[str, ...] = ()
    section: int = 0  # the text's section index, since a linked cubin can repeat a name
    shared_size: int = 0  # static, with the KiB that the system reserves

    def origin_of(self, symbol: str) -> int | None:
        """The offset that a relocation's symbol has in this text, or None if it lies elsewhere."""
        if symbol == f".text.{self.name}":
            return 0
        return next((own.offset for own in self.symbols if own.name == symbol), None)
