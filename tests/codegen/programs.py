"""Random programs for the back end, and the way through the transaction.

Nothing runs them, so their addresses and trip counts mean nothing. Their registers and controls are sound.
"""

import random
import re

from sass2mlir.isa import text
from sass2mlir.isa.timing.profile import profile_of
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.pipeline.transaction import Plan, rewrite_kernel
from tests.support.assemble import assemble

# A field is a random register: r general, d a pair, q four, p a predicate, u uniform. Each has its weight.
ARITHMETIC = {
    "FFMA {r}, {r}, {r}, {r}": 8,
    "FMUL {r}, {r}, -{r}": 4,
    "FADD {r}, |{r}|, {r}": 4,
    "IADD3 {r}, {p}, {r}, {u}, RZ": 2,
    "IADD3.X {r}, {r}, {r}, RZ, {p}, !PT": 1,
    "LOP3.LUT {r}, {r}, {r}, {r}, 0x96, !PT": 2,
    "MOV {r}, {r}": 1,
    "ISETP.LT.AND {p}, PT, {r}, {r}, {p}": 2,
    "FSEL {r}, {r}, {r}, !{p}": 2,
    "HFMA2 {r}, {r}, {r}, {r}": 1,
    "P2R {r}, PR, RZ, 0x3": 0.2,
    "IMAD.WIDE {d}, {r}, 0x4, {d}": 2,
    "DFMA {d}, {d}, {d}, {d}": 1,
    "CS2R {d}, SRZ": 0.3,
    "F2F.F64.F32 {d}, {r}": 0.5,
    "MUFU.EX2 {r}, {r}": 2,
    "LDC {r}, c[0x0][0x210]": 0.5,
}
MEMORY = {
    "LDG.E {r}, desc[UR4][{d}.64]": 2,
    "LDG.E.128 {q}, desc[UR4][{d}.64+0x10]": 1,
    "LDL {r}, [R1+0x4]": 0.5,
    "LDS.64 {d}, [{r}+0x8]": 1,
    "LDS.128 {q}, [{r}]": 1,
    "STS [{r}], {r}": 1,
    "STG.E.64 desc[UR4][{d}.64], {d}": 1,
    "ATOMG.E.ADD.64.STRONG.GPU PT, {d}, desc[UR4][{d}.64], {d}": 0.2,
}
# These are left unguarded, and stand only where the warp is together.
CONVERGED = {
    "HMMA.16816.F32 {q}, {q}, {d}, {q}": 2,
    "LDSM.16.M88.4 {q}, [{r}]": 1,
    "SHFL.BFLY PT, {r}, {r}, 0x1, 0x1f": 1,
    "VOTE.ANY {r}, PT, {p}": 0.3,
    "UIADD3 {u}, {u}, {u}, URZ": 1,
    "R2UR {u}, {r}": 0.3,
    "UISETP.NE.AND UP1, UPT, {u}, URZ, UPT; USEL {u}, {u}, {u}, UP1": 0.5,
    "BAR.SYNC.DEFER_BLOCKING 0x0": 0.3,
    "MEMBAR.ALL.CTA": 0.2,
    "LDS {r}, [{r}]; NOP": 0.2,
    "LDGSTS.E.BYPASS.128 [{r}], desc[UR4][{d}.64]; LDGDEPBAR; DEPBAR.LE SB5, 0x1": 0.3,
}
_PREDICATES, _UNIFORMS = range(4), range(6, 10)
_DEEPEST = 3
_LINE = 8  # instructions, to a multiple of which a text is padded


def generated(seed, length=60, registers=24, nesting=0.08):
    """A kernel of about `length` statements, on so many registers from R4, which are all live in places.

    `nesting` is the share of the statements that are loops, diamonds or calls.
    """
    writer = _Writer(random.Random(seed), registers, nesting)
    return timed(writer.program(length), register_count=registers + 6)


def timed(source, **fields):
    """Lines with no control code get one that lets them finish before the next issues."""
    lines = [line.strip() for line in re.split(r"[;\n]", f"LDC R1, c[0x0][0x28]; {source}; end: BRA `end")]
    listing = "\n".join(map(_with_control, filter(None, lines)))
    return assemble(listing + "; NOP" * (-listing.count("}") % _LINE), **fields)


