"""Which instructions are run: every form, combination of modifiers and mark that has a meaning."""

import itertools
import random
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from sass2mlir.isa import text
from sass2mlir.isa.forms import Choice, Form, Mark, Option, forms
from sass2mlir.isa.meaning.reading import MEANINGS
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.machine.lanes import Array
from tools.record.examples import example
from tools.record.operands import ROWS, flavour_of, table_of
from tools.record.probe import TRIALS
from tools.timing.listing import lines_of

# What the other special registers hold is a matter of the launch or the clock, and no part of a meaning.
_NAMES = ("PR", "UPR", "SRZ", "SR_CTAID.X")
_PER_FORM = 3
_PER_FORM_WITH_IMMEDIATE = 8  # a case has only one value of it
# What ptxas writes with RZ and PT, which the other cases never have as sources. HADD2.F32 is legal only so.
_IDIOMS = """
    HADD2.F32 R12, -RZ, R6.H0_H0; HADD2.F32 R12, -RZ, -R6.H1_H1; HADD2.F32 R12, -RZ, |R6|.H0_H0
    HADD2.F32 R12, -RZ, UR6.H0_H0; HADD2.F32 R12, -RZ, c[0x0][0x230].H1_H1
    HFMA2.MMA R12, -RZ, RZ, 0.0, 2.384185791015625e-07; HFMA2 R12, -RZ, RZ, 1.875, -0.0
    IADD3 R12, P0, -R4, RZ, RZ; IADD3 R12, P0, RZ, -R6, RZ; IADD3 R12, P0, R4, -RZ, RZ
    IADD3 R12, P0, P1, R4, -R6, -R8; IADD3.X R12, RZ, ~R6, RZ, P2, !PT; IMAD.X R12, RZ, RZ, ~R8, P2
    IMAD.U32 R12, RZ, RZ, R8; IMAD R12, RZ, RZ, -R8; IMAD.WIDE R12, R4, 0x4, RZ; IMAD.HI.U32 R12, R4, R6, RZ
    LEA.HI R12, R4, R6, RZ, 0x1; LEA.HI.X R12, R4, R6, RZ, 0x2, P2; LOP3.LUT P0, RZ, R4, 0x3, RZ, 0xc0, !PT
    SHF.R.S32.HI R12, RZ, 0x1f, R8; SHF.L.U32 R12, R4, R6, RZ; SHF.L.U64.HI R12, R4, 0x2, R8
    PRMT R12, R4, 0x9910, RZ; PRMT R12, R4, 0x5410, R8; PRMT R12, RZ, 0x7610, R8; P2R R12, PR, RZ, 0x7f
    ISETP.NE.AND P0, PT, R4, RZ, PT; ISETP.GE.U32.AND P0, PT, RZ, R6, PT; VIMNMX R12, RZ, R6, !PT
    FADD R12, -R4, -RZ; FADD.FTZ R12, -RZ, |R6|; FFMA R12, R4, R6, RZ
    DADD R12, -RZ, -R6; DFMA R12, R4, R6, RZ
    FSETP.GEU.AND P0, PT, |R4|, 1.1754944e-38, PT; FMNMX R12, RZ, R6, !PT; F2FP.F16.F32.PACK_AB R12, RZ, R6
"""
# A bound needs more trials than equality does.
_FUNCTIONS = "COS SIN EX2 LG2 RCP RSQ SQRT TANH RCP64H RSQ64H EX2.F16 TANH.F16 EX2.BF16 TANH.BF16"
_APPROXIMATIONS = 3 * [f"MUFU.{function} R12, R4" for function in _FUNCTIONS.split()]


class Case(NamedTuple):
    text: str
    start: int  # its first row of operands

    @property
    def operation(self) -> Operation:
        return text.parse(self.text)

    def rows(self, seed: int) -> Array:
        return table_of(flavour_of(self.operation.opcode, self.operation.modifiers), seed)[
            self.start : self.start + TRIALS
        ]


class _Setting(NamedTuple):
    option: Option
    bits: int


_Combination: TypeAlias = tuple[list[_Setting], ...]  # for each choice, settings that differ only in marks


