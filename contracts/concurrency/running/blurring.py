"""Instructions that read a vague value give vague ones, which is far cheaper than terms."""

import numpy as np

from sass2mlir.contracts.concurrency.running.formulas import plain_of
from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.slices.roles import Role
from sass2mlir.contracts.concurrency.symbolic.vague import extremes, spanning
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import PT, UNIFORM_REGISTERS, File, registers_in
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.plain import evaluate
from sass2mlir.machine.threads import Threads

_AND_AND_OR = (0xC0, 0xFC)


def is_blurred(run: Run, index: int, threads: Threads) -> bool:
    """A uniform result is not, since its warp must share it."""
    roles, members = run.plan.roles, run.plan.slice
    if index not in members.fruitful or roles.of[index] is not Role.VALUE or index in roles.spills:
        return False
    is_vague = members.ends_at(index) or run.bank.is_vague(roles.operations[index].effects.reads, threads)
    return is_vague and not roles.writes(index) & UNIFORM_REGISTERS


def blur(run: Run, index: int, threads: Threads, is_sure: bool) -> None:
    """`is_sure`: that its guard holds."""
    bank, operation = run.bank, run.plan.roles.operations[index]
    if not _is_monotone(operation) or (plain := plain_of(operation)) is None or plain.outside:
        for register in registers_in(run.plan.roles.writes(index) & run.plan.slice.live[index + 1]):
            bank.blur(register, threads)
        return

    def bounds(register: int) -> list[Array]:
        mask = 1 if register >= File.P.first else -1
        return [(each & mask).astype(np.uint32) for each in extremes(bank.peek(register, threads))]

    ends = [evaluate(plain.formula, list(each)) for each in zip(*map(bounds, plain.registers), strict=True)]
    for register, *results in zip(operation.effects.writes, *ends, strict=True):
        old = [] if is_sure else bounds(register)
        bank.set(register, threads, spanning(each.astype(np.int64) for each in (*results, *old)))


def _is_monotone(operation: Operation) -> bool:
    """Whether setting a bit that it reads can only set bits that it writes."""
    if operation.opcode in ("P2R", "R2P"):
        return operation.operands[-1].kind is Kind.INTEGER
    if operation.opcode != "LOP3":
        return False
    *others, table, predicate = operation.operands
    is_plain = predicate.registers == (PT,) and not any(each.marks for each in others)
    return is_plain and table.value in _AND_AND_OR and any(each.kind is Kind.INTEGER for each in others)
