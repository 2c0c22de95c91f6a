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
    found = next(conflicts(code), None)
    if found is None:
        return
    # Go through again, keeping apart the instructions that hold one of these registers.
    traced = found.registers & -found.registers
    for conflict in conflicts(code, traced):
        if conflict.hold.producer is not None and conflict.registers & traced:
            yield _verdict(code, conflict, conflict.hold.producer)
            return


def _uncertain_commits(code: Code) -> Iterator[Verdict]:
    for index, profile in enumerate(code.profiles):
        is_guarded_wgmma = profile.guarded and profile.unit is WGMMA
        if is_guarded_wgmma and signals(code.operations[index], code.controls[index])[1]:
            yield unknown(f"whether a guarded {profile.name} commits its group is not modelled", index)


def _verdict(code: Code, conflict: Conflict, producer: int) -> Verdict:
    hold, index, registers = conflict
    earlier, later = code.profiles[producer], code.profiles[index]
    use = "reads" if hold.writes and later.reads & registers else "writes"
    clash = f"{later.name} {use} {names(registers)}, which {earlier.name} may not have "
    clash += "written yet" if hold.writes else "read yet"
    boards = [f"SB{board}" for board in range(SCOREBOARDS) if hold.boards >> board & 1]
    if earlier.unit is WGMMA:
        return violated(f"{clash}: no WARPGROUP.DEPBAR has retired its group", producer, index)
    if earlier.name == "DMMA" and max(hold.counts) > 1:
        # cuBLAS has this with twelve more behind it, which a pipe of bounded depth would make safe.
        return unknown(f"{clash}, unless the later DMMAs have pushed it out of the pipe", producer, index)
    if boards:
        return violated(f"{clash}: a wait on {' or '.join(boards)} is missing", producer, index)
    # Outside the queues that are modelled, ptxas may know of an order that this contract does not.
    judge = violated if earlier.unit.read_queue else unknown
    return judge(f"{clash}: it has no scoreboard to wait on", producer, index)
