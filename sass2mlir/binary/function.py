"""One text section of a cubin with all the metadata that speaks of it, as plain data."""

from dataclasses import dataclass
from typing import NamedTuple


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
