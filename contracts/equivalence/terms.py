"""Symbolic 32-bit values. They are hash-consed, so two terms are the same value if they are the same int."""

from collections.abc import Hashable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from sass2mlir.graphs import reach
from sass2mlir.isa.operation import Access, Operand, Operation

Term: TypeAlias = int


class Sort(Enum):
    INTEGER = auto()  # detail: its value
    INITIAL = auto()  # detail: the entry block and the register
    JOIN = auto()  # what arrives where paths meet; detail: the block and a slot that holds it
    EPOCH = auto()  # memory, or the active mask, between two effects of a block
    OUTCOME = auto()  # what an effect gives back
    CHOICE = auto()  # arguments: a predicate, the value if it is true, the value if not
    FUNCTION = auto()  # detail: whatever tells it from every other. A number picks one of several results

    __hash__ = object.__hash__


class Head(NamedTuple):
    sort: Sort
    detail: Hashable = None


class Identity(NamedTuple):
    """The detail of an instruction: all that it depends on, but the values in its registers."""

    opcode: str
    modifiers: tuple[str, ...]
    spare: int
    operands: tuple[Operand, ...]  # each register is its file's first, unless it is a constant one
    implicit: tuple[Access, ...]
    shape: tuple[int, int]  # how many registers it reads and writes, since a tuple may run off its file
    symbols: Hashable


class Guard(NamedTuple):
    predicate: Term
    truth: bool


class Terms:
    def __init__(self) -> None:
        self.operations: dict[int, Operation] = {}  # by the number of a head, one with that identity
        self._heads: list[Head] = []
        self._head_numbers: dict[Head, int] = {}
        self._nodes: list[tuple[int, ...]] = []
        self._numbers: dict[tuple[int, ...], Term] = {}
        self._choice = self.intern(Sort.CHOICE)

    def intern(self, sort: Sort, detail: Hashable = None) -> int:
        """A head's number, for `apply`. A head is slow to hash, so its number is worth keeping."""
        head = Head(sort, detail)
        number = self._head_numbers.setdefault(head, len(self._heads))
        if number == len(self._heads):
            self._heads.append(head)
        return number

    def apply(self, *node: int) -> Term:
        """The term with this head's number and these arguments."""
        term = self._numbers.setdefault(node, len(self._nodes))
        if term == len(self._nodes):
            self._nodes.append(node)
        return term

    def make(self, sort: Sort, detail: Hashable, *arguments: Term) -> Term:
        return self.apply(self.intern(sort, detail), *arguments)

    def head(self, term: Term) -> Head:
        return self._heads[self._nodes[term][0]]

    def head_number(self, term: Term) -> int:
        return self._nodes[term][0]

    def arguments(self, term: Term) -> tuple[Term, ...]:
        return self._nodes[term][1:]

    def whole(self, term: Term) -> Term:
        """For one of an instruction's several results, the term of them all. Otherwise the term itself."""
        sort, detail = self.head(term)
        return self._nodes[term][1] if sort is Sort.FUNCTION and isinstance(detail, int) else term

    def symbols_in(self, *roots: Term) -> tuple[Term, ...]:
        """What these are made from, and has no arguments itself."""
        return tuple(sorted(term for term in reach(roots, self.arguments) if not self.arguments(term)))

    def choose(self, predicate: Term, if_true: Term, if_false: Term) -> Term:
        if_true, if_false = self.given(predicate, True, if_true), self.given(predicate, False, if_false)
        return if_true if if_true == if_false else self.apply(self._choice, predicate, if_true, if_false)

    def given(self, predicate: Term, truth: bool, term: Term) -> Term:
        """The term, simplified for a thread in which the predicate has this truth."""
        node = self._nodes[term]
        if node[0] == self._choice and node[1] == predicate:
            return node[2] if truth else node[3]
        return term
