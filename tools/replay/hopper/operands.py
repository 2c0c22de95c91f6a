"""Random bit patterns that favour the edges of a format."""

import numpy as np

from sass2mlir.launch.arrays import Array

# The bits of the exponent and of the fraction.
FLOATS = {"e4m3": (4, 3), "e5m2": (5, 2), "f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}


def floats(random: np.random.Generator, name: str, count: int, lowest: int, highest: int) -> Array:
    """With exponents in that range, as far as the format reaches. Those below it give subnormals."""
    exponent_bits, fraction_bits = FLOATS[name]
    bias = (1 << exponent_bits - 1) - 1
    exponent = np.minimum(random.integers(lowest, highest + 1, count) + bias, 2 * bias)
    fraction = random.integers(0, 1 << fraction_bits, count) >> np.clip(-exponent, 0, fraction_bits)
    sign = random.integers(0, 2, count) << exponent_bits + fraction_bits
    numbers: Array = sign | np.maximum(exponent, 0) << fraction_bits | fraction
    return numbers.astype(_storage(name))


def edges(random: np.random.Generator, name: str, count: int) -> Array:
    """Zeros, subnormals, the ends of the range, infinities and NaNs. As integers they are edges too."""
    exponent_bits, fraction_bits = FLOATS[name]
    sign, normal = 1 << exponent_bits + fraction_bits, 1 << fraction_bits
    infinity, one = sign - normal, sign // 2 - normal
    finite = [0, 1, 2, normal - 1, normal, normal + 1, one, infinity - 1]
    magnitudes = [*finite, infinity, infinity + 1, infinity + normal // 2, sign - 9, sign - 1]
    return random.choice(
        np.array([*magnitudes, *(sign | each for each in magnitudes)], _storage(name)), count
    )


def mixed(random: np.random.Generator, usual: Array, rare: Array, share: float) -> Array:
    return np.where(random.random(usual.size) < share, rare, usual)


def of_every_width(random: np.random.Generator, size: int) -> Array:
    """`size` bytes, as words. Each 256 hold a quarter of each of four formats, and end in an infinity."""
    quarters = []
    for name in ("f16", "bf16", "f32", "f64"):
        count = size // 4 // _storage(name).itemsize
        numbers = mixed(random, floats(random, name, count, -3, 3), edges(random, name, count), 0.6)
        quarters.append(numbers.view(np.uint32).reshape(-1, 16))
    quarters[-1][:, -2:] = random.choice([-np.inf, np.inf], (size // 256, 1)).view(np.uint32)
    return np.hstack(quarters).ravel()


def _storage(name: str) -> np.dtype[np.unsignedinteger]:
    return np.dtype(f"u{(1 + sum(FLOATS[name])) // 8}")
