"""The instructions that are a function of one thread's registers."""

from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import Primitive, nodes
from sass2mlir.machine.environment import SPECIALS, Environment
from sass2mlir.machine.errors import NoMeaningError
from sass2mlir.machine.lanes import compile_formula
from sass2mlir.machine.memory import is_uniform
from sass2mlir.machine.site import Handler, Site
from sass2mlir.machine.state import Machine
from sass2mlir.machine.threads import Threads


def prepare(site: Site) -> Handler:
    formula = formula_of(site.operation)
    if formula is None:
        raise NoMeaningError
    for node in nodes(formula.results):
        if node.primitive is Primitive.SPECIAL and node.detail not in SPECIALS:
            raise NoMeaningError(f"the special register {node.detail}")
    reads, writes = site.operation.effects.reads, site.operation.effects.writes
    if not writes:
        return lambda *_: None
    compute, for_the_warp = compile_formula(formula), is_uniform(writes[0])

    def run(machine: Machine, threads: Threads) -> None:
        if for_the_warp:
            threads = threads.whole_warps
        if machine.observer:
            machine.observer.compute(site, threads, formula)
        rows, index, environment = machine.registers.rows, threads.index, machine.unit(Environment)
        environment.threads = threads
        results = compute([rows[r][index] for r in reads], [rows[w][index] for w in writes], environment)
        for register, result in zip(writes, results, strict=True):
            rows[register][index] = result

    return run
