"""Each barrier, wait, arrival and fence is taken out in turn."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sass2mlir.binary.attributes import Id, pack_words, words_of
from sass2mlir.binary.function import Attribute
from sass2mlir.contracts.concurrency.slices.roles import is_test
from sass2mlir.contracts.verdict import GRAVEST_FIRST, Outcome, Verdict, unknown
from sass2mlir.isa import codec
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.registers import NAME_OF
from sass2mlir.isa.text import parse, spell
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from tools.concurrency.apart import within
from tools.concurrency.redundancy import Fate, explained
from tools.concurrency.subjects import CONTRACTS, Launched
from tools.concurrency.trace import Trace, dividers
from tools.patching import with_word

_PATIENCE = 300  # seconds
_OPCODES = """ACQBULK ARRIVES BAR DEPBAR FENCE LDGDEPBAR MEMBAR UCGABAR_ARV UCGABAR_WAIT UTMACCTL
    UTMACMDFLUSH WARPGROUP"""
_SYNCHRONIZING = frozenset(_OPCODES.split())


class Removal(NamedTuple):
    offset: int
    operation: Operation
    fate: Fate
    reason: str

    def __str__(self) -> str:
        return f"{self.offset:#06x} {spell(self.operation)}: {self.fate}: {self.reason}"


def removals(subject: Launched) -> Iterator[Removal] | None:
    """None unless the kernel is proved as it stands."""
    kernel = subject.kernel
    if _gravest(subject.verdicts(kernel)).outcome is not Outcome.PROVED:
        return None
    trace = functools.cache(lambda: Trace(subject, kernel))

    def removal(index: int) -> Removal:
        operation = kernel.instructions[index].operation
        verdict = within(_PATIENCE, functools.partial(_verdict_without, subject, index))
        verdict = verdict or unknown(f"stopped after {_PATIENCE} s")
        if verdict.outcome is Outcome.PROVED:
            why = explained(trace(), index, lambda: Trace(subject, without(kernel, index)))
            return Removal(index * WORD_BYTES, operation, *why)
        fate = Fate.CAUGHT if verdict.outcome is Outcome.VIOLATED else Fate.UNKNOWN
        return Removal(index * WORD_BYTES, operation, fate, verdict.reason)

    return map(removal, synchronizing(kernel))


def synchronizing(kernel: Kernel) -> list[int]:
    return [
        index
        for index, (operation, _, _) in enumerate(kernel.instructions)
        if operation.opcode in _SYNCHRONIZING
        or (operation.opcode == "SYNCS" and operation.modifiers[0] in ("ARRIVE", "PHASECHK"))
        or index in kernel.analysis(dividers)
    ]


def without(kernel: Kernel, index: int) -> Kernel:
    """A NOP takes its place and keeps its waits for scoreboards. A test of an mbarrier succeeds at once."""
    function, offset = kernel.function, index * WORD_BYTES
    operation, control, _ = kernel.instructions[index]
    stand_in = parse("NOP")
    if is_test(operation):
        answer = NAME_OF[operation.operands[0].registers[0]]
        stand_in = parse(f"PLOP3.LUT {answer}, PT, PT, PT, PT, 0x80, 0x0")._replace(guard=operation.guard)
    word = codec.encode(stand_in, control._replace(write_scoreboard=None, read_scoreboard=None))
    padding = len(function.text) - WORD_BYTES
    attributes = tuple(_unmarked(each, offset, padding) for each in function.attributes)
    return decode_kernel(replace(with_word(function, offset, word), attributes=attributes))


def _unmarked(attribute: Attribute, offset: int, padding: int) -> Attribute:
    """A marked NOP is still a `__syncwarp`. The mark moves, since a list of masks runs beside this one."""
    if attribute.id != Id.COOP_GROUP_INSTR_OFFSETS:
        return attribute
    offsets = (padding if each == offset else each for each in words_of(attribute.payload))
    return attribute._replace(payload=pack_words(offsets))


def _verdict_without(subject: Launched, index: int) -> Verdict:
    """`completion` owns the registers of wgmma. Elsewhere it would only object to the stand-in's timing."""
    kernel = subject.kernel
    owners = CONTRACTS + ("completion",) * (kernel.instructions[index].operation.opcode == "WARPGROUP")
    return _gravest(subject.verdicts(without(kernel, index), owners))


def _gravest(verdicts: dict[str, Verdict]) -> Verdict:
    return min(verdicts.values(), key=lambda verdict: GRAVEST_FIRST.index(verdict.outcome))
