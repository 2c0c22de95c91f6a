"""Seeded contents for a launch's buffers, each in a style that shows some kind of fault."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from sass2mlir.launch.arrays import Array, round_to_bf16, storage_type
from sass2mlir.launch.model import Buffer, Element, Launch, buffers_of

_Style: TypeAlias = Callable[[np.random.Generator, Buffer], Array | None]  # None keeps the launch's own fill


def varied(launch: Launch) -> Iterator[dict[str, Array]]:
    styles: tuple[_Style, ...] = (_normal, _whole, _sparse, _wide, _edges, _tiny, _bits)
    for seed, style in enumerate(styles):
        random = np.random.default_rng(seed)
        with np.errstate(all="ignore"):
            drawn = {buffer.name: style(random, buffer) for buffer in buffers_of([launch])}
        yield {name: array for name, array in drawn.items() if array is not None}


def _stored(buffer: Buffer, numbers: Array) -> Array:
    if buffer.element is Element.BF16:
        return round_to_bf16(numbers.astype(np.float32))
    return numbers.astype(storage_type(buffer.element))


def _normal(random: np.random.Generator, buffer: Buffer) -> Array | None:
    """Integers may be indices, so some styles leave them alone."""
    return _stored(buffer, random.standard_normal(buffer.count)) if buffer.element.is_float else None


def _whole(random: np.random.Generator, buffer: Buffer) -> Array:
    """Arithmetic on these is often exact, which leaves a policy nothing to explain."""
    return _stored(buffer, random.integers(-2 if buffer.element.is_float else 0, 4, buffer.count))


def _sparse(random: np.random.Generator, buffer: Buffer) -> Array:
    return _stored(buffer, random.integers(0, 2, buffer.count))


def _wide(random: np.random.Generator, buffer: Buffer) -> Array:
    if not buffer.element.is_float:
        return _stored(buffer, random.integers(-300, 300, buffer.count))
    return _stored(buffer, random.standard_normal(buffer.count) * 2.0 ** random.integers(-8, 9, buffer.count))


def _edges(random: np.random.Generator, buffer: Buffer) -> Array:
    """Few enough that most sums have none."""
    if not buffer.element.is_float:
        limits = np.iinfo(storage_type(buffer.element))
        return random.choice(
            np.array([0, 1, limits.min, limits.max, limits.max - 1], limits.dtype), buffer.count
        )
    edges = _stored(
        buffer, random.choice([0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 2.0**127], buffer.count)
    )
    usual = _stored(buffer, random.uniform(-1, 1, buffer.count))
    return np.where(random.random(buffer.count) < 1 / 16, edges, usual)


def _tiny(random: np.random.Generator, buffer: Buffer) -> Array | None:
    """Subnormals, and the least normal numbers."""
    if not buffer.element.is_float:
        return None
    least = {Element.F16: 2.0**-14, Element.F64: 2.0**-1022}.get(buffer.element, 2.0**-126)
    return _stored(buffer, random.uniform(-2, 2, buffer.count) * least)


def _bits(random: np.random.Generator, buffer: Buffer) -> Array:
    return np.frombuffer(random.bytes(buffer.size), storage_type(buffer.element))
