"""The control flow of a function, with its cold part, its jump tables and its exception handlers."""

import bisect
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from sass2mlir.graphs import reach, reverse_post_order
from sass2mlir.host.image import WORD, UnreadableError
from sass2mlir.host.instructions import Instruction
from sass2mlir.host.program import Program
from sass2mlir.host.unwind import Handler, read_handlers

_STOPS = ("ret", "ud2", "hlt", "int3")
_DISPATCH_LENGTH = 8  # instructions from naming a table to jumping through it
_NO_RETURN = re.compile(
    r"abort|_?exit|_Exit|quick_exit|__assert_fail|__stack_chk_fail|_Unwind_Resume|_?longjmp|__longjmp_chk"
    r"|__cxa_(re)?throw|__cxa_throw_bad_array_new_length|__cxa_bad_\w+|_ZSt\d+__throw_\w+|_ZSt9terminatev"
    r"|_ZN3c106detail\d+torch(Check|InternalAssert)Fail\w+"
)


@dataclass(frozen=True, slots=True)
class Block:
    instructions: list[Instruction]
    following: int | None  # where control falls through to
    targets: tuple[int, ...]  # of its last instruction, within the function
    landing: int | None  # where an exception from its last instruction arrives

    @property
    def end(self) -> int:
        return self.instructions[-1].end

    @property
    def successors(self) -> list[int]:
        return [each for each in (self.following, *self.targets, self.landing) if each is not None]


