"""Threads and shared bytes, in words."""

from typing import NamedTuple

from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads


def who(machine: Machine, threads: Threads | int) -> str:
    """A thread's number counts through its block, x first. Of several blocks, only the first is named."""
    threads = threads if isinstance(threads, Threads) else Threads.span(int(threads), 1)
    block, part = next(threads.split(machine.block_threads))
    own = Threads.of(part.bits >> block * machine.block_threads)
    return f"thread{'s' * (own.count > 1)} {own}{_rank(machine, block)}"


def where(machine: Machine, start: int, end: int) -> str:
    """By their addresses in their block's shared memory."""
    block, first = divmod(int(start), machine.shared.pitch)
    return f"{bytes_at(first, first + end - start)}{_rank(machine, block)}"


class Span(NamedTuple):
    """`where`, put off until its text is needed."""

    machine: Machine
    start: int
    end: int

    def __str__(self) -> str:
        return where(*self)


def bytes_at(start: int, end: int) -> str:
    return f"byte {start:#x}" if end - start == 1 else f"bytes {start:#x}-{end - 1:#x}"


def mbarrier_at(machine: Machine, offset: int) -> str:
    block, address = divmod(offset, machine.shared.pitch)
    return f"the mbarrier at {address:#x}{_rank(machine, block)}"


def _rank(machine: Machine, block: int) -> str:
    return f" of rank {block}" if len(machine.blocks) > 1 else ""
