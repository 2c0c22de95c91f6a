"""Take each case through its checks, in an order that leaves the GPU to those that are timed."""

import functools
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sass2mlir.errors import BadInputError
from sass2mlir.runtime.driver import DriverError, Gpu
from sass2mlir.suite.checks import Checks
from sass2mlir.suite.child import programs_of
from sass2mlir.suite.model import Case, Fault, Findings, Result, failure
from sass2mlir.suite.sanitizer import find_sanitizer

_Check = Callable[[Case], Findings]


class Run:
    """Of the suite that was unpacked into `folder`."""

    def __init__(self, folder: Path, *, on_cpu: bool, tools: Sequence[str], requires_gpu: bool) -> None:
        self._checks, self._on_cpu = Checks(folder), on_cpu
        self._requires_gpu, self.absence = requires_gpu, ""  # why there is no GPU
        self._sanitizers: list[_Check] = []
        try:
            self.device = "the emulator" if on_cpu else Gpu(time_limit=0).name
        except DriverError as error:
            self.device, self.absence = "none", str(error)
        else:
            self._sanitizers = [functools.partial(self._checks.sanitized, find_sanitizer(), t) for t in tools]

    def results(self, cases: Sequence[Case], jobs: int) -> Generator[Result]:
        """Those that are not timed come first."""
        due = []
        for case in cases:
            if settled := self._without_running(case):
                yield _result(case, [(settled, 0.0)])
            else:
                due.append(case)
        timed = [case for case in due if case.limits.max_slowdown is not None and not self._on_cpu]
        compare = self._checks.on_cpu if self._on_cpu else self._checks.on_gpu
        with ThreadPoolExecutor(jobs) as pool:
            try:
                started = {
                    case: [
                        pool.submit(_clocked, check, case)
                        for check in ([] if case in timed else [compare]) + self._sanitizers
                    ]
                    for case in due
                }
                for case in due:
                    done = [job.result() for job in started[case]]
                    if case not in timed:
                        yield _result(case, done)
                for case in timed:  # by now nothing else runs
                    yield _result(case, [_clocked(compare, case), *(job.result() for job in started[case])])
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                self._checks.stop()

    def _without_running(self, case: Case) -> Findings | None:
        try:
            programs_of(case)
        except BadInputError as error:
            return failure(Fault.BINDING, str(error).replace(f"{case.launches.parent}/", ""))
        if self.absence:
            return (
                failure(Fault.NO_GPU, self.absence) if self._requires_gpu else Findings(skipped=self.absence)
            )
        return None if case.changed else Findings(skipped=case.idleness)


def _clocked(check: _Check, case: Case) -> tuple[Findings, float]:
    start = time.monotonic()
    return check(case), time.monotonic() - start


def _result(case: Case, checked: Sequence[tuple[Findings, float]]) -> Result:
    findings = functools.reduce(Findings.plus, (each for each, _ in checked), Findings(notes=case.refusals))
    return Result(case, findings, sum(seconds for _, seconds in checked))
