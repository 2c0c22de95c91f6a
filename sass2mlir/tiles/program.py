"""A tile program as plain data. Its scalar functions are formulas, and keep the source's own steps."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from sass2mlir.isa.meaning.formula import Expr, Primitive, make
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Place, Region

# The leaves of the scalar functions, each an f32. As READs, `compile_formula` takes them in this order.
PRODUCT, TOP, MASS, TOTAL = (make(Primitive.READ, 32, (), index) for index in range(4))


class Fp8(StrEnum):
    """A launch file has such a buffer as bytes."""

    E4M3 = "e4m3"
    E5M2 = "e5m2"

    @property
    def size(self) -> int:
        return 1


Encoding: TypeAlias = Element | Fp8


@dataclass(frozen=True, slots=True)
class View:
    """A matrix for each problem of the batch. A row is contiguous, and all distances are in bytes."""

    pointer: Place
    element: Encoding
    rows: int
    columns: int
    row_stride: int
    batch_strides: tuple[int, ...] = ()  # none is negative. Along a zero, the problems share one matrix
    start: int = 0

    @property
    def strides(self) -> tuple[int, ...]:
        """Those that are ever taken."""
        return (self.row_stride,) * (self.rows > 1) + self.batch_strides

    def region(self, batch: tuple[int, ...]) -> Region:
        """From its first byte to its last."""
        steps = zip((self.rows, *batch), (self.row_stride, *self.batch_strides), strict=True)
        size = self.columns * self.element.size + sum((count - 1) * stride for count, stride in steps)
        return Region(self.pointer, size, self.start)


@dataclass(frozen=True, slots=True)
class Output:
    """Each element is `function` of the program's leaves. With one column, it does not read TOTAL."""

    view: View
    function: Expr  # as wide as an element


@dataclass(frozen=True, slots=True)
class Attention:
    """For each problem and each query i, with j over the keys that i sees:

    t[j] = score(PRODUCT = q[i] . k[j])
    TOP = max t[j]
    w[j] = 2 ** (rate * (t[j] - TOP))
    MASS = sum w[j]
    TOTAL[c] = sum w[j] * v[j, c], where w[j] is first rounded to the element type of v
    """

    batch: tuple[int, ...]  # the problems form an array of this shape; each extent is at least 2
    q: View
    k: View
    v: View
    score: Expr
    rate: float  # positive
    diagonal: int | None  # i sees j only if j <= i + diagonal, which is not negative. None masks nothing
    outputs: tuple[Output, ...]

    @property
    def queries(self) -> int:
        return self.q.rows

    @property
    def keys(self) -> int:
        return self.k.rows

    @property
    def operands(self) -> tuple[View, ...]:
        return self.q, self.k, self.v

    @property
    def summary(self) -> str:
        mask = "no mask" if self.diagonal is None else f"key <= query + {self.diagonal}"
        sizes = f"{self.queries} queries by {self.keys} keys, depth {self.q.columns}"
        return f"attention, in {_problems(self.batch)}{sizes}, {self.q.element}, {mask}"


@dataclass(frozen=True, slots=True)
class Factor:
    """A line of it is a row of A, or a column of B."""

    view: View
    is_k_major: bool  # whether the view's rows are its lines, and not its columns

    @property
    def lines(self) -> int:
        return self.view.rows if self.is_k_major else self.view.columns

    @property
    def depth(self) -> int:
        return self.view.columns if self.is_k_major else self.view.rows


@dataclass(frozen=True, slots=True)
class Gemm:
    """For each problem, an output's element [i, j] is its function of

    PRODUCT = sum a[i, k] * b[k, j]
    leaves[1 + n] = inputs[n][i, j], where an input with one row or one column is broadcast
    """

    batch: tuple[int, ...]
    a: Factor
    b: Factor
    inputs: tuple[View, ...]
    outputs: tuple[Output, ...]

    @property
    def operands(self) -> tuple[View, ...]:
        return self.a.view, self.b.view, *self.inputs

    @property
    def summary(self) -> str:
        sizes = f"{_problems(self.batch)}M {self.a.lines}, N {self.b.lines}, K {self.a.depth}"
        a, b = (
            f"{f.view.element} and {'K' if f.is_k_major else n}-major"
            for f, n in ((self.a, "M"), (self.b, "N"))
        )
        return f"a GEMM, in {sizes}; A is {a}, and B is {b}"

    @property
    def is_in_place(self) -> bool:
        """Whether each element of its one output replaces that of an input, as in C += A B."""
        return len(self.outputs) == 1 and self.outputs[0].view in self.inputs

    @property
    def leaves(self) -> tuple[Expr, ...]:
        return PRODUCT, *(input_leaf(number, view.element) for number, view in enumerate(self.inputs))


def input_leaf(number: int, element: Encoding) -> Expr:
    return make(Primitive.READ, 8 * element.size, (), 1 + number)


def _problems(batch: tuple[int, ...]) -> str:
    return f"{' x '.join(map(str, batch))} problems of " * bool(batch)


Program: TypeAlias = Attention | Gemm
