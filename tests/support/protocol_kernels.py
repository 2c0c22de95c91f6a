"""A protocol as a kernel, in which each warp branches to code of its own."""

from sass2mlir.binary.function import RESERVED_SHARED
from sass2mlir.machine.hopper.barrier_word import BarrierWord
from tests.support.assemble import assemble
from tests.support.protocols import WARP, Arrive, Bar, Init, Load, Store, Wait

_MBARRIERS, _WORDS, _END = (RESERVED_SHARED + offset for offset in (0, 0x80, 0x100))
_PROLOGUE = """S2R R0, SR_TID.X; S2R R1, SR_LANEID
    ISETP.EQ.AND P0, PT, R1, 0x0, PT; ISETP.EQ.AND P1, PT, R1, 0x1, PT"""  # Pn holds in lane n


def kernel_of(protocol):
    lines = [_PROLOGUE]
    for warp in range(len(protocol)):
        lines.append(f"ISETP.LT.AND P2, PT, R0, {(warp + 1) * WARP:#x}, PT; @P2 BRA `warp{warp}")
    for warp, operations in enumerate(protocol):
        code = (_code(each, f"spin{warp}_{index}") for index, each in enumerate(operations))
        lines += [f"warp{warp}:", *code, "EXIT"]
    return assemble("\n".join(lines), shared_size=_END)


def _code(operation, label):
    match operation:
        case Bar(number, warps, waits):
            return f"BAR.{'SYNC.DEFER_BLOCKING' if waits else 'ARV'} {number:#x}, {warps * WARP:#x}"
        case Load(word, lane):
            return f"MOV R2, {_WORDS + 4 * word:#x}; @P{lane} LDS R4, [R2]"
        case Store(word, value, lane):
            return f"MOV R2, {_WORDS + 4 * word:#x}; MOV R3, {value:#x}; @P{lane} STS [R2], R3"
        case Init(mbarrier, arrivals):
            high, low = divmod(int(BarrierWord(0, arrivals, 0, arrivals)), 1 << 32)
            word = f"UMOV UR4, {low:#x}; UMOV UR5, {high:#x}"
            return f"{_address(mbarrier)}; {word}; SYNCS.EXCH.64 URZ, [UR6], UR4"
        case Arrive(mbarrier, arrivals, size):
            arrive = f"@P0 SYNCS.ARRIVE.TRANS64{_form(arrivals, size)} RZ, [RZ+UR6], R3"
            return f"{_address(mbarrier)}; MOV R3, {abs(size) or arrivals:#x}; {arrive}"
        case Wait(mbarrier, parity):
            spin = f"{label}: SYNCS.PHASECHK.TRANS64.TRYWAIT P2, [RZ+UR6], R3; @!P2 BRA `{label}"
            return f"{_address(mbarrier)}; MOV R3, {parity << 31:#x}; {spin}"


def _address(mbarrier):
    return f"UMOV UR6, {_MBARRIERS + 8 * mbarrier:#x}"


def _form(arrivals, size):
    if not arrivals:
        return ".A0TR" if size > 0 else ".A0TX"
    return "" if size else ".A1T0" if arrivals == 1 else ".ART0"
