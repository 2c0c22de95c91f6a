"""The kernel that runs the cases. A block is one thread and one trial, so uniform operands vary too."""

from collections.abc import Sequence

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.isa import text
from sass2mlir.isa.operation import WORD_BYTES, Operation
from sass2mlir.isa.registers import File, Register
from sass2mlir.isa.timing.profile import profiles_of
from tools.record.operands import OLD_WORD, PREDICATE_WORD, ROW_WORDS
from tools.timing.listing import parse
from tools.timing.template import holding
from tools.toolchain import compile_cubin

TRIALS = 1024
# A row lands in R4 to R11 and in UR4 to UR11, and its predicates in both files of those.
FIRST_SOURCE, DESTINATION = 4, 12
# The first rows of a case are also passed as parameters, for its constant operands.
CONSTANTS, CONSTANT_ROWS = 0x228, 16
SLOT_BYTES = 2 * WORD_BYTES
# Where a trial stores each register that a case may write: the word, and for a predicate the bit.
STORED: dict[Register, tuple[int, int | None]] = {
    **{file(DESTINATION + n): (word + n, None) for file, word in ((File.R, 0), (File.UR, 2)) for n in (0, 1)},
    **{file(n): (word, n) for file, word in ((File.P, 4), (File.UP, 5)) for n in range(7)},
}

_TEMPLATE = f"""
struct Rows {{ unsigned long long pairs[{CONSTANT_ROWS * ROW_WORDS // 2}]; }};
extern "C" __global__ void probe(long long *out, const long long *in, long long slot, Rows rows) {{
  out[blockIdx.x] = in[blockIdx.x] + slot + rows.pairs[1];
}}"""
_PREDICATES, _OLD = FIRST_SOURCE + PREDICATE_WORD, FIRST_SOURCE + OLD_WORD
_BEFORE = [
    "LDC R1, c[0x0][0x28] /15y w0",
    "S2R R0, SR_CTAID.X /15y w0",
    "LDC.64 R2, c[0x0][0x210] /15y w1",
    "LDC.64 R18, c[0x0][0x218] /15y w2",
    "LDC.64 R20, c[0x0][0x220] /15y w3",
    "ULDC.64 UR16, c[0x0][0x208] /15y [0123]",
    *(f"IMAD.WIDE.U32 R{pointer}, R0, {4 * ROW_WORDS:#x}, R{pointer} /15y" for pointer in (2, 18)),
    "LDG.E.128 R4, desc[UR16][R18.64] /15y w0",
    "LDG.E.128 R8, desc[UR16][R18.64+0x10] /15y w1",
    *(f"R2UR UR{n}, R{n} /15y [01]" for n in range(FIRST_SOURCE, FIRST_SOURCE + ROW_WORDS)),
    *(f"MOV R{DESTINATION + n}, R{_OLD} /15y" for n in (0, 1)),
    *(f"UMOV UR{DESTINATION + n}, UR{_OLD} /15y" for n in (0, 1)),
    f"R2P PR, R{_PREDICATES}, 0x7f /15y",
    *(f"ULOP3.LUT UP{n}, URZ, UR{_PREDICATES}, {1 << n:#x}, URZ, 0xc0, !UPT /15y" for n in range(7)),
    "BRX R20 0x0 /15y",
]
_AFTER = [
    "NOP /15y [0]",
    "NOP /15y",
    "P2R R16, PR, RZ, 0x7f /15y",
    "UP2UR UR14, UPR, URZ, 0x7f /15y",
    "MOV R14, UR12 /15y",
    "MOV R15, UR13 /15y",
    "MOV R17, UR14 /15y",
    "STG.E.128 desc[UR16][R2.64], R12 /15y",
    "STG.E.64 desc[UR16][R2.64+0x10], R16 /15y",
    "EXIT /15y",
]


def cubin_of(operations: Sequence[Operation]) -> bytes:
    """The kernel jumps to the operation that its third parameter names, in steps of SLOT_BYTES."""
    lines = list(_BEFORE)
    for index, (operation, profile) in enumerate(zip(operations, profiles_of(list(operations)), strict=True)):
        lines.append(f"{text.spell(operation)} /15y{' w0' * profile.unit.variable}")
        lines.append(f"BRA {(len(operations) - 1 - index) * SLOT_BYTES:#x} /15y")
    template = read_cubin(compile_cubin(_TEMPLATE))
    return template.assemble([holding(template.functions[0], [parse(line) for line in lines + _AFTER])])