def _with_control(line):
    instruction = re.sub(r"^(\w+:\s*)*", "", line)
    if not instruction or "{" in line:
        return line
    operation = text.parse(re.sub(r"`\w+", "0x0", instruction))
    profile, boards = profile_of(operation), ""
    if operation.opcode == "LDGDEPBAR":
        boards = "write=5"
    elif profile and "GMMA" not in operation.opcode:
        boards = "write=0" * bool(profile.held_writes)
        boards += " read=1" * bool(profile.held_reads or operation.opcode == "MEMBAR")
    idle = "; NOP {stall=15}" * 2 * bool(profile and profile.unit.matrix)
    return f"{line} {{stall=15 wait=0,1 {boards}}}{idle}"


def attempt(kernel, step, **plan):
    """The kernel that the transaction leaves, and the report of its one pass."""
    report = rewrite_kernel(Plan((step,), **plan), kernel.function)
    return decode_kernel(report.function) if report.function else kernel, report.passes[0]


def accepted(kernel, step, **plan):
    result, report = attempt(kernel, step, **plan)
    assert report.status == "rewritten", report.refusal
    return result


class _Writer:
    def __init__(self, chance, registers, nesting):
        self.chance, self.top, self.nesting = chance, 4 + registers, nesting
        self.lines, self.labels, self.has_callee = [], 0, False

    def __getitem__(self, field):
        draw = self.chance
        if field in "pu":
            return f"P{draw.choice(_PREDICATES)}" if field == "p" else f"UR{draw.choice(_UNIFORMS)}"
        return f"R{draw.randrange(4, self.top, {'r': 1, 'd': 2, 'q': 4}[field])}"

    def put(self, lines):
        self.lines.append(lines.format_map(self))

    def label(self):
        self.labels += 1
        return f"l{self.labels}"

    def program(self, length):
        self.put("S2R R0, SR_TID.X; ULDC.64 UR4, c[0x0][0x208]")
        self.lines += [f"LDS.128 R{first}, [R0+{4 * first:#x}]" for first in range(4, self.top, 4)]
        self.lines += [f"ISETP.GT.AND P{number}, PT, R0, {number:#x}, PT" for number in _PREDICATES]
        self.lines += [f"ULDC UR{number}, c[0x0][{0x200 + 4 * number:#x}]" for number in _UNIFORMS]
        self.body(length, 0, True)
        self.lines += [f"STS [R0+{4 * n:#x}], R{n}" for n in range(4, self.top) if self.chance.random() < 0.5]
        self.put("EXIT")
        if self.has_callee:
            self.put("callee:")
            self.body(6, _DEEPEST, False)
            self.put("MOV R3, 0x0; RET.REL.NODEC R2 `start")
        return "\n".join(self.lines)

    def body(self, length, depth, is_converged):
        draw, menu = self.chance, ARITHMETIC | MEMORY | (CONVERGED if is_converged else {})
        while length > 0:
            size = 1
            if depth < _DEEPEST and draw.random() < self.nesting:
                size = draw.randint(2, max(min(length, 24), 2))
                shapes = (self.loop, self.diamond, self.call, self.uniform_loop)
                draw.choice(shapes[: 3 + is_converged])(size, depth + 1)
            else:
                (line,) = draw.choices(list(menu), list(menu.values()))
                guard = "" if line in CONVERGED else draw.choices(("", "@{p} ", "@!{p} "), (10, 1, 1))[0]
                self.put(guard + line)
            length -= size

    def loop(self, size, depth):
        head, done = self.label(), self.label()
        self.put(f"BSSY B{depth}, `{done}; {head}:")
        self.body(size, depth, False)
        self.put(f"@{{p}} BRA `{head}; BSYNC B{depth}; {done}:")

    def uniform_loop(self, size, depth):
        head, count = self.label(), f"UR{10 + depth}"
        self.put(f"UMOV {count}, 0x0; {head}:")
        self.body(size, depth, True)
        self.put(f"UIADD3 {count}, {count}, 0x1, URZ; UISETP.NE.AND UP0, UPT, {count}, 0x8, UPT")
        self.put(f"PLOP3.LUT P5, PT, PT, PT, UP0, 0x80, 0x0; @P5 BRA `{head}")

    def diamond(self, size, depth):
        other, join, done = self.label(), self.label(), self.label()
        self.put(f"BSSY B{depth}, `{done}; @{{p}} BRA `{other}")
        self.body(size // 2, depth, False)
        self.put(f"BRA `{join}; {other}:")
        self.body(size // 2, depth, False)
        self.put(f"{join}: BSYNC B{depth}; {done}:")

    def call(self, _size, _depth):
        back, self.has_callee = self.label(), True
        self.put(f"MOV R2, `{back}; CALL.REL.NOINC `callee; {back}:")
