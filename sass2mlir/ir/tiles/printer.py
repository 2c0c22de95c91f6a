"""A tile program as text, in MLIR's generic syntax, with each value named after its part in the algorithm."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.ir.tiles.spelling import CHOICES, ELEMENTS, FORMAT_VERSION, FORMATS, SOFTMAX_STEPS
from sass2mlir.isa.meaning.formula import Expr, Format, Primitive, nodes
from sass2mlir.machine.lanes.rounding import widen
from sass2mlir.machine.lanes.storage import storage
from sass2mlir.tiles.program import MASS, PRODUCT, TOP, TOTAL, Attention, Gemm, Program, View
from sass2mlir.tiles.recovery.result import Step
from sass2mlir.tiles.scalars import details_of, operand_format, result_format

_FORMAT_NAMES = {format: name for name, format in FORMATS.items()}
_ELEMENT_NAMES = {element: name for name, element in ELEMENTS.items()}
_KEEP_THE_TYPE = (Primitive.SELECT, Primitive.AND, Primitive.OR, Primitive.XOR)  # as a sign's changes do


def print_program(
    symbol: str, program: Program, witnesses: Mapping[Step, Sequence[int]], suffix: str = ""
) -> str:
    """The long lists of witnesses stand first, as aliases, which a `suffix` keeps apart within a file."""
    return "".join(line + "\n" for line in _Printer(program, witnesses, suffix).lines(symbol))


class _Printer:
    def __init__(self, program: Program, witnesses: Mapping[Step, Sequence[int]], suffix: str) -> None:
        self._program, self._suffix = program, suffix
        self._witnesses = {step: witnesses[step] for step in Step if witnesses.get(step)}
        self._types: dict[str, str] = {}

    def lines(self, symbol: str) -> Iterator[str]:
        for step, offsets in self._witnesses.items():
            yield f"#{step}{self._suffix} = array<i32: {', '.join(map(hex, offsets))}>"
        body = (
            self._gemm(self._program) if isinstance(self._program, Gemm) else self._attention(self._program)
        )
        yield '"tile.program"() ({'
        yield from (f"  {line}" for line in body)
        quoted = "".join(
            chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in symbol.encode()
        )
        attributes = self._attributes(
            [f'symbol = "{quoted}"', f"version = {FORMAT_VERSION}"], [Step.ITERATION]
        )
        yield f"}}){attributes} : () -> ()"

    def _gemm(self, it: Gemm) -> Iterator[str]:
        for name, factor in (("a", it.a), ("b", it.b)):
            yield self._view(name if factor.is_k_major else f"stored_{name}", factor.view, Step(name))
            if not factor.is_k_major:
                kind = self._shaped(factor.lines, factor.depth, _ELEMENT_NAMES[factor.view.element], "memref")
                yield self._op("transpose", [f"stored_{name}"], {name: kind}, [])
        yield self._op(
            "product", ["a", "b"], {"product": self._shaped(it.a.lines, it.b.lines)}, [Step.PRODUCT]
        )
        inputs = {}
        for number, (leaf, view) in enumerate(zip(it.leaves[1:], it.inputs, strict=True)):
            yield self._view(name := f"in{number}", view, Step.INPUTS)
            inputs[leaf] = name, self._types[name], view.element
        for number, output in enumerate(it.outputs):
            yield self._view(f"out{number}", output.view)
            function, operands = (
                _function(output.function, {PRODUCT: "x"}, inputs),
                ["product", f"out{number}"],
            )
            yield from self._op("epilogue", operands, {}, [Step.OUTPUT], region=function).split("\n")

    def _attention(self, it: Attention) -> Iterator[str]:
        pairs, rows = self._shaped(it.queries, it.keys), self._shaped(it.queries, 1)
        yield self._view("q", it.q, Step.QUERIES)
        yield self._view("k", it.k, Step.KEYS)
        yield self._view("v", it.v, Step.VALUES)
        yield self._op("product", ["q", "k"], {"product": pairs}, [Step.PRODUCT])
        score = _function(it.score, {PRODUCT: "x"})
        yield from self._op("score", ["product"], {"score": pairs}, [Step.SCORE], region=score).split("\n")
        diagonal = [] if it.diagonal is None else [f"diagonal = {it.diagonal}"]
        yield self._op("mask", ["score"], {"seen": pairs}, [Step.MASK], diagonal)
        results = {"top": rows, "weights": pairs, "mass": rows}
        yield self._op("softmax", ["seen"], results, SOFTMAX_STEPS, [f"rate = {_decimal(it.rate)}"])
        rounded = self._shaped(it.queries, it.keys, it.v.element)
        yield self._op("round", ["weights"], {"rounded": rounded}, [Step.ROUND])
        total = self._shaped(it.queries, it.v.columns)
        yield self._op("accumulate", ["rounded", "v"], {"total": total}, [Step.TOTAL])
        for number, output in enumerate(it.outputs):
            yield self._view(f"out{number}", output.view)
            function = _function(output.function, {TOP: "row_top", MASS: "row_mass", TOTAL: "x"})
            operands = ["top", "mass", "total", f"out{number}"]
            yield from self._op("output", operands, {}, [Step.OUTPUT], region=function).split("\n")

    def _shaped(self, rows: int, columns: int, element: str = "f32", kind: str = "tensor") -> str:
        return f"{kind}<{'x'.join(map(str, (*self._program.batch, rows, columns, element)))}>"

    def _view(self, name: str, view: View, *steps: Step) -> str:
        strides = ", ".join(map(str, (*view.batch_strides, view.row_stride)))
        place = [f"parameter = {view.pointer.parameter}", f"offset = {view.pointer.offset}"]
        attributes = [*place, f"start = {view.start}", f"strides = [{strides}]"]
        kind = self._shaped(view.rows, view.columns, _ELEMENT_NAMES[view.element], "memref")
        return self._op("view", [], {name: kind}, steps, attributes)

    def _op(
        self,
        name: str,
        operands: Sequence[str],
        results: Mapping[str, str],
        steps: Sequence[Step],
        attributes: Sequence[str] = (),
        region: str = "",
    ) -> str:
        self._types |= results
        given = {operand: self._types[operand] for operand in operands}
        return _line(name, list(given.items()), results, region + self._attributes(attributes, steps))

    def _attributes(self, attributes: Sequence[str], steps: Sequence[Step]) -> str:
        own = [f"{step} = #{step}{self._suffix}" for step in steps if step in self._witnesses]
        return _braced([*attributes, *[f"witnesses ={_braced(own)}"] * bool(own)])


def _line(name: str, operands: Sequence[tuple[str, str]], results: Mapping[str, str], middle: str) -> str:
    head = f"{', '.join(f'%{result}' for result in results)} = " if results else ""
    values, given = ", ".join(f"%{value}" for value, _ in operands), ", ".join(kind for _, kind in operands)
    made = ", ".join(results.values())
    return (
        f'{head}"tile.{name}"({values}){middle} : ({given}) -> {made if len(results) == 1 else f"({made})"}'
    )


def _braced(attributes: Sequence[str]) -> str:
    return f" {{{', '.join(attributes)}}}" if attributes else ""


def _function(
    root: Expr, leaves: Mapping[Expr, str], inputs: Mapping[Expr, tuple[str, str, str]] = {}
) -> str:
    """Each of the inputs has its view's name, the type of that, and the type of an element."""
    values = {leaf: (name, "f32") for leaf, name in leaves.items()}
    lines = [f"^bb0({', '.join(f'%{name}: f32' for name in leaves.values())}):"]
    parts = [node for node in nodes([root]) if node not in leaves]
    on_floats = (node for node in parts if node.arguments and operand_format(node))
    read_as = {each: operand_format(node) for node in on_floats for each in node.arguments}
    for number, node in enumerate(parts):
        operands = [values[each] for each in node.arguments]
        if node in inputs:
            view, view_type, kind = inputs[node]
            name, operands, attributes = "element", [(view, view_type)], []
        elif node.value is not None:
            value, kind = _constant(node, read_as.get(node))
            name, attributes = "constant", [f"value = {value} : {kind}"]
        else:
            name, kind = node.primitive.name.lower(), _type_of(node, [kind for _, kind in operands])
            attributes = [f"{key} = {_spelled(key, value)}" for key, value in details_of(node).items()]
        values[node] = str(number), kind
        lines.append("  " + _line(name, operands, {str(number): kind}, _braced(attributes)))
    return "\n".join([" ({", *lines, "  " + _line("yield", [values[root]], {}, ""), "})"])


