"""The back end's pure algorithms, against slow and obvious ones."""

import random
from collections import Counter

import pytest

from sass2mlir.codegen.allocation.problem import Problem, variables_of
from sass2mlir.codegen.scheduling.graph import Graph
from sass2mlir.codegen.scheduling.ports import SLOTS, Ports, Reads
from sass2mlir.codegen.scheduling.pressure import Gate, Pressure
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.isa.registers import FILE_OF, File, registers_in
from sass2mlir.isa.timing.measured import read_banks
from sass2mlir.kernel.budget import RESERVED_REGISTERS
from sass2mlir.kernel.flow import control_flow
from sass2mlir.kernel.loops import loop_depths
from tests.codegen.programs import generated
from tests.support.assemble import assemble

NAMES = 8


def block(seed):
    """Straight code whose names are its SSA values, so that only true dependences order its arithmetic."""
    source = generated(seed, length=40, registers=12, nesting=0)
    intent = lower(lift(source))
    steps = intent.steps[: intent.blocks[1].end]
    names = list(range(len(intent.registers)))
    for step in steps:
        for old, result in zip(step.olds, step.results, strict=False):
            names[result] = names[old]
    graph = Graph(source, steps, names)
    return Pressure(graph, (), (), lambda name: FILE_OF[intent.registers[name]] is File.R), intent


def counted_pressure(graph, intent, order):
    """Before each step, the general values that have been written and will be read."""
    steps = [graph.steps[node] for node in order]
    written, counts = set(), []
    for at in range(len(steps) + 1):
        needed = {value for step in steps[at:] for value in step.inputs + step.olds}
        counts.append(sum(FILE_OF[intent.registers[value]] is File.R for value in written & needed))
        written.update(*(step.results for step in steps[at : at + 1]))
    return counts


def is_legal(graph, order):
    position = {node: at for at, node in enumerate(order)}
    edges = ((first, node) for node, before in enumerate(graph.before) for first in before)
    return sorted(order) == list(range(len(graph))) and all(position[a] < position[b] for a, b in edges)


@pytest.mark.parametrize("seed", range(8))
def test_a_gate_never_lets_the_pressure_exceed_its_limit(seed):
    (pressure, intent), chance = block(seed), random.Random(seed)
    graph = pressure.graph
    fallback = pressure.thrifty(range(len(graph)))
    assert is_legal(graph, fallback)
    limit = max(counted_pressure(graph, intent, fallback)) + seed % 2
    gate, order = Gate(pressure, fallback, limit), []
    while len(order) < len(graph):
        ready = [n for n in range(len(graph)) if n not in order and set(graph.before[n]) <= set(order)]
        assert gate.next in ready and gate.admits(gate.next)
        greediest = max(filter(gate.admits, ready), key=lambda node: gate.growth(node) + chance.random())
        gate.issue(greediest)
        order.append(greediest)
    assert order != fallback
    assert pressure.profile(order) == counted_pressure(graph, intent, order)
    assert max(pressure.profile(order)) <= limit


def test_no_caution_is_so_small_that_a_dependence_is_lost():
    graph = block(0)[0].graph
    hasty = Graph(generated(0, length=40, registers=12, nesting=0), graph.steps, graph.names, caution=0.01)
    assert list(map(set, hasty.before)) == list(map(set, graph.before))


def random_reads(chance, node):
    cached = tuple((slot, chance.randrange(NAMES)) for slot in range(SLOTS) if chance.random() < 0.8)
    direct = tuple(chance.sample(range(NAMES), chance.choice((0, 0, 0, 2))))
    needs = {node - chance.randint(1, 4): chance.choice((4, 5))} if chance.random() < 0.2 else {}
    return Reads(cached, direct, frozenset([chance.randrange(2 * NAMES)]), needs)


def cycles_of(ports):
    return sum(ports._costs)


def fresh_cycles(ports, banks):
    position = {node: at for at, node in enumerate(ports.order)}
    reads = (ports.reads[node] for node in ports.order)
    needs = [r._replace(needs={position[n]: c for n, c in r.needs.items() if n >= 0}) for r in reads]
    return cycles_of(Ports(needs, banks))


