"""Random FP32 sequences, against which the formula for throughput is held. Each is known by its seed."""

import random

_LENGTH = 60
_SLOTS = {"FFMA": (0, 1, 2), "FMUL": (0, 1), "FADD": (0, 2)}
_SOURCES, _RESULTS = range(8, 24), range(24, 30)


def sequence(seed: int) -> str:
    chance = random.Random(seed)
    fused = chance.choice((1, 0.8, 0.5, 0.2))
    sharing = chance.choice((0, 0.2, 0.4, 0.6))
    balancing = chance.choice((0, 0.5, 1))
    stalling = chance.choice((0, 0, 0.1, 0.3, 0.7))
    yielding = chance.choice((0, 0, 0.05, 0.2, 0.5))
    opcodes = ["FFMA" if chance.random() < fused else chance.choice(("FMUL", "FADD")) for _ in range(_LENGTH)]
    reads: list[dict[int, int]] = []
    for opcode in opcodes:
        reads.append(_sources(chance, _SLOTS[opcode], reads[-1] if reads else {}, sharing, balancing))
    lines = []
    for index, opcode in enumerate(opcodes):
        yields = chance.random() < yielding
        stall = chance.randint(2, 4) if chance.random() < stalling else 1
        sources = (
            f"R{number}{'.reuse' * (not yields and _is_read_next(reads[index + 1 :], slot, number))}"
            for slot, number in reads[index].items()
        )
        lines.append(f"{opcode} R{chance.choice(_RESULTS)}, {', '.join(sources)} /{stall}{'y' * yields}")
    return "; ".join(lines)


def _sources(
    chance: random.Random, slots: tuple[int, ...], before: dict[int, int], sharing: float, balancing: float
) -> dict[int, int]:
    chosen: dict[int, int] = {}
    bank = chance.randrange(2)
    for slot in slots:
        if slot in before and chance.random() < sharing:
            chosen[slot] = before[slot]
        else:
            bank = 1 - bank if chance.random() < balancing else chance.randrange(2)
            chosen[slot] = chance.choice(_SOURCES[bank::2])
    return chosen


def _is_read_next(later: list[dict[int, int]], slot: int, number: int) -> bool:
    same_entry = (reads[slot] for reads in later if slot in reads and reads[slot] % 2 == number % 2)
    return next(same_entry, None) == number
