"""Instructions in which the lanes of a warp exchange or combine their values."""

import numpy as np

from sass2mlir.contracts.concurrency.findings import index_of
from sass2mlir.contracts.concurrency.running.formulas import unfollowed
from sass2mlir.contracts.concurrency.running.state import Act, Preparer, Run
from sass2mlir.contracts.concurrency.slices.plan import Plan
from sass2mlir.contracts.concurrency.symbolic.terms import Taint
from sass2mlir.contracts.equivalence.meanings import read
from sass2mlir.isa.meaning.formula import select
from sass2mlir.isa.registers import CONSTANT_REGISTERS, Register
from sass2mlir.launch.arrays import Array
from sass2mlir.machine import instructions
from sass2mlir.machine.instructions.collectives import shuffle_givers
from sass2mlir.machine.instructions.operands import register_of
from sass2mlir.machine.memory import is_uniform
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import WARP, Threads

_WITH_LANES = read(0) | select(read(1, 1), read(2), 0)
_VERDICTS = {  # from the ayes and the voters
    "ALL": read(0).equals(read(1)),
    "ANY": ~read(0).equals(0),
    "EQ": read(0).equals(0) | read(0).equals(read(1)),
}


def emulated(site: Site, plan: Plan) -> Act:
    """As the emulator does it, once numbers are chosen for what it reads."""
    handler, effects = instructions.prepare(site), site.operation.effects
    needs = plan.roles.needs(index_of(site), True)
    reads = [register for register in effects.reads if needs >> register & 1]

    def emulate(run: Run, threads: Threads, _when: Array | None) -> None:
        run.bank.settle(site, reads, threads)
        for register in effects.writes:
            run.bank.clear([register], threads.whole_warps if is_uniform(register) else threads)
        handler(run.machine, threads)

    return emulate


def _collective(on_terms: Preparer) -> Preparer:
    def prepare(site: Site, plan: Plan) -> Act:
        on_numbers, otherwise = emulated(site, plan), on_terms(site, plan)
        effects = site.operation.effects

        def act(run: Run, threads: Threads, when: Array | None) -> None:
            if run.region and on_terms is _make_uniform and len(effects.writes) == 1:
                # It is the same in all the lanes that get there.
                run.bank.set(effects.writes[-1], threads, run.bank.get(effects.reads[-1], threads))
            elif run.region:  # nor is it known which lanes take part
                for register in effects.writes:
                    run.bank.set(register, threads, run.unfollowed(register, threads, run.region.remedy))
            elif run.bank.is_open((*effects.reads, *effects.writes[:1]), threads):
                otherwise(run, threads, when)
            else:
                on_numbers(run, threads, when)

        return act

    return prepare


def _shuffle(site: Site, plan: Plan) -> Act:
    in_range, target, source = map(register_of, site.operation.operands[:3])
    steering = [register for operand in site.operation.operands[3:] for register in operand.registers]
    forget = unfollowed(site, plan)

    def shuffle(run: Run, threads: Threads, _when: Array | None) -> None:
        if any(run.path.taint(run.bank.get(register, threads)) & Taint.FREE for register in steering):
            forget(run, threads, None)
            return
        run.bank.settle(site, steering, threads)
        givers, valid = shuffle_givers(run.machine, site.operation, threads)
        offered = np.zeros(run.machine.registers.threads, np.int64)
        offered[threads.index] = run.bank.get(source, threads)
        run.bank.set(target, threads, offered[givers])
        run.bank.set(in_range, threads, valid.astype(np.int64))

    return shuffle


def _vote(site: Site, _plan: Plan) -> Act:
    ballot, verdict, source = site.operation.operands

    def vote(run: Run, threads: Threads, _when: Array | None) -> None:
        for _, warp in threads.split(WARP):
            truths, lanes, ayes = run.bank.operand(source, warp), 1 << warp.ids % WARP, 0
            for truth in dict.fromkeys(truths.tolist()):
                ayes = run.terms.one(_WITH_LANES, ayes, truth, int(lanes[truths == truth].sum()))
            outcome = run.terms.one(_VERDICTS[site.operation.modifiers[0]], ayes, int(lanes.sum()))
            _give(run, register_of(ballot), warp, ayes)
            _give(run, register_of(verdict), warp, outcome)

    return vote


def _make_uniform(site: Site, _plan: Plan) -> Act:
    """The first active lane gives the value. The predicate marks those that hold another."""
    differs, target, source = map(register_of, site.operation.operands)

    def make_uniform(run: Run, threads: Threads, _when: Array | None) -> None:
        values = run.bank.get(source, threads)
        firsts, truths = values[threads.warp_starts], np.zeros(threads.count, np.int64)
        if differs not in CONSTANT_REGISTERS and (apart := values != firsts[threads.warp_ranks]).any():
            truths[apart] = run.terms.apply(
                ~read(0).equals(read(1)), values[apart], firsts[threads.warp_ranks][apart]
            )
        if "OR" in site.operation.modifiers:
            truths = run.terms.either(truths, run.bank.get(differs, threads))
        run.bank.set(differs, threads, truths)
        run.bank.set(target, threads.whole_warps, firsts.repeat(WARP))

    return make_uniform


def _give(run: Run, register: Register, warp: Threads, value: int) -> None:
    run.bank.set(register, warp.whole_warps if is_uniform(register) else warp, value)


PREPARERS: dict[str, Preparer] = {
    "SHFL": _collective(_shuffle),
    **dict.fromkeys(("VOTE", "VOTEU"), _collective(_vote)),
    **dict.fromkeys(("MATCH", "REDUX"), _collective(unfollowed)),
    "ELECT": _collective(emulated),
    "R2UR": _collective(_make_uniform),
}
