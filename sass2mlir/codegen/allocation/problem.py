"""One kernel's allocation problem: its groups, when they live, and where each may lie."""

import functools
import operator
from collections.abc import Iterator

from sass2mlir.codegen.allocation.points import block_points, points, read_point
from sass2mlir.codegen.allocation.ranges import Lives, live_ranges, lives_of
from sass2mlir.codegen.allocation.variables import Group, Variables
from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import (
    ALL_REGISTERS,
    FILE_OF,
    STACK_POINTER,
    UNIFORM_REGISTERS,
    File,
    Register,
    registers_in,
)
from sass2mlir.kernel.budget import RESERVED_REGISTERS
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.gatherings import gathered_registers
from sass2mlir.kernel.intent import Intent
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.named import named_registers
from sass2mlir.kernel.warp import divergent_regions, parked_uniforms

_LOWEST_UNIFORM = File.UR(4)  # ptxas leaves the first four alone


def closed_registers(source: Kernel) -> list[int]:
    """By block, the registers that matter beyond what SSA shows. No value enters or leaves one there.

    They are R1, convergence barriers, those that metadata or a gathering names, the uniform ones that parked
    threads may read, all uniform ones while any may be parked, and all that a caller out of view may read.
    """
    flow = source.analysis(control_flow)
    if flow.escapes or not source.function.is_entry:
        return [ALL_REGISTERS] * (len(flow.blocks) + 1)
    apart = {block for region in source.analysis(divergent_regions) for block in region.blocks}
    masks = [0, *(UNIFORM_REGISTERS if block in apart else 0 for block in range(len(flow.blocks)))]
    for index, mask in (
        *source.analysis(named_registers).items(),
        *source.analysis(gathered_registers).items(),
    ):
        masks[flow.block_of[index] + 1] |= mask
    always = functools.reduce(
        operator.or_, source.analysis(parked_uniforms), 1 << STACK_POINTER | File.B.mask
    )
    return [mask | always for mask in masks]


def variables_of(source: Kernel, intent: Intent) -> tuple[Variables, Lives]:
    """Both hold for every order of the steps within their blocks."""
    variables = Variables(intent)
    lives = lives_of(intent, variables)
    for block, closed, entering in zip(
        intent.blocks, source.analysis(closed_registers), lives.entering, strict=True
    ):
        results = [
            variables.of[value] for step in intent.steps[block.start : block.end] for value in step.results
        ]
        for variable in (*entering, *results):
            if closed >> variables.home_of(variable) & 1:
                variables.group_of[variable].is_fixed = True
    return variables, lives


class Problem:
    def __init__(
        self, source: Kernel, intent: Intent, variables: Variables, lives: Lives, count: int
    ) -> None:
        """`count`: the most registers that the function may declare."""
        self.source, self.intent, self.variables, self.count = source, intent, variables, count
        self.ranges = live_ranges(intent, variables, lives)
        self.groups = [g for g in variables.groups if any(self.ranges[v] for v, _ in g.members)]
        self.closed = [0] * len(FILE_OF)  # by register: the points at which nothing may be put in it
        self._close_blocks()
        for limit, where in _limits(intent, count):
            for number in range(max(limit - RESERVED_REGISTERS, 0), File.R.size):
                self.closed[File.R(number)] |= where
        self._top = File.R(max(limit for limit, _ in _limits(intent, count)) - RESERVED_REGISTERS)

    def places(self, group: Group) -> range:
        """The registers that the group's offset 0 may take, as far as its shape decides."""
        file = group.file
        lowest = _LOWEST_UNIFORM if file is File.UR else file.first
        top = self._top if file is File.R else file.first + file.size - 1
        return range(lowest + (group.home - lowest) % group.alignment, top - group.width + 1, group.alignment)

    def is_open(self, group: Group, base: Register) -> bool:
        return not any(self.closed[base + offset] & self.ranges[member] for member, offset in group.members)

    def is_overfull(self) -> bool:
        """Whether more general registers are needed at some point than there are, so no search can help."""
        digits = [0] * File.R.size.bit_length()  # a binary counter for every point at once
        general = (group for group in self.groups if group.file is File.R and not group.is_fixed)
        for carry in (self.ranges[member] for group in general for member, _ in group.members):
            for place, digit in enumerate(digits):
                digits[place], carry = digit ^ carry, digit & carry
                if not carry:
                    break
        peak, where = 0, -1
        for place in reversed(range(len(digits))):
            if where & digits[place]:
                peak, where = peak | 1 << place, where & digits[place]
        return peak >= self._top  # R1 is never among them

    def _close_blocks(self) -> None:
        by_mask: dict[int, int] = {}
        for number, mask in enumerate(self.source.analysis(closed_registers)):
            by_mask[mask] = by_mask.get(mask, 0) | points(*block_points(self.intent, number))
        for mask, where in by_mask.items():
            for register in registers_in(mask):
                self.closed[register] |= where


def _limits(intent: Intent, count: int) -> Iterator[tuple[int, int]]:
    """Each count of registers that a thread may have, with the points at which it may.

    A request for more may fail and be made again, so it holds only from the next block on.
    """
    if not any(step.operation.opcode == "USETMAXREG" for step in intent.steps):
        yield count, -1
        return
    pending, seen = [(0, count)], {(0, count)}
    while pending:
        number, limit = pending.pop()
        block, (first, last), granted = intent.blocks[number], block_points(intent, number), None
        for index in range(block.start, block.end):
            operation = intent.steps[index].operation
            if operation.opcode == "USETMAXREG" and "TRY_ALLOC" in operation.modifiers:
                granted = _request(operation)
            elif operation.opcode == "USETMAXREG":
                yield limit, points(first, read_point(number, index))
                first, limit, granted = read_point(number, index), _request(operation), None
        yield limit, points(first, last)
        onward = {(edge.block, granted if granted and edge.block > number else limit) for edge in block.edges}
        pending += sorted(onward - seen)
        seen |= onward


def _request(operation: Operation) -> int:
    return next(operand.value for operand in operation.operands if operand.kind is Kind.INTEGER)