@pytest.mark.parametrize("seed", range(4))
def test_the_cost_of_ports_after_small_changes_is_a_fresh_one(seed):
    chance, length = random.Random(seed), 30
    banks = [chance.randrange(2) for _ in range(NAMES)]
    ports = Ports([random_reads(chance, node) for node in range(length)], banks)
    for _ in range(150):
        before, saved = cycles_of(ports), (ports.order.copy(), ports.reads.copy(), banks.copy())
        at, name = chance.randrange(length - 3), chance.randrange(NAMES)
        if (kind := chance.randrange(3)) == 0:
            ports.order.insert(at, ports.order.pop(at + 3))
            positions = range(at, at + 4)
        elif kind == 1:
            ports.reads[ports.order[at]], positions = random_reads(chance, ports.order[at]), [at]
        else:
            banks[name] ^= 1
            reads = enumerate(ports.reads[node] for node in ports.order)
            positions = [at for at, r in reads if name in r.direct or name in dict(r.cached).values()]
        assert before + ports.revise(positions) == pytest.approx(fresh_cycles(ports, banks))
        if chance.random() < 0.5:
            ports.order[:], ports.reads[:], banks[:] = saved
            ports.revert()
        assert cycles_of(ports) == pytest.approx(fresh_cycles(ports, banks))


def test_ports_follow_the_measured_rule_for_banks():
    chance = random.Random(0)
    for _ in range(200):
        operands = [tuple(chance.sample(range(NAMES), chance.randrange(5))) for _ in range(12)]
        cycle, free = -1, [0, 0]
        for names in operands:
            odd = sum(name % 2 for name in names)
            cycle, free = read_banks(cycle + 1, free, (len(names) - odd, odd))
        reads = [Reads((), names, frozenset(), {}) for names in operands]
        assert cycles_of(Ports(reads, [name % 2 for name in range(NAMES)])) == cycle + 1


@pytest.mark.parametrize(
    ("written", "needs", "cycles"), [((), {}, 4), ((0, 2, 4), {}, 10), ((), {-1: 4}, 10 + 9 * 0.3)]
)
def test_the_reuse_cache_serves_until_a_write_or_a_stall(written, needs, cycles):
    """Four instructions read the same three even registers."""
    cached = (0, 0), (1, 2), (2, 4)
    reads = [Reads(cached, (), frozenset(written), {n + d: c for d, c in needs.items()}) for n in range(4)]
    assert cycles_of(Ports(reads, [0] * NAMES)) == pytest.approx(cycles)


@pytest.mark.parametrize("seed", range(6))
def test_a_problem_is_overfull_just_when_some_point_needs_too_many_registers(seed):
    source = generated(seed, length=30, registers=(12, 32, 64)[seed % 3])
    intent = lower(lift(source))
    roomy = Problem(source, intent, *variables_of(source, intent), 255)
    groups = (group for group in roomy.groups if group.file is File.R and not group.is_fixed)
    ranges = (roomy.ranges[member] for group in groups for member, _ in group.members)
    least = (
        max(Counter(point for mask in ranges for point in registers_in(mask)).values())
        + 1
        + RESERVED_REGISTERS
    )
    for count in (least - 1, least, least + 1):
        assert Problem(source, intent, *variables_of(source, intent), count).is_overfull() == (count < least)


def depths(source):
    kernel = assemble(source)
    block_of, found = kernel.analysis(control_flow).block_of, kernel.analysis(loop_depths)
    return [found[block] for block in block_of]


def test_the_depth_of_an_instruction_is_the_number_of_loops_written_round_it():
    def nest(chance, depth):
        for _ in range(chance.randint(1, 3)):
            label, shape = f"l{chance.getrandbits(40)}", chance.randrange(3) if depth < 4 else 0
            if shape == 1:
                yield from [
                    (f"{label}: NOP", depth + 1),
                    *nest(chance, depth + 1),
                    (f"@P0 BRA `{label}", depth + 1),
                ]
            elif shape == 2 and chance.random() < 0.5:
                yield from [(f"@P1 BRA `{label}", depth), *nest(chance, depth), (f"{label}: NOP", depth)]
            else:
                yield "NOP", depth

    for seed in range(30):
        lines, expected = zip(*nest(random.Random(seed), 0), ("EXIT", 0), strict=True)
        assert depths(";".join(lines)) == list(expected)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("@P0 BRA `b; a: NOP; b: NOP; @P1 BRA `a; EXIT", [0, 1, 1, 1, 0]),
        ("a: @P0 BRA `a; NOP; @P1 BRA `a; EXIT", [1, 1, 1, 0]),
        (
            "a: MOV R4, `b; CALL.REL.NOINC `f; b: @P0 BRA `a; EXIT; f: RET.REL.NODEC R4 `start",
            [1, 1, 1, 0, 0],
        ),
    ],
    ids=["two entries", "two latches", "a callee"],
)
def test_the_depths_of_odd_loops(source, expected):
    assert depths(source) == expected
