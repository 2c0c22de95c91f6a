"""From searches, each closer than the last, to the four verdicts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from sass2mlir.binary.data import ModuleData
from sass2mlir.contracts.concurrency.coverage import Grade
from sass2mlir.contracts.concurrency.findings import Contract, Log, Rule, Wish, remark
from sass2mlir.contracts.concurrency.running.program import Program
from sass2mlir.contracts.concurrency.running.state import Context
from sass2mlir.contracts.concurrency.search.exploration import Exploration, Loops, hunt
from sass2mlir.contracts.concurrency.search.touring import Tour
from sass2mlir.contracts.concurrency.setting import Setting
from sass2mlir.contracts.concurrency.slices.assertions import failed_assertions
from sass2mlir.contracts.concurrency.slices.paths import Paths
from sass2mlir.contracts.concurrency.slices.plan import Plan
from sass2mlir.contracts.concurrency.slices.roles import Role, Roles, asks_if_split, is_test
from sass2mlir.contracts.concurrency.symbolic.inputs import Inputs
from sass2mlir.contracts.concurrency.symbolic.spans import Spans
from sass2mlir.contracts.concurrency.symbolic.terms import Terms
from sass2mlir.contracts.verdict import Outcome, Premises, Remark, Scope, Verdict, proved
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.transfers import refusal
from sass2mlir.launch.fit import Sizes
from sass2mlir.launch.model import Launch

_Search: TypeAlias = Exploration | Tour
_MAX_PLANS, _PATIENCE = 8, 2
_MAX_EFFORT = 2  # of all the searches, beyond which no other starts
_CLAIMS = {
    Contract.BARRIERS: "no interleaving deadlocks, or gives a barrier another generation or phase",
    Contract.RACES: "all conflicting accesses to shared memory are ordered",
    Contract.FOOTPRINT: "STRICT: every shared access is in bounds, and every byte read was written before",
    Contract.ALIAS: "no thread reads what another has written in the region",
}
_READS_NOTHING = "every shared access is in bounds. Nothing is read, so this authorizes no rewrite"


@dataclass(frozen=True)
class Analysis:
    """Use as `kernel.analysis(Analysis(...))`, so that the contracts share it."""

    launch: Launch | Sizes
    premises: Premises

    def __call__(self, kernel: Kernel) -> dict[Contract, Verdict]:
        roles = Roles(kernel, isinstance(self.launch, Launch) and self.launch.is_dependent)
        if not (busy := {index for index, role in enumerate(roles.of) if role >= Role.ACCESS}):
            return dict.fromkeys(Contract, proved("it has no barrier, and does not use shared memory"))
        if not kernel.function.is_entry:
            raise refusal("it is no kernel, so what it does depends on its callers")
        data = self.premises.data or ModuleData()
        setting = Setting.of(kernel.function, data, self.launch, self.premises.varied)
        paths = Paths(kernel, busy, failed_assertions(kernel, data))
        causes = {Rule.PEEKS: is_test, Rule.SPLIT_WARPS: asks_if_split}
        trusted = {rule for rule, is_cause in causes.items() if any(map(is_cause, roles.operations))}

        def prepared(granted: set[Wish], decides_all: bool = False) -> tuple[Context, Terms]:
            program = Program(Plan(roles, paths, frozenset(granted), decides_all), setting.grid)
            terms = Terms()
            inputs = Inputs(setting, terms, trusted)
            return Context(setting, program, inputs, Spans(terms), trusted, self.premises.unaliased), terms

        verdicts: dict[Contract, Verdict] = {}
        effort = 0.0
        for plan, search in _searches(prepared):
            for contract in Contract:
                if contract not in verdicts or verdicts[contract].outcome is Outcome.UNKNOWN:
                    verdicts[contract] = self._verdict(contract, setting, search)
            follows_shared, effort = plan.follows_shared, effort + search.effort
            is_broken = verdicts[Contract.BARRIERS].outcome is Outcome.VIOLATED
            if is_broken or not _has(verdicts, Outcome.UNKNOWN) or effort > _MAX_EFFORT:
                break
        is_open = _has(verdicts, Outcome.UNKNOWN) and not _has(verdicts, Outcome.VIOLATED)
        if is_open and search.log.is_suspicious:
            log = hunt(*prepared(set(), decides_all=True))
            verdicts |= {contract: _violation(contract, log) for contract in log.violations}
        rules = tuple(sorted(trusted))
        verdicts = {c: replace(v, trusted=rules) if v.scopes else v for c, v in verdicts.items()}
        return _with_dependencies(verdicts, follows_shared)

    def _verdict(self, contract: Contract, setting: Setting, search: _Search) -> Verdict:
        log = search.log
        warnings = (
            *log.warnings.get(contract, {}).values(),
            *(_unread(search) if contract is Contract.ALIAS else ()),
        )
        if contract is Contract.ALIAS and self.premises.unaliased is None:
            return replace(proved("no region is claimed to be unaliased"), warnings=warnings)
        if contract in log.violations:
            return replace(_violation(contract, log), warnings=warnings)
        if Contract.BARRIERS in log.violations:
            return Verdict(Outcome.UNKNOWN, "it rests on `barriers`, which is violated", warnings=warnings)
        if finding := log.doubts.get(contract):
            return Verdict(Outcome.UNKNOWN, *finding, warnings=warnings)
        scope = Scope(str(setting), search.blocks, bool(search.anchors))
        is_idle = contract is Contract.FOOTPRINT and not log.reads_shared
        is_strict = contract is Contract.FOOTPRINT and not is_idle and search.blocks is None
        return Verdict(
            Outcome.PROVED,
            f"{_READS_NOTHING if is_idle else _CLAIMS[contract]}; {scope}",
            blocks=(setting.grid.launch.block,),
            scopes=(scope,),
            warnings=warnings,
            coverage=Grade.STRICT if is_strict else None,
        )


def _searches(prepared: Callable[[set[Wish]], tuple[Context, Terms]]) -> Iterator[tuple[Plan, _Search]]:
    granted: set[Wish] = set()
    for attempt in range(_MAX_PLANS):
        context, terms = prepared(granted)
        if context.program.plan.may_pass_orders:
            yield context.program.plan, Tour(*prepared(granted))
        # Each way knows more than the one before. The last proves least, but what it finds is real.
        for loops in Loops:
            yield context.program.plan, (search := Exploration(context, terms, loops))
            may_have_forgotten = loops is Loops.MERGED and search.anchors
            is_final = not (search.anchors or search.is_cut_short) or not search.log.wishes <= granted
            if is_final and not may_have_forgotten:
                break
        if search.log.wishes <= granted:
            return
        granted |= search.log.wishes
        if attempt >= _PATIENCE:
            granted |= context.program.plan.alike(search.log.wishes)


def _violation(contract: Contract, log: Log) -> Verdict:
    grade = log.grade if contract is Contract.FOOTPRINT else None
    return Verdict(
        Outcome.VIOLATED, *log.violations[contract], coverage=grade, timeline=log.timelines[contract]
    )


def _has(verdicts: dict[Contract, Verdict], outcome: Outcome) -> bool:
    return any(verdict.outcome is outcome for verdict in verdicts.values())


def _unread(search: _Search) -> Iterator[Remark]:
    log = search.log
    if Contract.FOOTPRINT not in log.doubts and not log.violations and search.blocks is None:
        for offset, site in sorted(log.stored.items()):
            if offset not in log.fetched:
                yield remark(
                    f"nothing reads what {site} stores: a false `__restrict__` may have removed the load",
                    site,
                )


def _with_dependencies(verdicts: dict[Contract, Verdict], follows_shared: bool) -> dict[Contract, Verdict]:
    """One execution speaks for all only if barriers keep their generations, and nothing steering races."""
    needs = [
        (Contract.RACES, Contract.BARRIERS),
        *[(Contract.BARRIERS, Contract.RACES)] * follows_shared,
        (Contract.FOOTPRINT, Contract.RACES),
        (Contract.ALIAS, Contract.RACES),
    ]
    for contract, other in needs:
        if verdicts[contract].scopes and (outcome := verdicts[other].outcome) is not Outcome.PROVED:
            reason = f"it rests on `{other}`, which is {outcome}"
            verdicts[contract] = Verdict(Outcome.UNKNOWN, reason, warnings=verdicts[contract].warnings)
    return verdicts