class Graph:
    """Raises UnreadableError where control can reach something that is no known instruction."""

    def __init__(self, program: Program, entry: int) -> None:
        self._program = program
        self._code: dict[int, Instruction] = {}
        self._handlers: list[Handler] = []
        self._parts: set[int] = set()
        blocks = self._split(entry, self._explore(entry))
        self._drop_cleanups(blocks)
        order = reverse_post_order(entry, lambda start: blocks[start].successors)
        self.blocks = {start: blocks[start] for start in order}
        self.rank = {start: rank for rank, start in enumerate(self.blocks)}
        self.loop_heads = {
            successor
            for start, block in self.blocks.items()
            for successor in block.successors
            if self.rank[successor] <= self.rank[start]
        }
        self._code.clear()

    def leading_to(self, is_goal: Callable[[int], bool]) -> set[int]:
        """The blocks from which control can come to an instruction that names such an address."""
        program = self._program
        return _leading_to(
            self.blocks,
            (
                start
                for start, block in self.blocks.items()
                if any(is_goal(program.resolve(each)) for each in program.references.within(start, block.end))
            ),
        )

    def _instruction(self, address: int) -> Instruction:
        if address not in self._code and (extent := self._program.extent_at(address)):
            self._add_part(extent.start)
        if address not in self._code:
            raise UnreadableError("control reaches bytes that are no known instruction")
        return self._code[address]

    def _add_part(self, start: int) -> None:
        if start not in self._parts:
            self._parts.add(start)
            self._code |= {each.address: each for each in self._program.listing(start)}
            self._handlers += read_handlers(self._program.image, self._program.extents[start])
            self._handlers.sort()

    def _explore(self, entry: int) -> dict[int, Block]:
        """Each instruction that does more than go on to the next, as a block of its own."""
        ends: dict[int, Block] = {}
        seen: set[int] = set()
        work, indirect = [entry], []
        while work:
            address = work.pop()
            while address not in seen:
                seen.add(address)
                instruction = self._instruction(address)
                if end := self._ending(instruction):
                    ends[address] = end
                    work += end.successors
                    if instruction.name == "jmp" and self._program.callee(instruction) is None:
                        indirect.append(instruction)
                    break
                address = instruction.end
            if not work and indirect:  # again each time, since a part found meanwhile may name more tables
                for jump, labels in self._labels(indirect):
                    ends[jump.address] = Block([jump], None, tuple(sorted(labels)), None)
                    work += labels - seen
        return ends

    def _ending(self, instruction: Instruction) -> Block | None:
        if instruction.name in _STOPS:
            return Block([instruction], None, (), None)
        if instruction.name == "call":
            index = bisect.bisect_right(self._handlers, instruction.address, key=lambda each: each.start) - 1
            is_handled = index >= 0 and instruction.address < self._handlers[index].end
            landing = self._handlers[index].landing if is_handled else None
            following = instruction.end if self._returns(instruction) else None
            return Block([instruction], following, (), landing) if landing or not following else None
        if not instruction.is_jump:
            return None
        if instruction.name != "jmp":
            assert instruction.target is not None
            return Block([instruction], instruction.end, (instruction.target,), None)
        stays = instruction.target is not None and not self._is_tail_call(instruction, instruction.target)
        return Block([instruction], None, (instruction.target,) if stays and instruction.target else (), None)

    def _returns(self, call: Instruction) -> bool:
        extent = self._program.extent_at(call.address)
        name = self._program.image.names.get(self._program.callee(call) or 0, "")
        return bool(extent and call.end < extent.end and not _NO_RETURN.fullmatch(name))

    def _is_tail_call(self, jump: Instruction, target: int) -> bool:
        here, there = self._program.extent_at(jump.address), self._program.extent_at(target)
        if here is None or there is None:
            return True
        # The linker puts a cold part before its function, and the unwind tables have it right after.
        is_cold = there.has_frame or (
            there.previous == here.start and self._is_set_aside(there.start, here.start)
        )
        return there.start == target and there != here and not is_cold

    def _is_set_aside(self, part: int, function: int) -> bool:
        region = self._program.image.region(part)
        return part < function or bool(region and region.name.startswith(".text.unlikely"))

    def _labels(self, jumps: list[Instruction]) -> Iterator[tuple[Instruction, set[int]]]:
        """Where each indirect jump may lead within the function.

        That is to the table that it has just read, or to any label if it has not, and in either case to the
        labels that no jump claims.
        """
        before = {instruction.end: instruction for instruction in self._code.values()}
        named = self._named(self._code.values())
        tables = {table: set(self._table(table, named)) for table in named}
        tables |= {each: {each} for each in named if each in self._code and each not in self._program.extents}
        tables = {table: labels for table, labels in tables.items() if labels}
        claims = {}
        for jump in jumps:
            run = [jump]
            while (earlier := before.get(run[-1].address)) and not earlier.is_jump and earlier.name != "call":
                run.append(earlier)
            claims[jump] = (self._named(run[:_DISPATCH_LENGTH]) & tables.keys()) - self._code.keys()
        unclaimed = set(tables).difference(*claims.values())
        for jump, claimed in claims.items():
            yield (
                jump,
                {label for table in (claimed | unclaimed if claimed else tables) for label in tables[table]},
            )

    def _named(self, instructions: Iterable[Instruction]) -> set[int]:
        is_fixed = self._program.image.is_fixed
        return {address for each in instructions for address in each.mentions(is_fixed=is_fixed)}

    def _table(self, table: int, named: set[int]) -> Iterator[int]:
        image = self._program.image
        region = image.region(table)
        if not region or region.is_code or region.is_linkage:
            return
        for size in (4, WORD):
            for slot in range(table, region.end, size):
                offset = int.from_bytes(image.read(slot, 4), "little", signed=True)
                label = image.pointer(slot) if size == WORD else table + offset
                if (slot != table and slot in named) or label is None or not self._is_inside(label):
                    break
                if label in self._code:
                    yield label

    def _is_inside(self, label: int) -> bool:
        """A case that cannot happen may point at the end of a part, where there is no instruction."""
        extent = self._program.extent_at(label)
        if extent and extent.previous in self._parts and (extent.has_frame or extent.start < extent.previous):
            self._add_part(extent.start)
        return label in self._code or any(label in self._program.extents[each][:2] for each in self._parts)

    def _split(self, entry: int, ends: dict[int, Block]) -> dict[int, Block]:
        leaders = {entry, *(successor for end in ends.values() for successor in end.successors)}
        blocks = {}
        for leader in leaders:
            instructions = [self._code[leader]]
            while instructions[-1].address not in ends and instructions[-1].end not in leaders:
                instructions.append(self._code[instructions[-1].end])
            end = ends.get(instructions[-1].address) or Block([], instructions[-1].end, (), None)
            blocks[leader] = Block(instructions, end.following, end.targets, end.landing)
        return blocks

    def _drop_cleanups(self, blocks: dict[int, Block]) -> None:
        """Most handlers only run destructors and throw on. They change nothing that the rest can see."""
        if not any(block.landing for block in blocks.values()):
            return
        kept = _leading_to(blocks, (start for start, block in blocks.items() if self._matters(block)))
        for start, block in blocks.items():
            if block.landing and block.landing not in kept:
                blocks[start] = Block(block.instructions, block.following, block.targets, None)

    def _matters(self, block: Block) -> bool:
        last = block.instructions[-1]
        if last.name == "ret" or (last.name == "jmp" and not block.targets):
            return True
        names = self._program.image.names
        calls = (each for each in block.instructions if each.name == "call")
        return any(names.get(self._program.callee(call) or 0) == "__cxa_begin_catch" for call in calls)


def _leading_to(blocks: dict[int, Block], goals: Iterable[int]) -> set[int]:
    predecessors: dict[int, list[int]] = {start: [] for start in blocks}
    for start, block in blocks.items():
        for successor in block.successors:
            predecessors[successor].append(start)
    return reach(goals, predecessors.__getitem__)
