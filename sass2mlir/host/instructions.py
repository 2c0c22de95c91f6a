"""x86-64 instructions as plain data. Parsing capstone's text is many times quicker than its detail mode."""

import functools
import re
from typing import NamedTuple

import capstone

# A register file is a row of 8-byte words: sixteen general registers, then eight words for each vector.
RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)
VECTORS, VECTOR_WORDS = 16, 8
ARGUMENTS = (RDI, RSI, RDX, RCX, R8, R9)
PRESERVED = (RBX, RSP, RBP, R12, R13, R14, R15)
UNTRACKED = -1  # x87, mask and segment registers


class Register(NamedTuple):
    word: int
    size: int
    shift: int = 0  # in bits: 8 for AH


class Immediate(NamedTuple):
    value: int
    size: int = 8


class Memory(NamedTuple):
    size: int  # 0 where the instruction does not say
    base: Register | None
    scaled: Register | None
    scale: int
    displacement: int
    is_relative: bool  # to the next instruction
    is_segmented: bool


Operand = Register | Immediate | Memory


class Instruction(NamedTuple):
    address: int
    end: int
    name: str
    operands: tuple[Operand, ...] | None  # None where one of them has a form that is not modelled

    @property
    def is_jump(self) -> bool:
        return self.name.startswith(("j", "loop")) or self.name == "xbegin"

    @property
    def target(self) -> int | None:
        """Where a direct jump or call leads."""
        if (
            self.operands
            and isinstance(self.operands[0], Immediate)
            and (self.is_jump or self.name == "call")
        ):
            return self.operands[0].value
        return None

    def mentions(self, *, is_fixed: bool) -> list[int]:
        """The addresses that its operands name, other than its target."""
        found = []
        for operand in self.operands or ():
            if isinstance(operand, Memory) and (operand.is_relative or is_fixed):
                found.append(operand.displacement + self.end * operand.is_relative)
            elif isinstance(operand, Immediate) and is_fixed and self.target is None:
                found.append(operand.value)
        return found


def _registers() -> dict[str, Register]:
    names: dict[str, Register] = {}
    for word, stem in enumerate(("ax", "cx", "dx", "bx", "sp", "bp", "si", "di")):
        low = f"{stem.removesuffix('x')}l"
        names |= {name: Register(word, 8 >> i) for i, name in enumerate((f"r{stem}", f"e{stem}", stem, low))}
        if stem.endswith("x"):
            names[f"{stem[0]}h"] = Register(word, 1, 8)
    for word in range(R8, VECTORS):
        names |= {f"r{word}{suffix}": Register(word, 8 >> i) for i, suffix in enumerate(("", "d", "w", "b"))}
    for number in range(32):
        word = VECTORS + number * VECTOR_WORDS
        names |= {f"{letter}mm{number}": Register(word, 16 << i) for i, letter in enumerate("xyz")}
    return names


_REGISTERS = _registers()
_SIZES = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "xword": 10, "tbyte": 10}
_SIZES |= {"xmmword": 16, "ymmword": 32, "zmmword": 64}
_MEMORY = re.compile(r"(?:(\w+) ptr )?(?:(\w\w):)?\[([^]]*)\]")
_NUMBER = re.compile(r"-?(0x[0-9a-f]+|\d+)")
_UNTRACKED = re.compile(r"st\(\d\)|k\d")
_IDLE_PREFIXES = re.compile(r"(notrack |bnd |repz (?=ret))+")
_LITE = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
_DETAILED = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
_DETAILED.detail = True


def decode(code: bytes, address: int) -> list[Instruction]:
    """The instructions up to the first that capstone does not know."""
    return [
        Instruction(at, at + size, _name(name), _operands(text))
        for at, size, name, text in _LITE.disasm_lite(code, address)
    ]


@functools.lru_cache(1 << 12)
def accesses(code: bytes) -> tuple[list[Register], list[Register]]:
    """The registers that capstone says an instruction reads and writes, the implicit ones included."""
    instruction = next(_DETAILED.disasm(code, 0))
    read, written = (
        [_REGISTERS[name] for name in map(instruction.reg_name, numbers) if name in _REGISTERS]
        for numbers in instruction.regs_access()
    )
    return read, written


@functools.cache
def _name(name: str) -> str:
    prefixes = _IDLE_PREFIXES.match(name)
    return name[prefixes.end() :] if prefixes else name


@functools.lru_cache(1 << 16)
def _operands(text: str) -> tuple[Operand, ...] | None:
    try:
        return tuple(_operand(part) for part in text.split(", ") if part)
    except (KeyError, ValueError):
        return None


def _operand(text: str) -> Operand:
    if _NUMBER.fullmatch(text):
        return Immediate(int(text, 0))
    if _UNTRACKED.fullmatch(text):
        return Register(UNTRACKED, 8)
    match = _MEMORY.fullmatch(text)
    if not match:
        return _REGISTERS[text]
    base = scaled = None
    scale, displacement, is_relative = 1, 0, False
    for term in match[3].replace(" - ", " + -").split(" + "):
        name, _, factor = term.partition("*")
        if _NUMBER.fullmatch(term):
            displacement = int(term, 0)
        elif name == "rip":
            is_relative = True
        elif _REGISTERS[name].word >= VECTORS:
            raise ValueError("a gather or a scatter")
        elif factor or base:
            scaled, scale = _REGISTERS[name], int(factor or 1)
        else:
            base = _REGISTERS[name]
    size = _SIZES[match[1]] if match[1] else 0
    return Memory(size, base, scaled, scale, displacement, is_relative, match[2] in ("fs", "gs"))
