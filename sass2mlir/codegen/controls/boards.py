"""Six scoreboards for all the tokens that are waited for.

Sharing one is safe, but a wait then also waits for the other tokens on it. So two tokens clash by how long
one is expected to fly on where the other is waited for, and each takes the board on which it clashes least.
"""

import math
from collections import defaultdict

from sass2mlir.codegen.controls.flights import Flights, Token, tokens_in
from sass2mlir.codegen.controls.listing import Listing
from sass2mlir.codegen.machine import latencies_of, pipe_of
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.timing.counters import counted_wait

_SWEEPS = 3
_DOUBT = 0.1  # the share of its time in flight by which a token may outlast one that should finish later
_FEWEST_BOARDS = 3


def assign_boards(listing: Listing, flights: Flights) -> None:
    counted = {wait.counter for wait in map(counted_wait, listing.operations) if wait}
    boards: dict[Token, int] = {}
    for token, (index, is_result) in enumerate(flights.owners):
        control = listing.inherited[index]
        if (board := control.write_scoreboard if is_result else control.read_scoreboard) in counted:
            boards[token] = board or 0
    free = [board for board in range(SCOREBOARDS) if board not in counted]
    _colour(listing, flights, boards, free if len(free) >= _FEWEST_BOARDS else list(range(SCOREBOARDS)))
    for token, board in boards.items():
        index, is_result = flights.owners[token]
        listing.change(index, **{"write_scoreboard" if is_result else "read_scoreboard": board})
    _set_waits(listing, flights, boards)


def _colour(listing: Listing, flights: Flights, boards: dict[Token, int], choices: list[int]) -> None:
    awaited = 0
    for tokens in flights.waits.values():
        awaited |= tokens
    clashes = _clashes(listing, flights, awaited)
    hottest_first = sorted(
        (token for token in tokens_in(awaited) if token not in boards),
        key=lambda token: -listing.frequencies[listing.block_of[flights.owners[token][0]]],
    )
    for _ in range(_SWEEPS):
        for token in hottest_first:
            costs = [0.0] * SCOREBOARDS
            for other, cost in clashes[token].items():
                if other in boards:
                    costs[boards[other]] += cost
            boards[token] = min(choices, key=costs.__getitem__)


def _clashes(listing: Listing, flights: Flights, awaited: int) -> dict[Token, dict[Token, float]]:
    latency = [latencies_of(listing.operations[index])[is_result] for index, is_result in flights.owners]
    clock = _clock(listing, flights, latency)
    clashes: dict[Token, dict[Token, float]] = defaultdict(lambda: defaultdict(float))

    def remaining(token: Token, index: int) -> float:
        """Latencies vary with the load on the machine, so some is left at any age."""
        issue = flights.owners[token][0]
        first, second = listing.block_of[issue], listing.block_of[index]
        age = clock[index] - clock[issue]
        if first != second or issue >= index:
            age += clock[listing.spans[first].stop] - clock[listing.spans[second].start]
        share = min(listing.frequencies[first] / listing.frequencies[second], 1)
        return share * latency[token] * math.exp(-age / latency[token])

    def watch(index: int, waited: int, flying: int) -> None:
        own = {token: remaining(token, index) for token in tokens_in(waited)}
        frequency, due = listing.frequencies[listing.block_of[index]], max(own.values())
        for other in tokens_in(flying & awaited):
            left = remaining(other, index)
            cost = frequency * (max(left - due, 0) + _DOUBT * left)
            for token in own.keys() - {other}:
                clashes[token][other] += cost
                clashes[other][token] += cost

    flights.replay(watch)
    return clashes


def _clock(listing: Listing, flights: Flights, latency: list[int]) -> list[float]:
    """Roughly when each instruction issues, in layout order, with the waits for its own block's tokens."""
    clock = [0.0]
    for index, operation in enumerate(listing.operations):
        for token in tokens_in(flights.waits.get(index, 0)):
            issue = flights.owners[token][0]
            if listing.spans[listing.block_of[index]].start <= issue < index:
                clock[index] = max(clock[index], clock[issue] + latency[token])
        clock.append(clock[index] + (pipe_of(operation).interval + 1) / 2)
    return clock


def _set_waits(listing: Listing, flights: Flights, boards: dict[Token, int]) -> None:
    """Leave out a wait for a token that an earlier wait on its board has ended: it could only delay."""
    members, waits = [0] * SCOREBOARDS, dict.fromkeys(flights.waits, 0)
    for token, board in boards.items():
        members[board] |= 1 << token

    def through(number: int, flying: int) -> int:
        for index in listing.spans[number]:
            if index in waits:
                for token in tokens_in(flights.waits[index] & flying):
                    waits[index] |= 1 << boards[token]
                for board in tokens_in(waits[index]):
                    flying &= ~members[board]
            flying |= flights.raised.get(index, 0)
        return flying

    listing.flow(through)
    for index, wait in waits.items():
        listing.change(index, wait=wait)
