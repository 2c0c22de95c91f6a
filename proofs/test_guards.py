"""A guarded write is `guard ? new : old`, for the `equivalence` contract and for the emulator."""

from itertools import product
from types import SimpleNamespace
from unittest import mock

import numpy as np
import z3

from proofs.integers import both, implies, natural
from proofs.paths import any_of, patch
from proofs.programs import Registers, in_z3, initial, operation, program
from proofs.theorem import theorem
from sass2mlir.contracts.equivalence import execution, making, terms
from sass2mlir.contracts.equivalence.pairing import Side
from sass2mlir.contracts.equivalence.rules import Rule, Rules
from sass2mlir.isa.control import Control
from sass2mlir.isa.registers import REGISTER_NAMED, File
from sass2mlir.machine import execution as emulator
from sass2mlir.machine import memory
from sass2mlir.machine.instructions import formulas
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import Threads
from tests.support.assemble import assemble

GUARDS = ("", "@P0", "@!P0", "@P1")
LANES = 3


def denoted(table, term):
    sort, name = table.head(term)
    if sort.name == "INITIAL":
        return in_z3(initial(name))
    assert sort.name == "CHOICE"
    predicate, if_true, if_false = (denoted(table, argument) for argument in table.arguments(term))
    return z3.If(predicate == 1, if_true, if_false)


def any_term(terms, table, *names):
    """Only a term's top is looked at, so its leaves stand for any terms. The two arms may share one."""
    p, q, *leaves = (table.make(terms.Sort.INITIAL, name) for name in ("P0", "P1", *names))
    choices = (
        table.make(terms.Sort.CHOICE, None, by, *arms) for by in (p, q) for arms in (leaves, leaves[::-1])
    )
    return any_of([*leaves, *choices])


@theorem(terms, broken={"self.given(predicate, False, if_false)": "self.given(predicate, True, if_false)"})
def test_a_choice_is_its_first_arm_where_the_predicate_holds_and_else_its_second(terms):
    table = terms.Terms()
    p = table.make(terms.Sort.INITIAL, "P0")
    new, old = any_term(terms, table, "R2", "R3"), any_term(terms, table, "R3", "R4")
    chosen = denoted(table, table.choose(p, new, old))
    return chosen == z3.If(denoted(table, p) == 1, denoted(table, new), denoted(table, old))


@theorem(terms, cases=(True, False), broken={" and node[1] == predicate": ""})
def test_a_term_under_a_guard_keeps_its_value_where_the_guard_holds(terms, truth):
    table = terms.Terms()
    p, term = table.make(terms.Sort.INITIAL, "P0"), any_term(terms, table, "R2", "R3")
    return implies(
        denoted(table, p) == int(truth), denoted(table, table.given(p, truth, term)) == denoted(table, term)
    )


def executed(execution, making, source):
    """Whether three guarded moves leave the terms that their guards say."""
    table, names = terms.Terms(), ("R2", "R3", "R4", "R5", "P0", "P1")
    held = {REGISTER_NAMED[name]: table.make(terms.Sort.INITIAL, name) for name in names}
    maker = making.Maker(Rules(table, frozenset([Rule.COPY])), None, making.Licensed(), is_candidate=False)
    side = Side(assemble(f"{source}; EXIT"), {0: range(3)}, lambda index: index)
    execution.Executor(side, maker, {0: 0}).run(0, held)
    expected = Registers(program(source))
    return both(*(denoted(table, held[REGISTER_NAMED[name]]) == in_z3(expected[name]) for name in names[:2]))


@theorem(making, broken={"if guard.truth else": "if not guard.truth else"})
def test_the_executor_writes_only_where_the_guard_holds(making):
    source = "{} MOV R2, R4; {} MOV R2, R5; {} MOV R2, R3".format(*any_of(product(GUARDS, repeat=3)))
    return executed(execution, making, source)


@theorem(execution, broken={"given(*guard, term)": "given(guard.predicate, True, term)"})
def test_the_executor_reads_a_guarded_result_as_its_own_guard_sees_it(execution):
    source = "{} MOV R2, R4; {} MOV R3, R2; {} MOV R2, R3".format(*any_of(product(GUARDS, repeat=3)))
    return executed(execution, making, source)


def lanes_of(name, width):
    return np.array([natural(f"{name} {lane}", width) for lane in range(LANES)], object)


@theorem(
    emulator,
    cases=("@P0", "@!P0"),
    broken={
        "truths ^ 1 if guard.marks else truths": "truths",
        "handler(machine, threads)": "handler(machine, reached)",
    },
)
def test_the_emulator_writes_only_the_running_threads_whose_guard_holds(emulator, guard):
    """The registers hold symbols, so the one step that needs NumPy's own integers passes its source on."""
    patch(formulas, "compile_formula", lambda _: lambda reads, *_: [reads[-1]])
    truths, old, new = lanes_of("guard", 1), lanes_of("old", 32), lanes_of("new", 32)
    registers, running = memory.Registers(LANES), any_of(range(1, 1 << LANES))
    registers.rows[File.P(0)], registers.rows[2], registers.rows[4] = truths, old.copy(), new
    site = Site(None, 0, 0, operation(f"{guard} MOV R2, R4"), Control())
    scheduler = SimpleNamespace(address=0, running=Threads.of(running), advance=lambda: False)
    machine = mock.Mock(registers=registers, scheduler=scheduler, observer=None)
    emulator._run(machine, emulator.Code(mock.Mock(**{"linked.return_value": site})), 1, print)
    for lane, value in enumerate(registers.rows[2]):
        writes = running >> lane & 1 and truths[lane] == (guard == "@P0")
        yield value == (new if writes else old)[lane]
