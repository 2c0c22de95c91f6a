"""A tile program as plain data. Its scalar functions are formulas, and keep the source's own steps."""

from dataclasses import dataclass

from sass2mlir.isa.meaning.formula import Expr, Primitive, make
from sass2mlir.launch.model import Element
from sass2mlir.launch.sidecar.model import Place, Region

# The leaves of the scalar functions, each an f32. As READs, `compile_formula` takes them in this order.
PRODUCT, TOP, MASS, TOTAL = (make(Primitive.READ, 32, (), index) for index in range(4))


@dataclass(frozen=True, slots=True)
class View:
    """A matrix for each problem of the batch. A row is contiguous, and all distances are in bytes."""

    pointer: Place
    element: Element
    rows: int
    columns: int
    row_stride: int
    batch_strides: tuple[int, ...] = ()  # none is negative. Along a zero, the problems share one matrix
    start: int = 0

    def region(self, batch: tuple[int, ...]) -> Region:
        """From its first byte to its last."""
        steps = zip((self.rows, *batch), (self.row_stride, *self.batch_strides), strict=True)
        size = self.columns * self.element.size + sum((count - 1) * stride for count, stride in steps)
        return Region(self.pointer, size, self.start)


@dataclass(frozen=True, slots=True)
class Output:
    """Each element is `function` of TOP, MASS and TOTAL. With one column, it does not read TOTAL."""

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
