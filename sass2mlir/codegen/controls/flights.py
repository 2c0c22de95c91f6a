"""What each instruction must wait for, as if there were a scoreboard for every one.

A *token* is one bit of a mask. It stands for the reads, or for the result, of an instruction in flight.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypeAlias

from sass2mlir.codegen.controls.listing import Listing
from sass2mlir.codegen.controls.obligations import obligations
from sass2mlir.isa.registers import FILE_OF, registers_in
from sass2mlir.isa.timing.gaps import is_landmark
from sass2mlir.isa.timing.profile import PROMPT_RESULTS, Profile
from sass2mlir.isa.timing.units import WGMMA
from sass2mlir.kernel.gatherings import gatherings

Token: TypeAlias = int
# Told of each wait: the instruction, the tokens that it waits for, and those that stay in flight.
Watcher: TypeAlias = Callable[[int, int, int], None]
tokens_in: Callable[[int], Iterator[Token]] = registers_in
# ptxas often relies on the order of these. Others get a scoreboard of their own.
_SURELY_QUEUED = frozenset(
    "DMMA F2F F2I FRND I2F LD LDG LDGSTS LDL LDS LDSM MUFU SHFL ST STG STL STS STSM".split()  # noqa: SIM905
)


class Flights:
    def __init__(self, listing: Listing, *, wait_at_once: bool) -> None:
        self._listing = listing
        self.owners: list[tuple[int, bool]] = []  # by token: its instruction, and whether it is a result
        self.raised: dict[int, int] = defaultdict(int)  # by instruction
        self._ended: list[int] = []  # by token: all of its block that has finished once it has
        self._readers, self._writers = [0] * len(FILE_OF), [0] * len(FILE_OF)  # by register
        self._queued: dict[tuple[str | None, bool], int] = defaultdict(int)
        for number in listing.order:
            self._issue_tokens(listing.spans[number])
        self._stores = sum(
            bits for index, bits in self.raised.items() if listing.profiles[index].name.startswith("ST")
        )
        self._owed = (
            dict.fromkeys(listing.indices(), -1) if wait_at_once else obligations(listing, self.owners)
        )
        for index, step in enumerate(listing.intent.steps):
            if step.origin in listing.source.analysis(gatherings):  # another stretch's waits will not be ours
                self._owed[index] = -1
        self._hazards = {index: self._conflicts(index) for index in listing.indices()}
        self.waits: dict[int, int] = defaultdict(int)  # by instruction
        self._entering = listing.flow(self._through)

    def replay(self, watcher: Watcher) -> None:
        for number, flying in self._entering.items():
            self._through(number, flying, watcher)

    def _issue_tokens(self, span: range) -> None:
        earlier: dict[tuple[str | None, bool], int] = defaultdict(int)  # in this block, by queue
        for index in span:
            profile, control = self._listing.profiles[index], self._listing.inherited[index]
            reads, writes = (0, 0) if profile.unit is WGMMA else (profile.held_reads, profile.held_writes)
            prompt = writes & PROMPT_RESULTS.get(profile.name, 0)
            read_queue, write_queue = _queues(profile)
            orders_memory = is_landmark(profile)
            if reads or prompt or (orders_memory and control.read_scoreboard is not None):
                self._add(index, False, read_queue, reads, prompt, earlier)
            if writes ^ prompt or (orders_memory and control.write_scoreboard is not None):
                self._add(index, True, write_queue, 0, writes ^ prompt, earlier)

    def _add(
        self,
        index: int,
        is_result: bool,
        queue: str | None,
        reads: int,
        writes: int,
        earlier: dict[tuple[str | None, bool], int],
    ) -> None:
        bit = 1 << len(self.owners)
        self.owners.append((index, is_result))
        self.raised[index] |= bit
        for register in registers_in(reads):
            self._readers[register] |= bit
        for register in registers_in(writes):
            self._writers[register] |= bit
        if queue and (is_result or not writes):
            earlier[queue, is_result] |= bit
            self._queued[queue, is_result] |= bit
        read_queue = _queues(self._listing.profiles[index])[0]
        self._ended.append(self.raised[index] | earlier[read_queue, False] | earlier[queue, is_result])

    def _conflicts(self, index: int) -> int:
        profile = self._listing.profiles[index]
        (read_queue, write_queue), needed, overwritten = _queues(profile), 0, 0
        for register in self._listing.operations[index].effects.reads:
            needed |= self._writers[register]
        for register in registers_in(profile.writes):
            overwritten |= self._writers[register] | self._readers[register]
        if overwritten and (read_queue or write_queue):
            # ptxas lets a global load overwrite what another load has yet to read, but not what a store has.
            reads_first = self._queued[read_queue, False] & (-1 if write_queue else ~self._stores)
            overwritten &= ~(reads_first | self._queued[write_queue, True])
        return needed | overwritten

    def _through(self, number: int, flying: int, watcher: Watcher | None = None) -> int:
        """Waits are only ever added, so going round a loop again comes to an end."""
        profiles, own = self._listing.profiles, 0  # the tokens that this block has raised so far
        guarded: dict[int, int] = {}  # those of them that only some threads did, by guard
        for index in self._listing.spans[number]:
            profile = profiles[index]
            pending = flying & (
                self._hazards[index] & ~guarded.get(-profile.guard, 0) | self._owed.get(index, 0)
            )
            if pending or index in self.waits:
                flying = self._wait(index, flying, pending, own)
                if watcher:
                    watcher(index, self.waits[index], flying)
            if raised := self.raised.get(index):
                if profile.guard and not flying & raised and not profile.orders:
                    guarded[profile.guard] = guarded.get(profile.guard, 0) | raised
                flying, own = flying | raised, own | raised
            if guarded:
                guarded = {
                    guard: mask for guard, mask in guarded.items() if not profile.writes >> abs(guard) & 1
                }
        return flying

    def _wait(self, index: int, flying: int, pending: int, own: int) -> int:
        for token in tokens_in(self.waits[index]):
            flying &= ~self._ended_by(token, own)
        while pending := pending & flying:
            token = (pending & own or pending).bit_length() - 1  # the latest may end the others
            self.waits[index] |= 1 << token
            flying &= ~self._ended_by(token, own)
        return flying

    def _ended_by(self, token: Token, own: int) -> int:
        """A token from the last trip round a loop says nothing of those that this trip has raised."""
        return self._ended[token] if own >> token & 1 else self._ended[token] & ~own


def _queues(profile: Profile) -> tuple[str | None, str | None]:
    return (
        (profile.unit.read_queue, profile.unit.write_queue)
        if profile.name in _SURELY_QUEUED
        else (None, None)
    )
