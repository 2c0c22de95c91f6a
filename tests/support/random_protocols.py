"""Seeded protocols. Each is built to be about right, and most are then perturbed."""

import random
from dataclasses import replace

from tests.support.protocols import EVERYONE, Arrive, Bar, Init, Load, Store, Wait

_WORDS, _VALUES, _BARRIERS, _BYTES = 3, 4, 3, 16


def generate(family, seed):
    rng = random.Random(seed)
    while True:
        protocol = [[] for _ in range(rng.randint(2, 4))]
        FAMILIES[family](rng, protocol)
        for _ in range(rng.choice((0, 0, 1, 1, 1, 2))):
            _perturb(rng, protocol)
        rng.shuffle(protocol)  # the checker runs the warps in one order
        if _is_in_scope(protocol):
            return protocol


def _is_in_scope(protocol):
    """`barriers` also rejects arrivals at a barrier that no instruction waits for, even harmless ones."""
    operations = [each for warp in protocol for each in warp]
    bars = [each for each in operations if isinstance(each, Bar)]
    return {bar.number for bar in bars} == {bar.number for bar in bars if bar.waits}


def _named(rng, protocol):
    """In each round, some warps meet at a barrier, and one hands a word to those that wait."""
    lanes = rng.choice(((0,), (0,), (0, 1)))
    for _ in range(rng.randint(1, 4)):
        members = rng.sample(protocol, rng.randint(2, len(protocol)))
        number, word, waiters = rng.randrange(_BARRIERS), rng.randrange(_WORDS), rng.randint(1, len(members))
        rng.choice(members).append(Store(word, rng.randrange(_VALUES), rng.choice(lanes)))
        odds_of_no_count = 0.7 if waiters == len(protocol) else 0.1 * (len(members) == len(protocol))
        for warp in members[:waiters]:
            warp.append(Bar(number, EVERYONE if rng.random() < odds_of_no_count else len(members)))
            warp += [Load(word, rng.choice(lanes))] * (rng.random() < 0.6)
        for warp in members[waiters:]:
            warp.append(Bar(number, len(members), waits=False))


def _block_wide(rng, protocol):
    """`__syncthreads()`, while warps exit one by one."""
    live = list(protocol)
    for _ in range(rng.randint(1, 3)):
        number, word = rng.randrange(2), rng.randrange(_WORDS)
        for warp in rng.sample(live, min(len(live), rng.choice((1, 1, 1, 2)))):
            warp.append(Store(word, rng.randrange(2)))
        if len(live) > 1 and rng.random() < 0.4:
            live.pop()
        for warp in live:
            warp += [Bar(number), *[Load(word)] * (rng.random() < 0.6)]


def _handoffs(rng, protocol):
    """In each round, some warps end a phase of an mbarrier, and one hands a word to those that wait."""
    counts = [rng.randint(1, 2) for _ in range(rng.randint(1, _BARRIERS))]
    _initialize(protocol, counts)
    phases, informed = [0] * len(counts), protocol
    for _ in range(rng.randint(1, 4)):
        number, word = rng.randrange(len(counts)), rng.randrange(_WORDS)
        senders = rng.choices(informed, k=counts[number])
        senders[0].append(Store(word, rng.randrange(_VALUES)))
        for warp in senders:
            _arrive(rng, number, warp, rng.choice(informed))
        informed = rng.sample(protocol, rng.randint(1, 2))
        for warp in informed:
            warp += [Wait(number, phases[number] % 2), *[Load(word)] * (rng.random() < 0.6)]
        phases[number] += 1


def _pipeline(rng, protocol):
    """A producer fills a ring of stages, each with an mbarrier for full and one for empty."""
    del protocol[3:]
    (producer, *consumers), stages = protocol, rng.randint(1, 2)
    _initialize(protocol, [1, len(consumers)] * stages)
    for step in range(rng.randint(2, 3)):
        lap, stage = divmod(step, stages)
        full, empty = 2 * stage, 2 * stage + 1
        producer += [Wait(empty, (lap + 1) % 2), Store(stage, step)]
        _arrive(rng, full, producer, producer)
        for warp in consumers:
            warp += [Wait(full, lap % 2), Load(stage), Arrive(empty)]


def _initialize(protocol, counts):
    protocol[0] += (Init(number, count) for number, count in enumerate(counts))
    for warp in protocol:
        warp.append(Bar(0))


def _arrive(rng, number, warp, deliverer):
    """Sometimes with bytes, which are announced with the arrival or before it."""
    if rng.random() < 0.75:
        warp.append(Arrive(number))
    else:
        warp += rng.choice(([Arrive(number, 1, _BYTES)], [Arrive(number, 0, _BYTES), Arrive(number)]))
        deliverer.append(Arrive(number, 0, -_BYTES))


def _perturb(rng, protocol):
    warp = rng.choice(protocol)
    if not warp:
        return
    at = rng.randrange(len(warp))
    match rng.choice(("drop", "delay", "repeat", "exit", "give", "peek", "alter", "alter")):
        case "drop":
            del warp[at]
        case "delay":
            warp.insert(at + 1, warp.pop(at))
        case "repeat" if not isinstance(warp[at], Init):
            warp.insert(rng.randint(at, len(warp)), warp[at])
        case "exit":
            del warp[at:]
        case "give":
            other = rng.choice(protocol)
            other.insert(rng.randint(0, len(other)), warp.pop(at))
        case "peek":
            warp.insert(at + 1, Load(rng.randrange(_WORDS)))
        case "alter":
            warp[at] = _altered(rng, warp[at], len(protocol))


def _altered(rng, operation, warps):
    match operation:
        case Bar():
            waits = rng.random() < 0.6  # BAR.ARV needs a count
            count = rng.choice((operation.warps, rng.randint(0, warps)))
            number = rng.choice((operation.number, rng.randrange(_BARRIERS)))
            return Bar(number, count if waits else count or warps, waits)
        case Load() | Store():
            return replace(operation, word=rng.randrange(_WORDS))
        case Init():
            return replace(operation, arrivals=rng.randint(1, 3))
        case Arrive(number):
            return rng.choice((Arrive(number, 2), Arrive(number, 1, _BYTES), Arrive(number ^ 1)))
        case Wait(number, parity):
            return Wait(number, 1 - parity)


FAMILIES = {"named": _named, "block_wide": _block_wide, "handoffs": _handoffs, "pipeline": _pipeline}
