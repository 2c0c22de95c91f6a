"""What each instruction is to synchronization, and which registers it needs for that."""

import functools
from collections.abc import Iterable
from enum import IntEnum

from sass2mlir.binary import attributes
from sass2mlir.binary.attributes import Id
from sass2mlir.contracts.concurrency.slices.frames import FIRST_SLOT, spills_of
from sass2mlir.graphs import reach
from sass2mlir.isa.operation import GUARD, WORD_BYTES, Kind, Operation
from sass2mlir.isa.registers import CONSTANT_REGISTERS, File, mask_of, registers_in
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.gatherings import gatherings
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.named import named_reads
from sass2mlir.kernel.tracing import copies_of
from sass2mlir.kernel.transfers import refusal


class Role(IntEnum):
    VALUE = 0  # it matters only if its results do
    CONVERGENCE = 1  # it runs wherever threads reach it, but is no reason to go there
    ORDER = 2  # leaving it out can only add races
    ACCESS = 3  # it can be judged as one that may or may not happen
    PROTOCOL = 4


PRODUCTS = ("HGMMA", "QGMMA", "IGMMA", "BGMMA")
TENSOR_COPIES = ("UTMALDG", "UTMASTG", "UTMAREDG")
ASYNC_PROXY = (*PRODUCTS, *TENSOR_COPIES, "UBLKCP", "UBLKRED")
GENERIC = ("LD", "ST", "ATOM")
GLOBAL = ("LDG", "STG", "ATOMG", "REDG", "LDGMC")
GLOBAL_WRITES = ("STG", "ATOMG", "REDG", "ST", "ATOM")
STORES = ("STS", "STSM", "STL", "ST", "LDGSTS")
LOADS = ("LDS", "LDSM", "LDL", "LD", "LDG", "ATOM", "ATOMG", "ATOMS")
_OPCODES = {
    Role.CONVERGENCE: "BSSY BSYNC BREAK BMOV YIELD NANOSLEEP ENDCOLLECTIVE RPCMOV",
    Role.ORDER: "WARPSYNC MEMBAR FENCE LDGDEPBAR UTMACMDFLUSH DEPBAR ACQBULK",
    Role.ACCESS: "LDS LDSM STS STSM ATOMS LDGSTS",
    Role.PROTOCOL: f"""BAR SYNCS ARRIVES UCGABAR_ARV UCGABAR_WAIT USETMAXREG WARPGROUP STAS REDAS
        {" ".join(ASYNC_PROXY)}""",
}
_ROLES = {opcode: role for role, opcodes in _OPCODES.items() for opcode in opcodes.split()}
_ADDRESSES = (Kind.ADDRESS, Kind.DESCRIBED)
_SWAP_REACH = 48  # instructions
_WINDOW_WORDS = range(0x18, 0x28)  # of constant bank 0
_SERVICE_RESULTS = mask_of(map(File.R, (4, 5)))
UNFOLLOWED = ("HMMA", "IMMA", "BMMA", "DMMA", "FSWZADD", "MOVM", "TEX", "TLD", "TLD4", "TXD", "TXQ", "SULD")


