"""Account for every use of a kernel's address, as a site or as a gap.

Each function that names a kernel is analysed with unknown arguments. Where the result hangs on those, its
callers are analysed in its place, with it inlined. Its own result still counts if it has other callers.
"""

import bisect
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator

from sass2mlir.host.flow import Analysis, Run
from sass2mlir.host.launching import POP, PUSH, UNCONFIGURED
from sass2mlir.host.machine import Finding
from sass2mlir.host.model import Gap, Site
from sass2mlir.host.program import Use

_MAX_CALLERS = 256


class Search:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._facts, self._program = analysis, analysis.facts, analysis.facts.program
        self._runs: dict[int, tuple[Run, int]] = {}  # each with how much was known when it began
        self._uses = functools.cache(lambda target: list(self._program.uses(target)))
        self._holders: dict[int, int] = {}  # of each function, a word of data that points at it
        for slot, function in self._program.image.holders({*self._program.extents, *self._facts.kernels}):
            self._holders.setdefault(function, slot)
        self._facts.device_stubs |= self.users_of(POP) - self.users_of(PUSH)
        self._facts.followed |= self._facts.kernels | self._facts.device_stubs
        self.found: dict[int, set[Site | Gap]] = defaultdict(set)

    def users_of(self, name: str) -> set[int]:
        addresses = [address for address, each in self._program.image.names.items() if each == name]
        return {user for address in addresses for user in self._program.likely_users(address)}

    def account_for(self, kernels: list[int]) -> None:
        # The stubs come first, since they show which variables hold kernels.
        origins = [(run, kernel) for kernel in kernels if (run := self._stub(kernel))]
        origins += ((run, kernel) for kernel in kernels for run in self._naming(kernel, kernel))
        for variable, kernel in list(self._facts.handles.items()):
            if kernel in self.found:
                origins += ((run, kernel) for run in self._naming(variable, kernel))
        level = dict.fromkeys(origins, 0)
        seen = set(level)
        while level:
            # All that is to be followed is known first, so that few callers are analysed twice.
            asked = {
                pair: findings for pair, depth in level.items() if (findings := self._settle(*pair, depth))
            }
            self._facts.followed.update(run.function for run, _ in asked)
            following: dict[tuple[Run, int], int] = {}
            for (run, kernel), findings in asked.items():
                is_wrapper = any(isinstance(finding.what, Site) for finding in findings)
                for caller in self._ask_callers(run, kernel, findings):
                    if (caller, kernel) not in seen:
                        seen.add((caller, kernel))
                        following[caller, kernel] = level[run, kernel] + is_wrapper
            level = following

    def _run(self, function: int, suffices: Callable[[Run], bool]) -> Run | None:
        """An earlier run that falls short is repeated, if more has been learnt since."""
        facts = self._facts
        while True:
            known = len(facts.followed) + len(facts.handles)
            run, known_then = self._runs.get(function, (None, -1))
            if run and suffices(run) and not any(variable in facts.handles for variable in run.variables):
                return run
            if known_then == known:
                return None
            self._runs[function] = self._analysis.run(function), known

    def _stub(self, kernel: int) -> Run | None:
        self.found[kernel].update(self._openings(kernel))
        if kernel not in self._program.extents:
            self.found[kernel].add(Gap(None, "the kernel's stub is in another file"))
            return None
        run = self._run(kernel, lambda run: kernel in run.findings)
        if run is None:
            self.found[kernel].add(Gap(kernel, "the kernel's stub could not be followed to its launch"))
        return run

    def _naming(self, address: int, kernel: int) -> Iterator[Run]:
        for use in self._uses(address):
            if use.is_call and address in self._program.extents:
                continue  # reached as a caller of the stub
            if run := self._through(use, set()):
                yield run
            else:
                self.found[kernel].add(Gap(use.address, "code that could not be followed names the kernel"))

    def _settle(self, run: Run, kernel: int, depth: int) -> list[Finding]:
        """Keep what is final, and give what callers should be asked about."""
        findings = run.findings.get(kernel, set())
        self.found[kernel].update(finding.what for finding in findings if finding.reach <= depth)
        return [finding for finding in findings if finding.reach > depth]

    def _ask_callers(self, run: Run, kernel: int, findings: list[Finding]) -> Iterator[Run]:
        function = run.function
        openings = list(self._openings(function))
        needed = {function} | run.entered & self._facts.followed
        uses = self._uses(function)
        if len(uses) > _MAX_CALLERS and all(isinstance(finding.what, Site) for finding in findings):
            openings.append(Gap(function, UNCONFIGURED))
            uses = []
        for use in uses:
            if not use.is_call:
                if function != kernel:  # where a kernel's own address goes has been followed
                    openings.append(Gap(use.address, "the address of the kernel's stub is taken"))
            elif caller := self._through(use, needed):
                yield caller
            else:
                openings.append(Gap(use.address, "the kernel's stub is called where that is not followed"))
        for finding in findings if openings else ():
            is_stub = isinstance(finding.what, Gap) and finding.what.reason == UNCONFIGURED
            self.found[kernel].update(openings if is_stub else [finding.what])

    def _through(self, use: Use, needed: set[int]) -> Run | None:
        """A run that has analysed the instruction, and taken none of these functions for unknown code."""
        if use.function is None:
            return None
        return self._run(use.function, lambda run: _covers(run, use) and needed.isdisjoint(run.passed_over))

    def _openings(self, function: int) -> Iterator[Gap]:
        """The ways to a function that no code of this file shows."""
        if function in self._program.image.exported:
            yield Gap(function, "the kernel's stub is exported")
        if function in self._holders:
            yield Gap(self._holders[function], "the kernel's address is in data")


def _covers(run: Run, use: Use) -> bool:
    index = bisect.bisect_right(run.spans, use.address, key=lambda span: span[0]) - 1
    return index >= 0 and use.address < run.spans[index][1]
