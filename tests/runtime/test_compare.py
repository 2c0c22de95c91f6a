import math

import numpy as np
import pytest

from sass2mlir.launch.arrays import storage_type
from sass2mlir.launch.model import Buffer, Element, Fill
from sass2mlir.runtime.compare import Agreement, compare
from sass2mlir.runtime.execute import Outcome
from sass2mlir.runtime.timing import Samples


def compared(element, a, b):
    buffer = Buffer("y", element, len(a), Fill.POISON)
    return compare(*(Outcome({buffer: np.array(each, storage_type(element))}, b"") for each in (a, b)))


@pytest.mark.parametrize(
    ("element", "a", "b", "largest", "error"),
    [
        (Element.F32, [3, 4], [3, 5], 1, 1 / 4),
        (Element.F16, [4, 0, 0, 0, 0], [4, 1, 1, 1, 1], 1, 2 / 4),
        (Element.BF16, [0x4000], [0x4040], 1, 1 / 2),
        (Element.F64, [2.0**1000], [2.0**1001], 2.0**1000, 1),
        (Element.F32, [math.nan, math.inf, 2], [math.nan, math.inf, 3], 1, 1 / 2),
        (Element.F32, [0.0], [-0.0], 0, 0),
        (Element.F32, [0], [1], 1, math.inf),
        (Element.F32, [1, 1], [1, math.nan], math.inf, math.inf),
        (Element.I8, [-128], [127], 255, 255 / 128),
        (Element.U64, [2**63], [2**63 + 1], 1, 2.0**-63),
    ],
)
def test_the_size_of_a_difference(element, a, b, largest, error):
    (difference,) = compared(element, a, b).differences
    assert (difference.largest, difference.error) == (largest, pytest.approx(error, rel=1e-12, abs=0))


def test_one_wrong_element_does_not_hide_among_millions():
    a, b = np.ones((2, 3_000_000))
    b[2_999_000] = 1.5
    comparison = compared(Element.F32, a, b)
    assert (comparison.differences[0].first, comparison.needed_tolerance) == (2_999_000, 0.5)


def test_only_finite_floats_can_be_close():
    assert compared(Element.F32, [1], [1]).agreement() is Agreement.IDENTICAL
    assert compared(Element.F32, [0.0], [-0.0]).agreement() is Agreement.DIFFERENT
    assert compared(Element.F32, [1000], [1001]).agreement(0.01) is Agreement.CLOSE
    assert compared(Element.I32, [1000], [1001]).agreement(0.01) is Agreement.DIFFERENT
    assert compared(Element.F32, [1], [math.inf]).agreement(math.inf) is Agreement.DIFFERENT


def test_printed_lines_may_come_in_any_order():
    assert compare(Outcome({}, b"a\nb\n"), Outcome({}, b"b\na\n")).prints_the_same
    assert not compare(Outcome({}, b"a\nb\n"), Outcome({}, b"a\nb\nb\n")).prints_the_same


def test_an_outlier_moves_neither_median_nor_spread():
    samples = Samples((9, 10, 11, 8, 500))
    assert (samples.median, samples.spread) == (10, 0.2)
    assert samples.overlaps(Samples((10, 11, 12)))
    assert not samples.overlaps(Samples((12, 13, 14)))