class Roles:
    """`is_dependent`: the launch may start before the previous grid has ended."""

    def __init__(self, kernel: Kernel, is_dependent: bool) -> None:
        self.operations = [instruction.operation for instruction in kernel.instructions]
        self.opcodes = {operation.opcode for operation in self.operations}
        self.has_windows = any(map(_reads_a_window, self.operations))  # or every generic address is global
        self.gathered = {index for stretch in kernel.analysis(gatherings).values() for index in stretch}
        self.flow = kernel.analysis(control_flow)
        self.early = _before_the_wait(kernel) if is_dependent else set()
        self.collective = _marked(kernel, Id.COOP_GROUP_INSTR_OFFSETS)  # where lanes have met
        named = kernel.analysis(named_reads)
        self.lane_masks = {
            index: next(registers_in(named[index])) for index in self.collective & named.keys()
        }
        used = attributes.entries(kernel.function, Id.UNUSED_LOAD_BYTE_OFFSET)
        self.used_bytes = {offset // WORD_BYTES: mask for offset, mask in used}  # of loads that ptxas widened
        waits = (o.operands[0] for o in self.operations if o.opcode == "BAR" and "ARV" not in o.modifiers)
        self._awaited = {number.value if number.kind is Kind.INTEGER else None for number in waits}
        self._admit(kernel)
        self.spills = spills_of(kernel) if "LDL" in self.opcodes else {}
        used_slots = (each for move in self.spills.values() for each in move.targets + move.sources)
        self.slot_count = len({each for each in used_slots if each >= FIRST_SLOT})
        self.needs = functools.cache(self._needs)
        self.of = [self._role(index, operation) for index, operation in enumerate(self.operations)]

    def _needs(self, index: int, is_tracked: bool) -> int:
        """A mask of registers. An instruction is tracked if what it loads, stores or computes is needed."""
        operation = self.operations[index]
        if index in self.spills:
            return _mask(self.spills[index].sources) | self.guard(index)
        opcode, wanted = operation.opcode, set(self._operands(index, operation, is_tracked))
        needs = mask_of(
            register
            for first, width, operand in operation.effects.uses
            if operand in wanted or (operand < 0 and opcode != "CALL") or operand == GUARD
            for register in range(first, first + width)
        )
        if opcode in TENSOR_COPIES:  # a box takes the same shared bytes wherever its corner is
            corner = operation.operands[0].registers[0] + (2 if opcode == "UTMALDG" else 1)
            needs &= ~mask_of(range(corner, corner + int(operation.modifiers[0].removesuffix("D"))))
            needs |= 3 << operation.operands[1].registers[0]
        lanes = 1 << self.lane_masks[index] if index in self.lane_masks else 0
        return needs & operation.effects.read_mask | lanes

    def guard(self, index: int) -> int:
        return _mask(self.operations[index].guard.registers)

    def keeps_old(self, index: int) -> bool:
        return self.operations[index].guarded or self.operations[index].effects.keeps_old

    def writes(self, index: int) -> int:
        operation = self.operations[index]
        if index in self.spills:
            return _mask(self.spills[index].targets)
        return _SERVICE_RESULTS if calls_out(operation) else operation.effects.write_mask & ~File.B.mask

    def may_wait_for(self, barrier: int) -> bool:
        return not self._awaited.isdisjoint((barrier, None))

    def converges(self, index: int) -> bool:
        return _ROLES.get(self.operations[index].opcode) is Role.CONVERGENCE

    def publishes_a_map(self, operation: Operation) -> bool:
        """This is how a kernel copies a tensor map that it has built to global memory."""
        is_store = (
            operation.opcode == "ATOMG" and "EXCH" in operation.modifiers and not operation.effects.writes
        )
        return is_store and "UTMACCTL" in self.opcodes

    def feeds_a_swap(self, index: int) -> bool:
        """Whether a load fetches what a compare-and-swap expects, as in an atomic that ptxas makes a loop."""
        holders = set(self.operations[index].effects.writes[:1])
        for operation in self.operations[index + 1 : index + _SWAP_REACH]:
            if operation.opcode in ("ATOM", "ATOMS") and not {"CAS", "CAST"}.isdisjoint(operation.modifiers):
                if operation.operands[-2].registers[0] in holders:
                    return True
            elif operation.opcode in _ROLES and _ROLES[operation.opcode] is Role.PROTOCOL:
                break
            copies = {target for target, source in copies_of(operation) if source in holders}
            holders = holders.difference(operation.effects.writes) | copies
        return False

    def _operands(self, index: int, operation: Operation, is_tracked: bool) -> list[int]:
        opcode, everything = operation.opcode, list(range(len(operation.operands)))
        addresses, is_early = addresses_of(operation), index in self.early
        if self.publishes_a_map(operation) or (is_tracked and opcode in STORES):
            return everything
        if index in self.collective and opcode not in _ROLES and not is_tracked:
            return []
        if opcode in PRODUCTS:
            return [at for at in everything if operation.operands[at].kind is Kind.MATRICES]
        if opcode in GLOBAL or (opcode in GENERIC and not self.has_windows):
            return addresses if is_tracked or is_early else []
        if opcode in (*STORES, *LOADS, "STAS", "REDAS"):
            return addresses if is_early else addresses[:1]
        if opcode in ("UBLKCP", "UBLKRED"):
            return [at for at in (0, 1) if is_early or operation.modifiers[at] == "S"] + [2]
        if opcode == "NANOSLEEP":  # however long
            return everything[:1]
        if opcode == "BAR":
            return everything[:2]
        if opcode in TENSOR_COPIES:
            return everything[: 2 + ("MULTICAST" in operation.modifiers)]
        return [] if opcode in UNFOLLOWED or calls_out(operation) else everything

    def _role(self, index: int, operation: Operation) -> Role:
        opcode = operation.opcode
        if self.publishes_a_map(operation):
            return Role.PROTOCOL
        if index in self.collective and opcode not in _ROLES:  # a NOP is all that is left of some __syncwarp
            return Role.ORDER
        if (opcode in GENERIC and self.has_windows) or (
            opcode in (*GENERIC, *GLOBAL) and index in self.early
        ):
            return Role.ACCESS
        # Threads may run another copy of a collective stretch than their own, so each copy runs whole.
        return _ROLES.get(opcode, Role.CONVERGENCE if index in self.gathered else Role.VALUE)

    def _admit(self, kernel: Kernel) -> None:
        services = _marked(kernel, Id.SYSCALL_OFFSETS)
        for index, operation in enumerate(self.operations):
            if not operation.known:
                raise refusal("this word is not understood, so it may do anything", index)
            if calls_out(operation) and index not in services:
                raise refusal("it calls a function outside the kernel, which may do anything", index)


def addresses_of(operation: Operation) -> list[int]:
    return [index for index, operand in enumerate(operation.operands) if operand.kind in _ADDRESSES]


def is_init(operation: Operation) -> bool:
    """Of an mbarrier. ptxas puts a proxy fence before it wherever a thread may have written there."""
    return operation.opcode == "SYNCS" and "EXCH" in operation.modifiers


def asks_if_split(operation: Operation) -> bool:
    """A branch between a collective and ptxas's copy of it for a warp that arrives in parts."""
    return operation.opcode == "BRA" and not {"DIV", "CONV"}.isdisjoint(operation.modifiers)


def is_test(operation: Operation) -> bool:
    return operation.opcode == "SYNCS" and operation.modifiers[0] == "PHASECHK"


def calls_out(operation: Operation) -> bool:
    return operation.opcode == "CALL" and "ABS" in operation.modifiers


def _mask(registers: Iterable[int]) -> int:
    return mask_of(register for register in registers if register not in CONSTANT_REGISTERS)


def _marked(kernel: Kernel, id: Id) -> set[int]:
    return {offset // WORD_BYTES for (offset,) in attributes.entries(kernel.function, id)}


def _reads_a_window(operation: Operation) -> bool:
    return any(
        (operand.kind is Kind.CONSTANT and operand.bank == 0 and operand.value in _WINDOW_WORDS)
        or (operand.kind is Kind.NAME and operand.marks[0].startswith(("SR_SWIN", "SR_LWIN")))
        for operand in operation.operands
    )


def _before_the_wait(kernel: Kernel) -> set[int]:
    """The instructions that a thread may reach without having waited for the previous grid."""
    flow = kernel.analysis(control_flow)

    def onward(index: int) -> list[int]:
        operation = kernel.instructions[index].operation
        return [] if operation.opcode == "ACQBULK" and not operation.guarded else flow.after(index)

    return reach([0], onward)
