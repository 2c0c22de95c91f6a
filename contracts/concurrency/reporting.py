"""One execution's way to the log. A fault is a violation only if some input really leads to it."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from sass2mlir.contracts.concurrency.findings import CHECKS, Contract, Log, Wish, remark
from sass2mlir.contracts.concurrency.setting import Setting
from sass2mlir.contracts.concurrency.symbolic.inquiry import Inquiry, Witness
from sass2mlir.contracts.concurrency.symbolic.models import Model
from sass2mlir.contracts.concurrency.symbolic.path import Path
from sass2mlir.contracts.concurrency.symbolic.solver import UndecidedError
from sass2mlir.contracts.concurrency.symbolic.terms import LOAD, Symbol, Taint
from sass2mlir.contracts.concurrency.trail import Entry, Trail
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.site import Site

_INPUTS_SHOWN = 4


class Reporter:
    def __init__(self, log: Log, path: Path, inquiry: Inquiry, setting: Setting) -> None:
        self.log, self.path, self.terms = log, path, path.terms
        self._inquiry, self._setting = inquiry, setting
        self.skipped: set[Wish] = set()  # the choices under which some ordering was left out
        self.ignores_checks = False  # an input that it finds may be one that traps
        self.trail = Trail()

    def is_settled(self, contract: Contract) -> bool:
        return contract in self.log.violations

    def witness(self, contract: Contract, truths: Array, *sites: Site) -> Witness | None:
        """An input for which one of them holds. If z3 cannot tell, the contract is in doubt."""
        try:
            return self._inquiry.first(self.path, truths)
        except UndecidedError:
            self.undecided(contract, *sites)
            return None

    def example(self, truths: Array) -> Witness | None:
        """Likewise for a warning, which need not be complete."""
        with contextlib.suppress(UndecidedError):
            return self._inquiry.first(self.path, truths)
        return None

    def undecided(self, contract: Contract, *sites: Site) -> None:
        self.log.is_suspicious = True
        places = " and ".join(dict.fromkeys(map(str, sites)))
        self.log.doubt(
            remark(f"unknown inputs leave more ways open at {places} than z3 can rule out", *sites), contract
        )

    def fault(
        self,
        contract: Contract,
        text: str,
        *sites: Site,
        witness: Witness | None = None,
        wishes: Iterable[Wish] = (),
        culprits: Sequence[Entry] = (),
    ) -> bool:
        """Whether it is a violation. `wishes` name what was not followed, and might yet excuse it."""
        truths = [witness.truth] if witness else []
        wishes = {*wishes, *self.skipped, *self.path.remedies(truths)}
        if self.ignores_checks and any(
            self.terms.taint(term) & Taint.FREE for term in (*truths, *self._chosen)
        ):
            wishes.add(CHECKS)
        if wishes or self.path.is_loose or any(self.terms.taint(truth) & Taint.LOOSE for truth in truths):
            self.log.wishes |= wishes
            self.log.is_suspicious = True
            self.log.doubt(remark(f"it cannot be ruled out that {text}", *sites), contract)
            return False
        if not self.is_settled(contract):
            inputs = [*self._inputs(witness.model if witness else self.path.model, truths)]
            shown = [*inputs[:_INPUTS_SHOWN], *["and so on"] * (len(inputs) > _INPUTS_SHOWN)]
            self.log.violations[contract] = remark(
                f"{text} (where {', '.join(shown)})" if shown else text, *sites
            )
            self.log.timelines[contract] = self.trail.timeline(sites, culprits)
        return True

    @property
    def _chosen(self) -> list[int]:
        return [*self.path.facts][self._setting.assumptions :]

    def _inputs(self, model: Model, truths: list[int]) -> Iterator[str]:
        terms = self.terms
        for term in dict.fromkeys([*sorted(terms.inputs(truths)), *sorted(terms.inputs(self._chosen))]):
            if (head := terms.head(term)) is LOAD:
                low, high = map(model.value, terms.operands(term))
                yield f"{self._setting.word_at(high << 32 | low)} is {model.value(term):#x}"
            elif isinstance(head, Symbol) and not head.taint & Taint.TRIPS:
                yield f"{head.name} is {model.value(term)}"
