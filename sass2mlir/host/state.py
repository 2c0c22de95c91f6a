"""What is known at one point of the code: registers, the stack, and what unseen code can reach.

Machine code does not show where one local variable ends and the next begins. So once an address in a frame
escapes, the whole frame has, and any call or any store through an unknown pointer may change all of it.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from sass2mlir.host.arithmetic import Flags
from sass2mlir.host.image import WORD
from sass2mlir.host.values import (
    UNKNOWN,
    Choice,
    Value,
    assume,
    choose,
    extract,
    insert,
    merge,
)

Span = tuple[int, int]
Words = dict[int, Value]  # what is absent is unknown
Configuration = tuple[Value, ...]
LOST: Configuration = ()  # any number of configurations, of which nothing is known


@dataclass(slots=True)
class State:
    registers: Words
    stack: Words  # by address, a multiple of 8
    escaped: frozenset[Span] = frozenset()
    pending: tuple[Configuration, ...] = ()  # pushed by <<<>>>, and not yet popped by a stub
    flags: Flags | None = None
    outgoing: bool = False  # whether the top of the stack was written since the last call: it is an argument

    def copy(self) -> "State":
        return State(
            self.registers.copy(), self.stack.copy(), self.escaped, self.pending, self.flags, self.outgoing
        )

    def load(self, address: int, size: int) -> Value:
        skip = address % WORD
        first = min(size, WORD - skip)
        value = extract(self.stack.get(address - skip, UNKNOWN), 8 * skip, first)
        return (
            value
            if first == size
            else insert(value, 8 * first, size - first, self.load(address + first, size - first))
        )

    def store(self, address: int, size: int, value: Value) -> None:
        skip = address % WORD
        first = min(size, WORD - skip)
        self.stack[address - skip] = insert(self.stack.get(address - skip, UNKNOWN), 8 * skip, first, value)
        if first < size:
            self.store(address + first, size - first, extract(value, 8 * first, size - first))

    def contents(self, span: Span) -> list[Value]:
        return [value for address, value in self.stack.items() if span[0] - WORD < address < span[1]]

    def forget(self, span: Span) -> None:
        low, high = span
        for address in [each for each in self.stack if low - WORD < each < high]:
            start, end = max(address, low), min(address + WORD, high)
            if end - start == WORD:
                del self.stack[address]
            else:
                self.store(start, end - start, UNKNOWN)

    def forget_escaped(self) -> None:
        for span in self.escaped:
            self.forget(span)

    def has_escaped(self, address: int, size: int) -> bool:
        return any(low < address + size and address < high for low, high in self.escaped)

    def assuming(self, tag: Hashable, keys: list[Hashable]) -> "State":
        """A copy in which the choice with this tag went one of these ways."""

        def narrow(value: Value) -> Value:
            narrowed = assume(value, tag, keys) if isinstance(value, Choice) else None
            return value if narrowed is None else narrowed

        return replace(
            self,
            registers={word: narrow(value) for word, value in self.registers.items()},
            stack={address: narrow(value) for address, value in self.stack.items()},
            pending=tuple(tuple(map(narrow, configuration)) for configuration in self.pending),
        )


def join(tag: Hashable, states: dict[Hashable, State]) -> State:
    """The state where paths meet, in which a value that differs is a choice between the paths."""
    return _combine(list(states.values()), lambda values: choose(tag, list(zip(states, values, strict=True))))


def widen(states: list[State]) -> State:
    """The state at the head of a loop. It has no new choice, since each round would make it anew."""
    return _combine(states, merge)


def _combine(states: list[State], meet: Callable[[list[Value]], Value]) -> State:
    first = states[0]
    if len(states) == 1:
        return first.copy()

    def agreed(values: list[Value]) -> Value:
        return values[0] if values.count(values[0]) == len(values) else meet(values)

    def words(tables: list[Words]) -> Words:
        result = tables[0].copy()
        differing = {key for table in tables[1:] for key in _differences(tables[0], table)}
        for key in differing:
            result[key] = meet([table.get(key, UNKNOWN) for table in tables])
            if result[key] == UNKNOWN:
                del result[key]
        return result

    shapes = {tuple(map(len, state.pending)) for state in states}
    levels = zip(*(state.pending for state in states), strict=True)
    pending = (tuple(agreed(list(field)) for field in zip(*level, strict=True)) for level in levels)
    return State(
        words([state.registers for state in states]),
        words([state.stack for state in states]),
        first.escaped.union(*(state.escaped for state in states)),
        tuple(pending) if len(shapes) == 1 else (LOST,),
        first.flags if all(state.flags == first.flags for state in states) else None,
        any(state.outgoing for state in states),
    )


def _differences(one: Words, other: Words) -> list[int]:
    changed = [key for key, value in one.items() if other.get(key) is not value and other.get(key) != value]
    return [*changed, *(other.keys() - one.keys())]
