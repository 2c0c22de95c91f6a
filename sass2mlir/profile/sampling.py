"""Which blocks stand for a grid that is too big to emulate."""

import math
import random

from sass2mlir.launch.model import Dimensions


def sample(shape: Dimensions, count: int) -> set[Dimensions]:
    """So many distinct points, fewer than all, and always the same ones.

    They are a Latin hypercube, spread evenly along each axis. A fixed stride could stay in one column, and
    miss that a block's work grows with its index, as under a causal mask.
    """
    assert count < math.prod(shape)
    chance = random.Random(0)
    xs, ys, zs = (
        chance.sample([(2 * step + 1) * size // (2 * count) for step in range(count)], count)
        for size in shape
    )
    points = set(zip(xs, ys, zs, strict=True))
    while len(points) < count:  # short axes repeat themselves
        x, y, z = map(chance.randrange, shape)
        points.add((x, y, z))
    return points
