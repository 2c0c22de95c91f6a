"""The instructions with which a draft takes bytes to its carriers, and from them."""

from collections.abc import Iterator

from sass2mlir.errors import RefusalError
from sass2mlir.isa import codec, text
from sass2mlir.isa.operation import ALWAYS, Operand, Operation
from sass2mlir.isa.registers import NAME_OF, RZ, Register
from sass2mlir.kernel.draft import carriers_of
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.outline import Outline
from sass2mlir.machine.memory import WORD

_SECOND = 4  # in a selector of PRMT, the lowest byte of its second source
_SIGN = 8  # and the flag that spreads a byte's sign


class Carriers:
    def __init__(self, kernel: Kernel) -> None:
        self._has_calls = bool(kernel.analysis(Outline).callees)
        self._all = self._free = kernel.analysis(carriers_of)[1:]  # the first is the listing's

    def take(self, words: int = 1) -> Register:
        """The first of an aligned tuple."""
        first = self._free.start + -self._free.start % words
        if first + words > self._free.stop:
            raise RefusalError("no register is left to carry a value in")
        self._free = range(first + words, self._free.stop)
        return first

    def cleared(self) -> list[Operation]:
        """For the entry. A return leads to every site, so what outlives a call seems to be live before it.

        The allocator cannot move what is live at the entry. Those that were not needed go as dead code.
        """
        return [move(each, RZ) for each in range(self._all.start, self._free.start) if self._has_calls]


def instruction(template: str, *registers: Register, guard: Operand = ALWAYS) -> Operation:
    operation = text.parse(template.format(*(NAME_OF[each] for each in registers)))
    return operation if guard == ALWAYS else codec.rebuild(operation, guard=guard)


def move(target: Register, source: Register, guard: Operand = ALWAYS) -> Operation:
    return instruction("MOV {}, {}", target, source, guard=guard)


def unpacked(
    target: Register, source: Register, part: range, signed: bool, guard: Operand = ALWAYS
) -> Operation:
    """As a load would leave these bytes of the word."""
    if len(part) == WORD:
        return move(target, source, guard)
    chosen = [*part, *[part[-1] | _SIGN if signed else _SECOND] * (WORD - len(part))]
    return instruction(f"PRMT {{}}, {{}}, {_selector(chosen)}, RZ", target, source, guard=guard)


def packed(target: Register, source: Register, part: range, is_first: bool) -> Operation:
    """The source's low bytes go to this part of the word. The first to come need not keep the others."""
    if len(part) == WORD:
        return move(target, source)
    chosen = (byte - part.start if byte in part else _SECOND + byte for byte in range(WORD))
    return instruction(
        f"PRMT {{}}, {{}}, {_selector(chosen)}, {'RZ' if is_first else '{}'}", target, source, target
    )


def words_in(start: int, size: int) -> Iterator[tuple[int, range]]:
    """Of an aligned run of bytes: each word that it touches, and which bytes of that."""
    for at in range(start, start + size, WORD):
        yield at // WORD, range(at % WORD, at % WORD + min(size, WORD))


def _selector(chosen: Iterator[int] | list[int]) -> str:
    return hex(sum(byte << 4 * position for position, byte in enumerate(chosen)))
