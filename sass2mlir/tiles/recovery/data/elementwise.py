"""An instruction's formula on data. It is composed with those of its operands, and may close into an atom."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence

from sass2mlir.isa.meaning.formula import Expr, Primitive, join, nodes, number, select
from sass2mlir.tiles.recovery.data.exprs import HALF, given, reads_of, sets_bits, substituted
from sass2mlir.tiles.recovery.data.ranges import decided
from sass2mlir.tiles.recovery.data.reals import is_masking, real
from sass2mlir.tiles.recovery.data.softmax import Rule, constant, rule_for
from sass2mlir.tiles.recovery.data.terms import ATOM, Atom, Kind, Role, Term, UnexplainedError, leaf, lost
from sass2mlir.tiles.recovery.result import Step

_MAX_NODES = 400
# The atoms of a role that one value may have. Of the other roles it has one.
_MOST = {Role.TOP: 2, Role.LOADED: 4, Role.LOST: _MAX_NODES}
_STALE = lost("it reads what a guarded instruction has left in place").atoms[0]


class Composition:
    """One result of one instruction, with a rule for each pattern of operands that it has met."""

    def __init__(self, expr: Expr) -> None:
        self._expr, self.width = expr, expr.width
        self._reads = sorted(
            (node for node in nodes([expr]) if node.primitive is Primitive.READ), key=lambda node: node.detail
        )
        self._indices = [node.detail for node in self._reads]
        self._rules: dict[tuple[object, ...], Rule | str] = {}

    def rule(self, operands: Sequence[int | Term]) -> tuple[Rule, list[Atom]]:
        slots: dict[Atom, int] = {}
        pattern: list[object] = []
        for index in self._indices:
            operand = operands[index]
            if isinstance(operand, int):
                pattern.append(operand)
            else:
                pattern.append(operand.expr)
                for atom in operand.atoms:
                    pattern += slots.setdefault(atom, len(slots)), atom.kind
        if (rule := self._rules.get(key := tuple(pattern))) is None:
            rule = self._rules[key] = self._derive(operands, slots)
        if isinstance(rule, str):
            raise UnexplainedError(rule)
        return rule, list(slots)

    def _derive(self, operands: Sequence[int | Term], slots: dict[Atom, int]) -> Rule | str:
        def placed(read: Expr) -> Expr:
            operand = operands[read.detail]
            if isinstance(operand, int):
                return number(operand, read.width)
            moved = {leaf(index): leaf(slots[atom]) for index, atom in enumerate(operand.atoms)}
            return substituted(operand.expr, moved)

        expr = substituted(self._expr, {read: placed(read) for read in self._reads})
        rule = _rule(expr, kinds := tuple(atom.kind for atom in slots))
        numbers = [expr, *(number(operand) for operand in operands if isinstance(operand, int))]
        is_mask = any(is_masking(real(each)) for each in numbers if each.width == 32)
        if is_mask and isinstance(rule, Rule) and rule.step in (None, Step.SCORE):
            return rule._replace(step=Step.MASK) if any(k.role is Role.PRODUCT for k in kinds) else rule
        return rule


composition = functools.lru_cache(maxsize=1 << 12)(Composition)


@functools.lru_cache(maxsize=1 << 13)
def _rule(expr: Expr, kinds: tuple[Kind, ...]) -> Rule | str:
    """Or else why there is none."""
    if expr.primitive is Primitive.SELECT:
        truth, a, b = expr.arguments
        expr = select(truth, given(a, truth, True), given(b, truth, False))
    if expr.value is not None:
        return constant(expr.value)
    if len(nodes([expr])) > _MAX_NODES:
        return "continues a formula that has grown too long"
    if is_pair(expr):
        is_rounding = any(is_weight(half, kinds) for half in expr.arguments)
        return _keeping(expr, Step.ROUND if is_rounding else None)
    if spoilt := [index for index in _needed(expr) if kinds[index].role is Role.LOST]:
        if sets_bits(expr) and len(reads_of(expr)) == 1:
            return _keeping(expr)
        return _keeping(leaf(min(spoilt))[: expr.width])
    roles = [kinds[index].role for index in reads_of(expr)]
    if expr.width == 1 and roles == [Role.TOP]:
        alone = substituted(expr, {leaf(reads_of(expr)[0]): ATOM})
        if (holds := decided(alone, (Role.TOP,))) is not None:
            return constant(int(holds))
    try:
        if expr.width == 32 and (rule := rule_for(expr, kinds)):
            return rule
    except UnexplainedError as error:
        return str(error)
    tests_a_sum = expr.width == 1 and roles == [Role.MASS] * 2  # ptxas turns a + b != 0 into a != -b
    if tests_a_sum or all(count <= _MOST.get(role, 1) for role, count in Counter(roles).items()):
        return _keeping(expr, Step.SCORE if roles == [Role.PRODUCT] else None)
    if expr.primitive is Primitive.SELECT and not _is_stale(expr.arguments[2], kinds):
        return _without_the_old_value(expr, kinds)
    return "combines values from different positions in a way that no step of the program does"


def is_pair(expr: Expr) -> bool:
    return expr.primitive is Primitive.JOIN and expr.width == 2 * expr.arguments[1].width == 2 * HALF


def is_weight(half: Expr, kinds: Sequence[Kind]) -> bool:
    """Whether it is a conversion of a bare weight."""
    inner = half.arguments[0] if half.primitive is Primitive.FLOAT_TO_FLOAT else half
    return inner is not half and inner.primitive is Primitive.READ and kinds[inner.detail].role is Role.MASS


def _needed(expr: Expr) -> Iterator[int]:
    """The READs that count whichever way its selections go."""
    pending, seen = [expr], {expr}
    for node in pending:
        if node.primitive is Primitive.READ:
            yield node.detail
        arguments = node.arguments[:1] if node.primitive is Primitive.SELECT else node.arguments
        pending += (argument for argument in arguments if argument not in seen)
        seen.update(arguments)


def _keeping(expr: Expr, step: Step | None = None) -> Rule:
    kept = reads_of(expr)
    result = substituted(expr, {leaf(old): leaf(new) for new, old in enumerate(kept)})
    return Rule(lambda atoms, *_: Term(result, tuple([atoms[index] for index in kept])), step)


def _is_stale(expr: Expr, kinds: Sequence[Kind]) -> bool:
    return all(kinds[index].role is Role.LOST for index in reads_of(expr))


def _without_the_old_value(choice: Expr, kinds: tuple[Kind, ...]) -> Rule | str:
    """A guarded instruction may write over what another part of the code has left in its register."""
    truth, new, _ = choice.arguments
    rule = _rule(select(truth, new, leaf(len(kinds))[: new.width]), (*kinds, _STALE.kind))
    if isinstance(rule, str):
        return rule
    return rule._replace(build=lambda atoms, *context: rule.build([*atoms, _STALE], *context))


@functools.cache
def moving(width: int, source_bit: int, target_bit: int, signed: bool | None) -> Composition:
    """Takes part of operand 0. With `signed` it is extended to a word, and else it is put into operand 1."""
    part = leaf(0)[source_bit : source_bit + width]
    if signed is not None:
        return Composition(part.extended(32, signed))
    above, below = range(target_bit + width, 32), range(target_bit)
    high, low = ([leaf(1)[bits.start : bits.stop]] if bits else [] for bits in (above, below))
    return Composition(join(*high, part, *low))
