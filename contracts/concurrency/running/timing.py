"""A test's no may be a yes in another execution. It must decide nothing but how long threads wait."""

from sass2mlir.contracts.concurrency.findings import GiveUpError
from sass2mlir.contracts.concurrency.running.state import Run
from sass2mlir.contracts.concurrency.slices.roles import Role, is_test
from sass2mlir.contracts.concurrency.summary import Summary
from sass2mlir.isa.registers import registers_in
from sass2mlir.machine.threads import Threads


class Timing:
    def __init__(self, run: Run) -> None:
        self._run, self._plan = run, run.plan
        self._waiting_code: set[int] = set()  # what runs, or runs again, only because of such an answer

    def before(self, index: int, threads: Threads) -> int:
        """The threads for which timing decides what this instruction gives. Raises GiveUpError."""
        plan, untimely = self._plan, self._run.bank.untimely
        needs, lanes = plan.roles.needs(index, plan.slice.is_tracked(index)), 0
        if not any(needs >> register & 1 for register in untimely):
            return threads.bits if index in self._waiting_code else 0
        guard = plan.roles.operations[index].guard
        if not untimely.get(guard.registers[0], 0) & threads.bits:
            threads = threads.where(self._run.bank.operand(guard, threads))
        for register, bits in untimely.items():
            lanes |= bits & threads.bits if needs >> register & 1 else 0
        if lanes and plan.paths.is_jump(index):
            self._enter(index, lanes)
        elif lanes:
            self._require_idle(index)
        return threads.bits if index in self._waiting_code else lanes

    def after(self, index: int, lanes: int) -> None:
        if not is_test(self._plan.roles.operations[index]):
            self._mark(index, lanes)

    def summarize(self, summary: Summary) -> None:
        """Waiting code only marks what it writes, so its tests and branches leave no trace."""
        roles = self._plan.roles
        summary.add(
            *sorted(i for i in self._waiting_code if roles.writes(i) and not is_test(roles.operations[i]))
        )

    def _enter(self, branch: int, lanes: int) -> None:
        paths = self._plan.paths
        block = paths.outline.block_of[branch]
        if paths.join[block] == paths.end:
            raise self._refusal()
        for index in self._plan.inside(block):
            self._require_idle(index)
            self._waiting_code.add(index)
            self._mark(index, lanes)

    def _mark(self, index: int, lanes: int) -> None:
        untimely = self._run.bank.untimely
        for register in registers_in(self._plan.roles.writes(index)):
            untimely[register] = untimely.get(register, 0) | lanes

    def _require_idle(self, index: int) -> None:
        roles = self._plan.roles
        is_meeting = index in roles.collective or roles.operations[index].opcode == "WARPSYNC"
        if roles.of[index] >= Role.ORDER and not is_meeting and not is_test(roles.operations[index]):
            raise self._refusal()

    def _refusal(self) -> GiveUpError:
        site = self._run.machine.site
        return GiveUpError(f"at {site}, a test of an mbarrier decides more than how long threads wait", site)
