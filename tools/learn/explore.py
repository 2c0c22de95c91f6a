"""Finds every form: sweep the opcode space, learn a form from each word, and follow what turns up."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from sass2mlir.isa.forms import OPCODE_MASK, Form, Record, options_of, parse_form
from tools.learn.describe import learn_form
from tools.learn.probing import Reading, is_reserved, read_all, run_together

_SWEEP_TRIALS = 96  # some opcodes take only one setting of their modifier bits in fifty
_MOST_WAVES = 14
_MOST_FAILURES = 2
# These belong to the graphics pipeline or to the trap handler, and no CUDA program holds them.
_NOT_COMPUTE = (
    *("AL2P", "ALD", "AST", "CCTLT", "CSMTEST", "FOOTPRINT", "IPA", "ISBERD", "ISBEWR", "LDTRAM"),
    *("OUT", "PIXLD", "SETCTAID", "SUQUERY"),
)


def sweep() -> list[int]:
    """Random words for every opcode value, sparse and dense."""
    bits = random.Random(0).getrandbits
    opcodes = [low | high << 91 for low in range(1 << 12) for high in (0, 1)]
    return [
        opcode
        | 7 << 12
        | (bits(19) & (bits(19) if trial & 1 else -1)) << 72
        | (bits(16) << 48) * (trial >> 1 & 1)
        for opcode in opcodes
        for trial in range(_SWEEP_TRIALS)
    ]


def explore(seeds: list[int], say: Callable[[str], None]) -> list[Record]:
    """Earlier seeds are learned from first."""
    records: list[Record] = []
    known: dict[int, list[Form]] = defaultdict(list)
    tried: set[object] = set()
    failures: Counter[object] = Counter()
    queue = [(word, reading) for word, reading in zip(seeds, read_all(seeds), strict=True) if reading]
    for wave in range(_MOST_WAVES):
        queue = [
            (word, reading)
            for word, reading in queue
            if reading.opcode not in _NOT_COMPUTE
            and _attempt(word, reading) not in tried
            and failures[word & OPCODE_MASK, reading.shape] < _MOST_FAILURES
            and not any(options_of(form, word) is not None for form in known[word & OPCODE_MASK])
        ]
        chosen = _one_of_each_shape(queue)
        say(f"wave {wave}: {len(records)} forms so far, {len(chosen)} seeds")
        if not chosen:
            break
        tried.update(_attempt(*seed) for seed in chosen)
        outcomes = run_together((learn_form(*seed) for seed in chosen), read_all)
        for (word, reading), (record, strangers, problem) in zip(chosen, outcomes, strict=True):
            queue += strangers
            if problem:
                failures[word & OPCODE_MASK, reading.shape] += 1
                say(f"  left opaque: {problem}")
            if record and record not in records:
                records.append(record)
                form = parse_form(record)
                known[form.blank & OPCODE_MASK].append(form)
    return records


def _attempt(word: int, reading: Reading) -> object:
    return word & OPCODE_MASK, reading.shape, None if is_reserved(reading.text) else reading.modifiers


def _one_of_each_shape(queue: Iterable[tuple[int, Reading]]) -> list[tuple[int, Reading]]:
    chosen: dict[object, tuple[int, Reading]] = {}
    for word, reading in sorted(queue, key=lambda seed: is_reserved(seed[1].text)):
        chosen.setdefault((word & OPCODE_MASK, reading.shape), (word, reading))
    return list(chosen.values())
