"""Takes from ptxas's output what nvdisasm cannot tell: the bits that leave no trace in the text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa.forms import GUARD_FIELD, OPCODE_MASK, Form, Record, options_of, parse_form
from tools.learn.probing import body_of


def emitted_words(cubins: Iterable[Path]) -> Counter[int]:
    """From each cubin, one word for each combination of opcode and modifier bits, with its count."""
    words: Counter[int] = Counter()
    for cubin in cubins:
        text = b"".join(function.text for function in read_cubin(cubin).functions)
        halves = np.frombuffer(text, "<u8").reshape(-1, 2)
        keys = halves[:, 0] & 0xFFF | (halves[:, 1] >> 8 & (1 << 30) - 1) << 12
        _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
        for first, count in zip(firsts.tolist(), counts.tolist(), strict=True):
            words[body_of(int.from_bytes(text[16 * first : 16 * first + 16], "little"))] += count
    return words


def adopt_habits(records: list[Record], words: Mapping[int, int]) -> list[Record]:
    """Fill each form's unowned bits as ptxas does, and put first what ptxas prefers."""
    records = sorted(records, key=lambda record: -len(record["operands"]))
    forms = [parse_form(record) for record in records]
    by_bits = defaultdict(list)
    for form in forms:
        by_bits[form.blank & OPCODE_MASK].append(form)
    examples: dict[Form, Counter[int]] = defaultdict(Counter)
    for word, count in words.items():
        if found := next((f for f in by_bits[word & OPCODE_MASK] if options_of(f, word) is not None), None):
            examples[found][word] = count
    fills = {form: _commonest(seen, _unowned(form))[0] for form, seen in examples.items()}
    for form, record in zip(forms, records, strict=True):
        record["attested"] = form in fills
        record["blank"] = hex(form.blank | (fills[form] if form in fills else _borrowed(form, fills)))
        for choice, table in zip(form.choices, record["choices"], strict=True):
            used = {choice.field.extract(bits) for bits in _commonest(examples[form], choice.field.mask)}
            table["values"] = _preferring(table["values"], used)
    return sorted(
        records,
        key=lambda r: (r["opcode"], not r["attested"], -len(r["operands"]), int(r["blank"], 16) & 0xFFF),
    )


def _unowned(form: Form) -> int:
    owned = form.mask | GUARD_FIELD.mask | form.operand_mask
    return body_of((1 << 128) - 1) & ~owned & ~sum(choice.field.mask for choice in form.choices)


def _commonest(words: Counter[int], mask: int) -> list[int]:
    counts: Counter[int] = Counter()
    for word, count in words.items():
        counts[word & mask] += count
    return [bits for bits, _ in counts.most_common()]


def _borrowed(form: Form, fills: dict[Form, int]) -> int:
    """The unowned bits of the most similar form that ptxas emits."""
    relatives = [other for other in fills if other.opcode == form.opcode]
    nearest = min(
        relatives, key=lambda other: ((_unowned(other) ^ _unowned(form)) >> 72).bit_count(), default=None
    )
    return fills[nearest] & _unowned(form) if nearest else 0


def _preferring(values: dict[int, str], used: set[int]) -> dict[int, str]:
    """Move a value that ptxas uses ahead of the others that read the same."""
    first_of_text: dict[str, int] = {}
    for value, text in values.items():
        first_of_text.setdefault(text, value)
    return dict(sorted(values.items(), key=lambda item: (first_of_text[item[1]], item[0] not in used)))
