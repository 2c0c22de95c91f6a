"""The unknowns of a trace. A symbol's name says which threads share its value."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from sass2mlir.isa.meaning.formula import FALSE, TRUE, Expr, Primitive, make

_LAUNCH_WIDE = ("c[", "pointer ", "SR_SWINHI")
_BLOCK_WIDE = (*_LAUNCH_WIDE, "SR_CTAID", "SR_Cga")
_UNFOLLOWED = "?"


def symbol(name: str, width: int = 32) -> Expr:
    return make(Primitive.SPECIAL, width, (), name)


THREAD = tuple(symbol(f"SR_TID.{axis}") for axis in "XYZ")
BLOCK = tuple(symbol(f"SR_CTAID.{axis}") for axis in "XYZ")
LANE = symbol("SR_LANEID")


def constant(offset: int, bank: int = 0) -> Expr:
    return symbol(f"c[{bank}][{offset:#x}]")


def constant_offset(leaf: Expr) -> int | None:
    """Of a word of bank 0."""
    return int(leaf.detail[5:-1], 16) if leaf.detail.startswith("c[0][") else None


def pointer(number: int) -> Expr:
    return symbol(f"pointer {number}", 64)


def unfollowed(name: str, width: int = 32) -> Expr:
    """Loaded data, or any other value that the trace knows nothing of."""
    return symbol(_UNFOLLOWED + name, width)


def is_pointer(leaf: Expr) -> bool:
    return bool(leaf.detail.startswith("pointer "))


def is_followed(value: Expr) -> bool:
    return not any(leaf.detail.startswith(_UNFOLLOWED) for leaf in leaves(value))


def is_block_wide(value: Expr) -> bool:
    return all(leaf.detail.startswith(_BLOCK_WIDE) for leaf in leaves(value))


class _Parts:
    """Gathers the parts of a value that are of one kind. A value may be deeper than Python's stack."""

    def __init__(self, is_wanted: Callable[[Expr], bool]) -> None:
        self._is_wanted = is_wanted
        self._below: WeakKeyDictionary[Expr, frozenset[Expr]] = WeakKeyDictionary()

    def __call__(self, value: Expr) -> frozenset[Expr]:
        below, pending = self._below, [value]
        while value not in below:
            node = pending.pop()
            if missing := [argument for argument in node.arguments if argument not in below]:
                pending += (node, *missing)
            else:
                below[node] = frozenset().union(*map(self, node.arguments))
        return below[value] | {value} if self._is_wanted(value) else below[value]


leaves = _Parts(lambda node: node.primitive is Primitive.SPECIAL)
products = _Parts(lambda node: node.primitive is Primitive.MULTIPLY and node.arguments[1].value is None)


class Substitution:
    """Puts values in the places of symbols, and remembers what it has made."""

    def __init__(self, value_of: Callable[[Expr], Expr]) -> None:
        self._value_of = value_of
        self._made: dict[Expr, Expr] = {}

    @staticmethod
    def of(values: dict[Expr, Expr]) -> "Substitution":
        return Substitution(lambda leaf: values.get(leaf, leaf))

    @staticmethod
    def given(truth: Expr) -> "Substitution":
        """It settles the choices that the truth plainly decides."""
        substitution, pending = Substitution(lambda leaf: leaf), [(truth, TRUE)]
        while pending:
            part, value = pending.pop()
            substitution._made[part] = value if part.value is None else part
            if part.primitive is Primitive.NOT:
                pending.append((part.arguments[0], ~value))
            elif part.primitive is (Primitive.AND if value is TRUE else Primitive.OR):
                pending += ((each, value) for each in part.arguments if each not in substitution._made)
        return substitution

    def __call__(self, value: Expr) -> Expr:
        made, pending = self._made, [value]
        while value not in made:
            node = pending.pop()
            if not node.arguments:
                made[node] = self._value_of(node) if node.value is None else node
            elif missing := [argument for argument in node.arguments if argument not in made]:
                pending += (node, *missing)
            else:
                arguments = tuple([made[argument] for argument in node.arguments])
                made[node] = make(node.primitive, node.width, arguments, node.detail)
        return made[value]


def in_another_thread(*, of_this_block: bool) -> Substitution:
    """The same value as some second thread has it, which may yet be the same thread."""
    common = _BLOCK_WIDE if of_this_block else _LAUNCH_WIDE
    return Substitution(
        lambda leaf: leaf if leaf.detail.startswith(common) else symbol(f"{leaf.detail}'", leaf.width)
    )


def differs(indices: tuple[Expr, ...], other: Substitution) -> Expr:
    return any_of(*(~index.equals(other(index)) for index in indices))


def all_of(*truths: Expr) -> Expr:
    result = TRUE
    for truth in truths:
        result &= truth
    return result


def conjuncts(truth: Expr) -> frozenset[Expr]:
    """It holds just if all of these do."""
    found, pending = set(), [truth]
    while pending:
        if (part := pending.pop()) not in found:
            found.add(part)
            pending += part.arguments if part.primitive is Primitive.AND else ()
    return frozenset(part for part in found if part.primitive is not Primitive.AND)


def any_of(*truths: Expr) -> Expr:
    result = FALSE
    for truth in truths:
        result |= truth
    return result
