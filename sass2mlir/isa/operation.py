"""What one instruction does, apart from where it stands and when it issues."""

from collections.abc import Iterable
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.isa.registers import PT, Register

if TYPE_CHECKING:
    from sass2mlir.isa.forms import Form
    from sass2mlir.isa.variants import Variant

WORD_BYTES = 16


class EncodingError(ValueError):
    """No sm_90 word has these fields, or this text."""


class Kind(Enum):
    REGISTER = "register"  # R2, !P0, -|R4|, UR6, B1
    INTEGER = "integer"  # `value` is as printed, so it may be negative
    F16 = "f16"  # the four float kinds hold their bits in `value`, so NaN payloads survive
    BF16 = "bf16"
    F32 = "f32"
    F64 = "f64"  # the high 32 bits; the low ones are zero
    CONSTANT = "constant"  # c[bank][register + value]
    BINDLESS = "bindless"  # cx[uniform register][register + value]
    ADDRESS = "address"  # [register + uniform register + value]
    DESCRIBED = "described"  # desc[uniform register][register + value]
    DESCRIPTOR = "descriptor"  # desc[uniform register]
    MATRICES = "matrices"  # gdesc[uniform register]: the descriptors of A and B
    OFFSET = "offset"  # a code position: `value` is in bytes from the next instruction
    NAME = "name"  # SR_TID.X, gsb0, PR, SB0, 2D: the name is marks[0]

    __hash__ = object.__hash__  # Enum's own runs in Python, and operands are hashed by the million


class Operand(NamedTuple):
    kind: Kind
    registers: tuple[Register, ...] = ()  # in the order written; each is the first of its tuple
    value: int = 0
    bank: int = 0
    marks: tuple[str, ...] = ()  # "-", "|", "~" and "!", then suffixes such as ".H0_H0" and ".64"


def sorted_marks(marks: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(marks, key=lambda mark: (mark.startswith("."), mark)))


def register(which: Register, *marks: str) -> Operand:
    return Operand(Kind.REGISTER, (which,), marks=sorted_marks(marks))


def opposite(predicate: Operand) -> Operand:
    return predicate._replace(marks=() if predicate.marks else ("!",))


ALWAYS = register(PT)
GUARD, IMPLICIT = -1, -2


class Access(NamedTuple):
    """A run of consecutive registers that an instruction reads or writes."""

    first: Register
    width: int
    operand: int  # an index into `Operation.operands`, or GUARD, or IMPLICIT


class Effects(NamedTuple):
    """Every register that an instruction touches. RZ, URZ, PT and UPT are left out."""

    uses: tuple[Access, ...]  # the guard first, then by operand, then the implicit ones
    defs: tuple[Access, ...]
    reads: tuple[Register, ...]  # `uses` register by register, repeats included
    writes: tuple[Register, ...]
    read_mask: int
    write_mask: int
    keeps_old: bool  # the writes are only possible (a guard, an outside call), so they kill nothing


class Operation(NamedTuple):
    """Made only by `decode`, `build` and `parse`, so each one has an encoding."""

    opcode: str  # "FFMA"; empty for an opaque word
    modifiers: tuple[str, ...]  # ("FTZ", "RZ")
    operands: tuple[Operand, ...]  # all of them, also those that the text leaves out (a PT result)
    guard: Operand
    spare: int  # bits that no field owns, where they differ from ptxas's; all of an opaque word's bits
    # The rest follows from those.
    effects: Effects  # an opaque word may read and write anything
    form: "Form | None"
    variant: "Variant | None"  # shared by the operations that differ only in their guards and numbers
    digest: int

    def __hash__(self) -> int:
        return self.digest

    def __repr__(self) -> str:
        return f"Operation{self[:5]}"

    @property
    def known(self) -> bool:
        return bool(self.opcode)

    @property
    def guarded(self) -> bool:
        return self.guard != ALWAYS
