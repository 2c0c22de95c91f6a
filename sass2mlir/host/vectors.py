"""The SSE and AVX instructions with which compilers copy and pack a launch's fields."""

from collections.abc import Callable

from sass2mlir.host.image import WORD
from sass2mlir.host.instructions import VECTOR_WORDS, VECTORS, Immediate, Memory, Operand, Register
from sass2mlir.host.machine import Machine
from sass2mlir.host.values import Value, extract, insert, made_from

Words = list[Value]
Shuffle = Callable[..., Words]  # from the operands that follow the target; an immediate comes as an int
Meaning = Callable[..., None]
_WHOLE = (
    *("movaps", "movups", "movapd", "movupd"),
    *(f"movdq{kind}" for kind in ("a", "u", "a32", "a64", "u8", "u16", "u32", "u64")),
)


def _is_vector(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.word >= VECTORS


def read_words(machine: Machine, operand: Operand) -> Words:
    if isinstance(operand, Register) and _is_vector(operand):
        return [machine.register(operand.word + index) for index in range(operand.size // WORD)]
    if isinstance(operand, Memory) and not 0 < operand.size <= WORD:
        address = machine.address(operand)
        return [
            machine.load(machine.offset(address, at), WORD) for at in range(0, operand.size or WORD, WORD)
        ]
    return [machine.read(operand)]


def _write_words(machine: Machine, operand: Operand, words: Words) -> None:
    if isinstance(operand, Register) and _is_vector(operand):
        registers = machine.state.registers
        registers.update(enumerate(words, operand.word))
        if machine.instruction.name.startswith("v"):  # the rest is zero, which is not worth remembering
            for word in range(operand.word + len(words), operand.word + VECTOR_WORDS):
                registers.pop(word, None)
    elif isinstance(operand, Memory) and operand.size > WORD:
        address = machine.address(operand)
        for index, value in enumerate(words):
            machine.store(machine.offset(address, index * WORD), WORD, value)
    else:
        machine.write(operand, words[0])


def spoil(machine: Machine, operand: Operand, value: Value) -> None:
    """All of the operand becomes a vague value."""
    if isinstance(operand, Memory) and not operand.size:
        machine.leak(value, "is stored in memory")
        machine.clobber(machine.address(operand), None)
    elif isinstance(operand, Register) and not _is_vector(operand):
        machine.write(
            Register(operand.word, WORD),
            made_from(value, machine.register(operand.word)) if operand.size < 4 else value,
        )
    else:
        _write_words(machine, operand, [value] * -(-operand.size // WORD))


def _lanes(words: Words) -> Words:
    return [extract(word, shift, 4) for word in words for shift in (0, 32)]


def _packed(*lanes: Value) -> Words:
    return [insert(low, 32, 4, high) for low, high in zip(lanes[::2], lanes[1::2], strict=True)]


def _pick(first: Words, second: Words, order: int) -> Words:
    return _packed(
        *(_lanes(source)[order >> 2 * i & 3] for i, source in enumerate((first, first, second, second)))
    )


def _interleave(first: Words, second: Words) -> Words:
    a, b = _lanes(first), _lanes(second)
    return _packed(a[0], b[0], a[1], b[1])


def _insert_lane(vector: Words, scalar: Words, place: int) -> Words:
    return _packed(*(_lanes(scalar)[0] if i == place & 3 else lane for i, lane in enumerate(_lanes(vector))))


# In their SSE forms these read their target as the first source.
_MERGES: dict[str, Shuffle] = {
    **dict.fromkeys(("punpcklqdq", "unpcklpd", "movlhps", "movhps", "movhpd"), lambda a, b: [a[0], b[0]]),
    **dict.fromkeys(("punpckhqdq", "unpckhpd"), lambda a, b: [a[1], b[1]]),
    **dict.fromkeys(("punpckldq", "unpcklps"), _interleave),
    **dict.fromkeys(("movlps", "movlpd"), lambda a, b: [b[0], a[1]]),
    "movhlps": lambda a, b: [b[1], a[1]],
    "shufps": _pick,
    "shufpd": lambda a, b, order: [a[order & 1], b[order >> 1 & 1]],
    "pinsrd": _insert_lane,
    "pinsrq": lambda a, b, place: [a[0], b[0]] if place & 1 else [b[0], a[1]],
}
_COPIES: dict[str, Shuffle] = {
    "movd": lambda a: [extract(a[0], 0, 4), 0],
    "movq": lambda a: [a[0], 0],
    "pshufd": lambda a, order: _pick(a, a, order),
    "pextrd": lambda a, place: [_lanes(a)[place & 3]],
    "pextrq": lambda a, place: [a[place & 1]],
    **dict.fromkeys(("movddup", "pbroadcastq"), lambda a: [a[0], a[0]]),
    **dict.fromkeys(("pbroadcastd", "broadcastss"), lambda a: _pick(a, a, 0)),
}
_STORES: dict[str, Shuffle] = {  # what those that merge do when their target is in memory
    **dict.fromkeys(("movlps", "movlpd"), lambda a: a[:1]),
    **dict.fromkeys(("movhps", "movhpd"), lambda a: a[1:]),
}


def meaning_of(name: str, otherwise: Meaning) -> Meaning | None:
    stem = name.removeprefix("v")

    def move(machine: Machine, target: Operand, source: Operand) -> None:
        _write_words(machine, target, read_words(machine, source))

    def clear(machine: Machine, target: Operand, *sources: Operand) -> None:
        if (target, *sources)[-2] == sources[-1]:
            _write_words(machine, target, [0] * (target.size // WORD))
        else:
            otherwise(machine, target, *sources)

    def shuffle(machine: Machine, target: Operand, *sources: Operand) -> None:
        if any(each.size > 2 * WORD for each in (target, *sources)):
            otherwise(machine, target, *sources)
            return
        function = _COPIES.get(stem) or (_STORES if isinstance(target, Memory) else _MERGES)[stem]
        if stem in _MERGES and stem == name and not isinstance(target, Memory):
            sources = (target, *sources)
        inputs = (
            each.value if isinstance(each, Immediate) else read_words(machine, each) for each in sources
        )
        _write_words(machine, target, function(*inputs))

    def clear_upper(machine: Machine) -> None:
        registers = machine.state.registers
        kept = 2 if name == "vzeroupper" else 0
        for word in [
            each for each in registers if each >= VECTORS and (each - VECTORS) % VECTOR_WORDS >= kept
        ]:
            registers[word] = made_from(registers[word])

    if stem in _WHOLE:
        return move
    if stem in ("pxor", "pxord", "pxorq", "xorps", "xorpd"):
        return clear
    if stem in ("zeroupper", "zeroall"):
        return clear_upper
    return shuffle if stem in _MERGES or stem in _COPIES else None