def _type_of(node: Expr, operands: list[str]) -> str:
    if format := result_format(node):
        return _FORMAT_NAMES[format]
    floats = (kind for kind in operands if kind in FORMATS and node.primitive in _KEEP_THE_TYPE)
    return next(floats, f"i{node.width}")


def _constant(node: Expr, format: Format | None) -> tuple[str, str]:
    """A NaN's payload would not survive as a float."""
    if format in _FORMAT_NAMES and format is not None:
        with np.errstate(invalid="ignore"):
            value = float(widen(np.array([node.value], storage(node.width)), format)[0])
        if math.isfinite(value):
            return _decimal(np.float32(value) if format.width <= 32 else value), _FORMAT_NAMES[format]
    return hex(node.detail), f"i{node.width}"


def _decimal(value: float | np.float32) -> str:
    """The shortest that reads back as it, with the point that MLIR needs."""
    mantissa, e, exponent = str(value).partition("e")
    return f"{mantissa}{'' if '.' in mantissa else '.0'}{e}{exponent}"


def _spelled(detail: str, value: object) -> str:
    for spelling, choice in CHOICES[detail].items():
        if choice == value:
            return f'"{spelling}"' if isinstance(spelling, str) else str(spelling).lower()
    raise RefusalError(f"the tile dialect has no {detail} {value}")
