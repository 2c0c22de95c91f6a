"""Operands and memory on a State, and the addresses that leave the analysis's sight through them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from sass2mlir.host import arithmetic
from sass2mlir.host.image import WORD
from sass2mlir.host.instructions import (
    ARGUMENTS,
    RSP,
    UNTRACKED,
    Immediate,
    Instruction,
    Memory,
    Operand,
    Register,
)
from sass2mlir.host.model import Gap, Site
from sass2mlir.host.program import Program
from sass2mlir.host.state import Span, State
from sass2mlir.host.values import (
    ALL,
    CALLER,
    GIVEN,
    IMAGE,
    STACK,
    UNKNOWN,
    Choice,
    Plain,
    Value,
    both,
    each,
    extract,
    image_address,
    insert,
    is_stack,
    made_from,
    sources,
)

ENTRY = STACK + (1 << 40) - WORD  # the stack pointer at the start of the function under analysis
RED_ZONE = 128
_STACK_END = ENTRY + (1 << 32)  # beyond the frames of all callers


class Finding(NamedTuple):
    kernel: int  # the address of its stub
    what: Site | Gap
    reach: int = 0  # how many levels of callers are worth asking, since they may know more


class Frame(NamedTuple):
    function: int
    entry: int  # the stack pointer there
    call: int  # the address of the call that made it
    has_stack_arguments: bool


@dataclass
class Facts:
    """What has been learnt of the whole program."""

    program: Program
    kernels: set[int] = field(default_factory=set)  # their stubs, whose addresses stand for them
    handles: dict[int, int] = field(default_factory=dict)  # the variables in which stubs keep their kernels
    device_stubs: set[int] = field(default_factory=set)  # they pop a configuration and push none
    followed: set[int] = field(default_factory=set)  # a call to one of these matters to some launch


class Machine:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.image = facts.program.image
        self.state = State({}, {})
        self.instruction = Instruction(0, 0, "", ())
        self.frames: list[Frame] = []
        self.context: Hashable = ()
        self.findings: list[Finding] = []
        self.variables: set[int] = set()  # the global words that were read and not known

    @property
    def here(self) -> Hashable:
        return self.context, self.instruction.address

    @property
    def top(self) -> int | None:
        """The stack pointer, if it is known."""
        value = self.state.registers.get(RSP)
        return value if isinstance(value, int) and is_stack(value) else None

    def register(self, word: int) -> Value:
        return self.state.registers.get(word, UNKNOWN)

    def arguments(self) -> list[Value]:
        """Those that a call is given in registers."""
        return [self.register(word) for word in ARGUMENTS]

    def read(self, operand: Operand) -> Value:
        if isinstance(operand, Register):
            return extract(self.state.registers.get(operand.word, UNKNOWN), operand.shift, operand.size)
        if isinstance(operand, Immediate):
            return (
                self._pointer_or_number(operand.value & ALL) if self.image.is_fixed else operand.value & ALL
            )
        return self.load(self.address(operand), operand.size)

    def write(self, operand: Operand, value: Value) -> None:
        if isinstance(operand, Memory):
            self.store(self.address(operand), operand.size, value)
        elif isinstance(operand, Register) and operand.word == UNTRACKED:
            self.leak(value, "is moved to where it is not followed")
        elif isinstance(operand, Register):
            if operand.size < 4:
                value = insert(self.register(operand.word), operand.shift, operand.size, value)
            self.state.registers[operand.word] = extract(value, 0, 4) if operand.size == 4 else value
            if operand.word == RSP:
                self.state.outgoing = False

    def _pointer_or_number(self, value: int) -> int:
        program = self.facts.program
        is_pointer = value in program.extents or value in program.aliases or value in self.image.names
        return (
            IMAGE + program.resolve(value)
            if is_pointer or 0 < self.image.base <= value <= self.image.end
            else value
        )

    def address(self, operand: Memory) -> Value:
        if operand.is_relative:
            return IMAGE + self.instruction.end + operand.displacement
        address = self.offset(self.read(operand.base) if operand.base else 0, operand.displacement)
        if operand.scaled:
            index = self.read(operand.scaled)
            if operand.scale > 1:
                index = both(arithmetic.multiply, index, operand.scale)
            address = both(arithmetic.add, address, index)
        return made_from(address) if operand.is_segmented else address

    @staticmethod
    def offset(address: Value, distance: int) -> Value:
        if isinstance(address, int):
            return (address + distance) & ALL
        return both(arithmetic.add, address, distance & ALL) if distance else address

    def load(self, address: Value, size: int) -> Value:
        if isinstance(address, Choice):
            return each(lambda leaf: self.load(leaf, size), address)
        if isinstance(address, int) and is_stack(address):
            is_given = address > ENTRY and address - address % WORD not in self.state.stack
            return extract(GIVEN, 0, size) if is_given else self.state.load(address, size)
        if (known := image_address(address)) is not None:
            return extract(self._load_global(known, size), 0, size)
        origins = sources(address)
        held = [value for span in self._frames_of(address) for value in self.state.contents(span)]
        return extract(made_from(GIVEN if CALLER in origins else 0, *held), 0, size)

    def _load_global(self, address: int, size: int) -> Plain:
        if size == WORD:
            if address in self.facts.handles:
                return IMAGE + self.facts.handles[address]
            region = self.image.region(address)
            if not region or not region.is_constant:
                self.variables.add(address)
            elif target := self.image.pointers.get(address) or self.facts.program.aliases.get(address):
                return IMAGE + target
        value = self.image.constant(address, size)
        return UNKNOWN if value is None else value

    def store(self, address: Value, size: int, value: Value) -> None:
        state = self.state
        if isinstance(address, int) and is_stack(address):
            state.store(address, size, value)
            state.outgoing |= address == state.registers.get(RSP)
            if state.escaped and sources(value) and state.has_escaped(address, size):
                self.leak(value, "is stored in a frame that other code can reach")
        elif (variable := image_address(address)) is None:
            self.leak(value, "is stored in memory")
            self.clobber(address, None)
        elif not self._is_stub_note(variable):
            self.leak(value, "is stored in a variable")

    def _is_stub_note(self, variable: int) -> bool:
        """An unoptimized stub writes its kernel's address to a variable that nothing else names."""
        is_stub = self.frames[-1].function in self.facts.device_stubs
        return is_stub and all(
            use.address == self.instruction.address for use in self.facts.program.uses(variable)
        )

    def clobber(self, address: Value, size: int | None) -> None:
        """Unknown bytes are written at the address: as many as `size`, or any number in either direction."""
        if isinstance(address, int) and size is not None:
            if is_stack(address):
                self.state.forget((address, address + size))
            return
        for span in self._frames_of(address):
            # What was there may be there still, unseen.
            self.leak(made_from(*self.state.contents(span)), "is held in a frame that is overwritten")
            self.state.forget(span)
        self.state.forget_escaped()

    def _frames_of(self, pointer: Value) -> set[Span]:
        return {self.frame_of(each, RED_ZONE) for each in sources(pointer) if is_stack(each)}

    def frame_of(self, address: int, red_zone: int = 0) -> Span:
        top = self.top
        low = STACK if top is None else top - (RED_ZONE if address < top else red_zone)
        for frame in reversed(self.frames):
            if address < frame.entry + WORD:
                return min(low, address), frame.entry + WORD
            low = frame.entry + WORD
        return low, _STACK_END

    def leak(self, value: Value, how: str) -> None:
        """Code that is not analysed may now have this value."""
        for source in sources(value):
            if is_stack(source):
                self.expose(self.frame_of(source))
            elif source - IMAGE in self.facts.kernels:
                self.note_gap(source - IMAGE, f"the kernel's address {how}")

    def expose(self, span: Span) -> None:
        if not any(low <= span[0] and span[1] <= high for low, high in self.state.escaped):
            self.state.escaped |= {span}
            self.leak(made_from(*self.state.contents(span)), "is held in a frame that other code can reach")

    def note_gap(self, kernel: int, reason: str, reach: int = 0) -> None:
        self.findings.append(Finding(kernel, Gap(self.instruction.address, reason), reach))

    def give_up(self) -> None:
        """The instruction may have done anything, short of moving the stack pointer."""
        registers = self.state.registers
        self.leak(made_from(*registers.values()), "meets an instruction that is not modelled")
        self.state.registers = {RSP: self.register(RSP)}
        self.state.forget_escaped()
