"""What straight-line code computes for one thread, from the meanings that ship."""

import functools
import struct
from itertools import product

import z3

from sass2mlir.isa.meaning import formula_of
from sass2mlir.isa.meaning.formula import Primitive, join, make, nodes, number, select
from sass2mlir.isa.registers import FILE_OF, NAME_OF, REGISTER_NAMED, File
from sass2mlir.isa.text import parse
from sass2mlir.machine.smt import Translation

SIGNS = ("{}", "-{}", "|{}|", "-|{}|")
ROUNDINGS = ("", ".RZ", ".RM", ".RP")
FLUSHINGS, SATURATIONS = ("", ".FTZ", ".FMZ"), ("", ".SAT")
operation = functools.cache(parse)


def spellings(*parts):
    """Every way to take one of each."""
    return list(map("".join, product(*parts)))


def program(source):
    return [operation(line.strip()) for line in source.replace("\n", ";").split(";") if line.strip()]


def initial(name):
    """What a register holds at first."""
    return make(Primitive.READ, 1 if FILE_OF[REGISTER_NAMED[name]] in (File.P, File.UP) else 32, (), name)


def rewritten(expr, rule):
    """`rule` is given each node and its rewritten arguments, and returns what replaces it, or None."""
    done = {}
    for node in nodes([expr]):
        arguments = tuple(done[argument] for argument in node.arguments)
        done[node] = rule(node, arguments) or (
            node if arguments == node.arguments else make(node.primitive, node.width, arguments, node.detail)
        )
    return done[expr]


class Registers(dict):
    """By name, what they hold after these operations. A guarded write is `guard ? new : old`."""

    def __init__(self, operations, **held):
        super().__init__(held)
        self.stored = []  # all that each store reads
        for each in operations:
            self._execute(each)

    def __missing__(self, name):
        return initial(name)

    def _execute(self, operation):
        writes = [NAME_OF[register] for register in operation.effects.writes]
        reads, olds = [self[NAME_OF[r]] for r in operation.effects.reads], [self[name] for name in writes]
        if operation.opcode == "STS":
            self.stored += reads
            return
        leaves = {Primitive.READ: reads, Primitive.OLD: olds}

        def bound(node, _):
            return leaves[node.primitive][node.detail] if node.primitive in leaves else None

        for register, old, result in zip(writes, olds, formula_of(operation).results, strict=True):
            new = rewritten(result, bound)
            if operation.guarded:
                new = select(~reads[0] if operation.guard.marks else reads[0], new, old)
            self[register] = new


def result_of(operations, **held):
    """What the last of them writes: a register or a pair."""
    registers = Registers(operations, **held)
    return join(*(registers[NAME_OF[register]] for register in reversed(operations[-1].effects.writes)))


in_z3 = Translation({})  # one for all theorems, which share most of their parts


def holds(truth):
    return in_z3(truth) == 1


def as_float(value):
    return z3.fpBVToFP(in_z3(value), z3.Float32())


def bits(single):
    return number(int.from_bytes(struct.pack("<f", single), "little"))
