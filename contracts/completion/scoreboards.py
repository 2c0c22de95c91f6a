"""Scoreboards and wgmma groups: nothing uses a register that is held."""

from collections.abc import Iterator

from sass2mlir.contracts.completion.code import Code, names
from sass2mlir.contracts.completion.holds import Conflict, conflicts
from sass2mlir.contracts.verdict import Verdict, unknown, violated
from sass2mlir.isa.control import SCOREBOARDS
from sass2mlir.isa.timing.counters import signals
from sass2mlir.isa.timing.units import WGMMA


def findings(code: Code) -> Iterator[Verdict]:
    yield from _uncertain_commits(code)
    if doubt := _first_conflict(code):
        if fault := _first_conflict(_with_doubtful_queues(code)):
            yield _verdict(code, *fault)
        else:
            conflict, producer = doubt
            reason = f"{_clash(code, *doubt)}, unless a queue keeps an order for which there is no evidence"
            yield unknown(reason, producer, conflict.user)


def _first_conflict(code: Code) -> tuple[Conflict, int] | None:
    """With the instruction that holds the register."""
    if found := next(conflicts(code), None):
        # Go through again, keeping apart the instructions that hold one of these registers.
        traced = found.registers & -found.registers
        for conflict in conflicts(code, traced):
            if conflict.hold.producer is not None and conflict.registers & traced:
                return conflict, conflict.hold.producer
    return None


def _with_doubtful_queues(code: Code) -> Code:
    profiles = [
        profile._replace(unit=profile.unit._replace(read_queue=queue, write_queue=queue))
        if (queue := profile.unit.doubtful_queue)
        else profile
        for profile in code.profiles
    ]
    return code._replace(profiles=profiles)


def _uncertain_commits(code: Code) -> Iterator[Verdict]:
    for index, profile in enumerate(code.profiles):
        is_guarded_wgmma = profile.guarded and profile.unit is WGMMA
        if is_guarded_wgmma and signals(code.operations[index], code.controls[index])[1]:
            yield unknown(f"whether a guarded {profile.name} commits its group is not modelled", index)


def _clash(code: Code, conflict: Conflict, producer: int) -> str:
    hold, index, registers = conflict
    earlier, later = code.profiles[producer], code.profiles[index]
    use = "reads" if hold.writes and later.reads & registers else "writes"
    pending = "written" if hold.writes else "read"
    return f"{later.name} {use} {names(registers)}, which {earlier.name} may not have {pending} yet"


def _verdict(code: Code, conflict: Conflict, producer: int) -> Verdict:
    hold, index, _ = conflict
    earlier, clash = code.profiles[producer], _clash(code, conflict, producer)
    boards = [f"SB{board}" for board in range(SCOREBOARDS) if hold.boards >> board & 1]
    if earlier.unit is WGMMA:
        return violated(f"{clash}: no WARPGROUP.DEPBAR has retired its group", producer, index)
    if earlier.name == "DMMA" and max(hold.counts) > 1:
        # cuBLAS has this with twelve more behind it, which a pipe of bounded depth would make safe.
        return unknown(f"{clash}, unless the later DMMAs have pushed it out of the pipe", producer, index)
    if (earlier.name, code.profiles[index].name) == ("BMOV", "BSYNC"):  # NCCL has this
        return unknown(f"{clash}, unless the unit of convergence barriers keeps their order", producer, index)
    if boards:
        return violated(f"{clash}: a wait on {' or '.join(boards)} is missing", producer, index)
    # Of an instruction whose queue is not known, ptxas may know an order that this contract does not.
    judge = unknown if earlier.unit.doubtful_queue and not earlier.unit.read_queue else violated
    return judge(f"{clash}: it has no scoreboard to wait on", producer, index)
