"""Warp-specialized kernels of any size, in the manner of Singe's chemistry. The arithmetic means nothing.

In each step one warp hands a double in each lane to three others. The 16 named barriers take turns, and no
barrier of the whole block comes between the steps: a barrier or a slot is reused only by warps that have
learnt, through other steps, that it is free.
"""

import random
from typing import NamedTuple

import numpy as np

BARRIERS, SLOTS, CONSUMERS, SPECIES = 16, 64, 3, 20
_RESIDENT_THREADS = 1536  # which leaves 40 registers, too few for the species
_RATES = ("exp({} * {})", "log({} + {})", "{} / {}")


class Step(NamedTuple):
    number: int
    producer: int
    consumers: list[int]
    slot: int


def chemistry(seed, warps, steps, fault="ok"):
    """The source of `chemistry(int *p, int n)`, which makes n trips. A fault lies in the middle step."""
    rng, code, slots = random.Random(seed), [[] for _ in range(warps)], []
    for step in _schedule(rng, warps, steps):
        barrier, place = step.number % BARRIERS, f"exchange[slots[{step.number}]]"
        own_fault = fault if step.number == steps // 2 else "ok"
        code[step.producer] += _reaction(rng) + _handoff(f"{place}[lane] = rate;", barrier, own_fault)
        for warp in step.consumers:
            code[warp] += [f"SYNC({barrier});", f"rate = {place}[lane ^ {rng.randrange(32)}];"]
            code[warp] += [_update(rng) for _ in range(3)]
        slots.append(step.slot)
    branches = (f"if (warp == {warp}) {{\n" + "\n".join(lines) + "\n}" for warp, lines in enumerate(code))
    threads = 32 * warps
    return f"""#define SYNC(id) asm volatile("bar.sync " #id ", {32 * (CONSUMERS + 1)};" ::: "memory")
#define ARRIVE(id) asm volatile("bar.arrive " #id ", {32 * (CONSUMERS + 1)};" ::: "memory")
__constant__ int slots[] = {{{", ".join(map(str, slots))}}};
extern "C" __global__ void __launch_bounds__({threads}, {_RESIDENT_THREADS // threads})
chemistry(int *p, int n) {{
  __shared__ volatile double exchange[{SLOTS}][32];
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  double *own = (double *)p + blockIdx.x * {threads * SPECIES} + threadIdx.x, y[{SPECIES}], rate;
  for (int i = 0; i < {SPECIES}; i++) y[i] = own[i * {threads}];
#pragma unroll 1
  for (int k = 0; k < n; k++) {{
    {" else ".join(branches)}
    asm volatile("bar.sync {len(slots) % BARRIERS}, {threads};" ::: "memory");
  }}
  for (int i = 0; i < {SPECIES}; i++) own[i * {threads}] = y[i];
}}
"""


def _schedule(rng, warps, steps):
    """It goes on until every warp knows the next barrier to be free, since they all meet there."""
    finished = np.full((warps, warps), -1)  # the last step that one warp knows another to have consumed
    past, in_slot = [], {}

    def knows_finished(warp, step):
        return finished[warp, step.consumers] >= step.number if step else np.True_

    while True:
        previous = past[-BARRIERS] if len(past) >= BARRIERS else None
        able = [warp for warp in rng.sample(range(warps), warps) if knows_finished(warp, previous).any()]
        if len(past) >= steps and len(able) == warps:
            return past
        able.sort(key=lambda warp: finished[warp, warp] // CONSUMERS)  # so that none falls behind for good
        consumers, producer = able[:CONSUMERS], rng.choice(able[CONSUMERS:])
        slot = next(slot for slot in range(SLOTS) if knows_finished(producer, in_slot.get(slot)).all())
        finished[consumers] = finished[[producer, *consumers]].max(axis=0)
        finished[consumers, consumers] = len(past)
        in_slot[slot] = Step(len(past), producer, consumers, slot)
        past.append(in_slot[slot])


def _handoff(store, barrier, fault):
    arrive = f"ARRIVE({barrier});"
    return {
        "ok": [store, arrive],
        "dropped_arrive": [store],
        "swapped_id": [store, f"ARRIVE({barrier ^ 1});"],
        "late_store": [arrive, store],
    }[fault]


def _reaction(rng):
    rate = rng.choice(_RATES).format(_species(rng), _species(rng))
    return [f"rate = {rate};", *(_update(rng) for _ in range(3))]


def _update(rng):
    return f"{_species(rng)} += rate * {rng.choice([_species(rng), round(rng.uniform(-2, 2), 3)])};"


def _species(rng):
    return f"y[{rng.randrange(SPECIES)}]"
