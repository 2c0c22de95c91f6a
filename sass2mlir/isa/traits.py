"""What an instruction does beyond its registers. An opcode that is not listed is taken to do anything."""

from enum import Flag, auto

from sass2mlir.isa.operation import Kind, Operation
from sass2mlir.isa.registers import ALL_REGISTERS, File


class Trait(Flag):
    PURE = 0  # a function of its operands and of constant memory
    LOADS = auto()
    STORES = auto()
    SYNCHRONIZES = auto()  # orders, waits for or signals other threads or units
    COLLECTIVE = auto()  # takes the active mask, or other lanes' values, as an input
    VOLATILE = auto()  # reads or changes machine state, so it is never removed, repeated or reordered
    JUMPS = auto()  # may continue elsewhere than at the next instruction


_ANYTHING = Trait.LOADS | Trait.STORES | Trait.SYNCHRONIZES | Trait.COLLECTIVE | Trait.VOLATILE
_OPCODES = {
    Trait.PURE: """
        BMSK BREV CLMAD CS2R DADD DFMA DMUL DSETP F2F F2FP F2I F2IP FADD FCHK FFMA FLO FMNMX FMUL FRND FSEL
        FSET FSETP HADD2 HFMA2 HMNMX2 HMUL2 HSET2 HSETP2 I2F I2FP I2I I2IP IABS IADD3 IDP IMAD IMNMX ISETP
        LDC LEA LEPC LOP3 MOV MUFU NOP P2R PLOP3 POPC PRMT QSPC R2P S2R S2UR SEL SGXT SHF UBMSK UBREV UCLEA
        UF2FP UFLO UIADD3 UIMAD UISETP ULDC ULEA ULEPC ULOP3 UMOV UP2UR UPLOP3 UPOPC UPRMT UR2UP USEL USGXT
        USHF VABSDIFF VABSDIFF4 VHMNMX VIADD VIADDMNMX VIMNMX VIMNMX3""",
    Trait.COLLECTIVE: "BMMA DMMA FSWZADD HMMA IMMA MATCH MOVM R2UR REDUX SHFL VOTE VOTEU",
    Trait.LOADS | Trait.VOLATILE: "LD LDS",  # `volatile` leaves no mark on a load of shared memory
    Trait.LOADS: "LDG LDL SULD TEX TLD TLD4 TMML TXD TXQ",
    Trait.LOADS | Trait.COLLECTIVE: "LDSM",
    Trait.STORES: "ST STG STL STS SUST",
    Trait.STORES | Trait.COLLECTIVE: "STSM",
    Trait.LOADS | Trait.STORES: "ATOM ATOMG ATOMS LDGSTS RED REDG SUATOM SURED",
    Trait.JUMPS: "BRA BRX BRXU EXIT JMP JMX JMXU KILL RET RTT",
    Trait.JUMPS | _ANYTHING: "CALL",
}
_TRAITS = {opcode: traits for traits, opcodes in _OPCODES.items() for opcode in opcodes.split()}
_ORDERED_ACCESS = frozenset(("STRONG", "MMIO"))
# The special registers that keep one value for a thread's whole life.
_STABLE_SPECIALS = (
    *("SRZ", "SR_LANEID", "SR_TID", "SR_CTAID", "SR_NTID", "SR_CgaCtaId", "SR_CgaSize", "SR_SWINHI"),
    *("SR_LWINHI", "SR_EQMASK", "SR_LTMASK", "SR_LEMASK", "SR_GTMASK", "SR_GEMASK"),
)
# ptxas lets the wide results of these take the registers of their sources.
_READS_FIRST = frozenset(
    "DADD DFMA DMUL F2F F2I FRND HMMA I2F IMAD LD LDC LDG LDL LDS LDSM UIADD3 UIMAD".split()  # noqa: SIM905
)
_BY_VARIANT: dict[object, Trait] = {}


def traits_of(operation: Operation) -> Trait:
    if operation.variant not in _BY_VARIANT:
        _BY_VARIANT[operation.variant] = _traits(operation)
    return _BY_VARIANT[operation.variant]


def is_ordered(operation: Operation) -> bool:
    """Whether its modifiers make it more than a weak access."""
    return not _ORDERED_ACCESS.isdisjoint(operation.modifiers)


def may_write_first(operation: Operation) -> bool:
    """Whether a part of its result may be written before all of its operands are read."""
    return operation.opcode not in _READS_FIRST and any(access.width > 1 for access in operation.effects.defs)


def given_up(operation: Operation) -> int:
    """The registers that it hands back to the block's pool, from which another warp may take them at once."""
    if operation.opcode != "USETMAXREG" or "DEALLOC" not in operation.modifiers:
        return 0
    kept = next(operand.value for operand in operation.operands if operand.kind is Kind.INTEGER)
    return ALL_REGISTERS & File.R.mask >> kept << kept


def _traits(operation: Operation) -> Trait:
    if not operation.known:
        return _ANYTHING | Trait.JUMPS
    traits = _TRAITS.get(operation.opcode, _ANYTHING)
    if operation.spare or is_ordered(operation) or _reads_changing_state(operation):
        traits |= Trait.VOLATILE
    return traits


def _reads_changing_state(operation: Operation) -> bool:
    return operation.opcode in ("S2R", "S2UR", "CS2R") and any(
        operand.kind is Kind.NAME and not operand.marks[0].startswith(_STABLE_SPECIALS)
        for operand in operation.operands
    )
