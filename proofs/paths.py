"""Runs a function along every path that its symbolic values can take, by running it again for each."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import z3

from sass2mlir.errors import RefusalError
from sass2mlir.isa.operation import EncodingError

RESOURCE_LIMIT = 20_000_000  # z3's own count of work, so that the answer does not depend on the machine
_MOST_VALUES = 256
_FALSE, _TRUE = z3.BoolVal(False), z3.BoolVal(True)


class UndecidedError(Exception):
    """z3 reached its limit. That is neither a proof nor a refutation."""


class _Excluded(BaseException):
    """The premises rule this path out. No handler in the code under proof can catch it."""


class Path:
    current = None

    def __init__(self, solver, decisions):
        self.solver, self.cleanup = solver, ExitStack()
        self.decisions = decisions  # at each fork, the ways that are left; the last is being taken
        self.choices = []
        self._forks = 0

    def allows(self, *conditions):
        """Whether some values lead here and meet these conditions. The solver's model then has them."""
        answer = self.solver.check(*conditions)
        if answer == z3.unknown:
            raise UndecidedError(*self.choices)
        return answer == z3.sat

    def fork(self, ways):
        """One of `ways()`, and on later runs each of the others."""
        if self._forks == len(self.decisions):
            if not (found := ways()[::-1]):
                raise _Excluded
            self.decisions.append(found)
        self._forks += 1
        return self.decisions[self._forks - 1][-1]

    def value_of(self, term):
        """Forks on each value that a z3 term can have here."""

        def ways():
            values = self._values(z3.simplify(term))
            return [(term, value, len(values) > 1) for value in values]

        asked, value, is_news = self.fork(ways)
        assert asked.eq(term), "the function did not repeat itself, so a path could be missed"
        if is_news:
            self.solver.add(term == value)
        return value

    def _values(self, term):
        if z3.is_bv_value(term) or z3.is_true(term) or z3.is_false(term):
            return [term]
        if z3.is_bool(term):
            return [_TRUE] if not self.allows(z3.Not(term)) else [_FALSE, _TRUE][: 1 + self.allows(term)]
        found = []
        while self.allows(*(term != value for value in found)):
            found.append(self.solver.model().eval(term, model_completion=True))
            if len(found) > _MOST_VALUES:
                raise UndecidedError(f"too many values to try: {term}")
        return sorted(found, key=z3.BitVecNumRef.as_long)


def explore(function, solver):
    """Yields each path that the premises allow, with what the function returns at its end."""
    decisions = []
    solver.set("rlimit", RESOURCE_LIMIT)
    while True:
        path = Path.current = Path(solver, decisions)
        solver.push()
        try:
            with path.cleanup:
                result = function()
        except _Excluded:
            pass
        else:
            yield path, result
        solver.pop()
        while decisions and len(decisions[-1]) == 1:
            decisions.pop()
        if not decisions:
            return
        decisions[-1].pop()


def formula(truth):
    """Of a bool, a symbolic truth or a z3 formula."""
    return z3.BoolVal(truth) if isinstance(truth, bool) else getattr(truth, "formula", truth)


def given(*premises):
    for premise in premises:
        if premise is False:
            raise _Excluded
        if premise is not True:
            Path.current.solver.add(formula(premise))


def any_of(options):
    """A choice that the theorem is to hold for, however it is made."""
    choice = Path.current.fork(lambda: list(options))
    Path.current.choices.append(choice)
    return choice


@contextmanager
def unless_refused():
    """The premise that the code inside accepts its arguments."""
    try:
        yield
    except (EncodingError, RefusalError):
        raise _Excluded from None


def patch(owner, name, value):
    """Until the end of this path."""
    Path.current.cleanup.enter_context(mock.patch.object(owner, name, value, create=True))


def uncached(module, *names):
    """A memo would hash its symbolic arguments, and so fork on all their values."""
    for name in names:
        patch(module, name, getattr(module, name).__wrapped__)