def _by_modifiers(choice: Choice) -> list[list[_Setting]]:
    """In each group the setting with the fewest marks comes first."""
    usual: dict[Option, int] = {}
    for value, option in choice.options.items():
        if all(mark in _NAMES or mark[0] in "-|~!." for _, mark in option.marks):
            usual.setdefault(option, value)
    groups: dict[tuple[str, ...], list[_Setting]] = {}
    for option in sorted(usual, key=lambda option: len(option.marks)):
        groups.setdefault(option.modifiers, []).append(_Setting(option, choice.field.place(usual[option])))
    return list(groups.values())


def _features(form: Form, modifiers: tuple[str, ...], marks: Iterable[Mark]) -> set[Hashable]:
    """What a recording of such an operation vouches for."""
    return {(form.opcode, modifiers), form, *((form, detail) for detail in (*modifiers, *marks))}


class _Chooser:
    def __init__(self, seed: int, known: Iterable[Case] = ()) -> None:
        self._seed, self._rng, self._seen = seed, random.Random(seed), Counter[Hashable]()
        for case in known:
            self._note(case.operation)

    def _note(self, operation: Operation) -> None:
        assert operation.form
        marks = ((index, mark) for index, each in enumerate(operation.operands) for mark in each.marks)
        self._seen.update(_features(operation.form, operation.modifiers, marks))

    def _case(self, form: Form, attempts: Iterable[Sequence[_Setting]], only_new: bool) -> Iterator[Case]:
        """From the first of the attempts that has a meaning."""
        for settings in attempts:
            modifiers = tuple(modifier for option, _ in settings for modifier in option.modifiers)
            marks = (mark for option, _ in settings for mark in option.marks)
            if only_new and all(self._seen[feature] for feature in _features(form, modifiers, marks)):
                return
            start = self._rng.randrange(ROWS - TRIALS)
            row = table_of(flavour_of(form.opcode, modifiers), self._seed)[start].tolist()
            if operation := example(form, sum(bits for _, bits in settings), row, self._rng):
                self._note(operation)
                yield Case(text.spell(operation), start)
                return

    def _marked_or_plain(self, combination: _Combination) -> list[list[_Setting]]:
        return [list(map(self._rng.choice, combination)), [group[0] for group in combination]]

    def of(self, form: Form, least: int = 0, every: bool = False) -> Iterator[Case]:
        """Cases for all in the form that is not yet vouched for, and more until it has so many."""
        combinations = list(itertools.product(*map(_by_modifiers, form.choices)))
        self._rng.shuffle(combinations)
        for combination in combinations:
            yield from self._case(form, self._marked_or_plain(combination), only_new=not every)
        for combination in combinations:
            plain = [group[0] for group in combination]
            for at, group in enumerate(combination):
                for setting in group:
                    if not all(self._seen[form, mark] for mark in setting.option.marks):
                        yield from self._case(form, [[*plain[:at], setting, *plain[at + 1 :]]], only_new=True)
        for combination in itertools.islice(itertools.cycle(combinations), 4 * least):
            if 0 < self._seen[form] < least:
                yield from self._case(form, self._marked_or_plain(combination), only_new=False)


def _immediate_bits(form: Form) -> int:
    return sum(layout.value.width for layout in form.operands if layout.kind is not Kind.CONSTANT)


def _forms() -> list[Form]:
    """Those that ptxas emits come first, and of those the ones in which all operands vary."""
    named = (form for opcode in sorted(MEANINGS) for form in forms().named(opcode))
    bound = (form for form in named if all(layout.kind is not Kind.BINDLESS for layout in form.operands))
    return sorted(
        bound, key=lambda form: (not form.attested, sum(each.value.width for each in form.operands))
    )


def cases(seed: int, every: bool = False) -> list[Case]:
    """Each combination of modifiers is run in one form, or in `every` form that has it."""
    chooser, rng = _Chooser(seed), random.Random(seed)
    chosen = [Case(line, rng.randrange(ROWS - TRIALS)) for line in lines_of(_IDIOMS) + _APPROXIMATIONS]
    for form in _forms():
        chosen += chooser.of(form, _PER_FORM_WITH_IMMEDIATE if _immediate_bits(form) else _PER_FORM, every)
    return chosen


def unrecorded(seed: int, recorded: Iterable[Case]) -> Iterator[Case]:
    """Examples of what has a meaning, and is like none of these."""
    chooser = _Chooser(seed, recorded)
    return (case for form in _forms() for case in chooser.of(form))
