"""Rows, from all blocks, as the points of a box with a stride along each axis."""

from typing import NamedTuple

import numpy as np

from sass2mlir.errors import RefusalError
from sass2mlir.launch.arrays import Array


class Axis(NamedTuple):
    extent: int
    strides: tuple[int, ...]  # of each coordinate


def axes_of(points: Array, counts: Array) -> list[Axis]:
    """The innermost first, for points in their order. Each is as long as can be, and all points are checked.

    `counts` are the keys that each row sees. Along one axis they may rise, and then stay.
    """
    axes = []
    while len(points) > 1:
        steps, rises = np.diff(points, axis=0), np.diff(counts)
        goes_on = (steps == steps[0]).all(axis=1) & (rises == np.minimum.accumulate(rises).clip(0))
        extent = 2 + int(np.argmin(np.append(goes_on[1:], False)))
        if (
            len(points) % extent
            or (np.diff(points.reshape(-1, extent, points.shape[1]), axis=1) != steps[0]).any()
        ):
            raise RefusalError("its rows do not lie at regular strides")
        axes.append(Axis(extent, tuple(steps[0].tolist())))
        points, counts = points[::extent], counts[::extent]
    return axes
