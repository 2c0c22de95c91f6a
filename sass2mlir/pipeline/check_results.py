"""What `check` has found of each kernel, as plain data that can cross between processes."""

from typing import TYPE_CHECKING, NamedTuple

from sass2mlir.contracts.registry import STANDALONE
from sass2mlir.contracts.verdict import GRAVEST_FIRST, Outcome
from sass2mlir.pipeline.findings import Finding, gravest
from sass2mlir.pipeline.launches import Launches

if TYPE_CHECKING:
    from sass2mlir.pipeline.holdings import Holdings


class CheckReport(NamedTuple):
    name: str
    findings: tuple[Finding, ...]
    member: str | None = None
    launches: Launches | None = None

    @property
    def outcome(self) -> Outcome:
        failed = gravest(self.findings)
        return failed.verdict.outcome if failed else Outcome.PROVED


class Checked(NamedTuple):
    reports: tuple[CheckReport, ...]
    asked: tuple[str, ...] | None  # the contracts, if the user named them
    holdings: "Holdings | None" = None

    @property
    def outcome(self) -> Outcome:
        outcomes = [report.outcome for report in self.reports]
        outcomes.append(Outcome.UNKNOWN if self.holdings and self.holdings.unread else Outcome.PROVED)
        return min(outcomes, key=GRAVEST_FIRST.index)

    @property
    def contracts(self) -> tuple[str, ...]:
        """Those that were run, on one kernel at least."""
        run = (finding.contract for report in self.reports for finding in report.findings)
        return self.asked or tuple(dict.fromkeys((*STANDALONE, *run)))
