"""What each workload should compute, in float64, from the kernel's own arguments.

Each function takes the flat indices of some output elements, then the kernel's arguments without its output.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sass2mlir.launch.arrays import Array, storage_type
from sass2mlir.launch.model import Buffer, Launch

_SAMPLES = 2048


def error_against_reference(launch: Launch, buffers: Mapping[Buffer, Array]) -> float:
    """|output - reference| / |reference| over a seeded sample. A workload's last buffer is its output."""
    by_name = {buffer.name: array for buffer, array in buffers.items()}
    output = by_name[launch.buffers[-1].name]
    inputs = [
        np.frombuffer(each.data, storage_type(each.scalar)).item() if each.scalar else by_name[each.name]
        for each in launch.arguments
        if each.name != launch.buffers[-1].name
    ]
    at = np.append(np.random.default_rng(0).integers(output.size, size=_SAMPLES - 2), [0, output.size - 1])
    expected = _REFERENCES[launch.kernel](at, *inputs)
    return float(np.linalg.norm(output[at] - expected) / np.linalg.norm(expected))


def _single(literal: float) -> float:
    return float(np.float32(literal))


def _nbody(at: Array, body: Array, n: int) -> Array:
    bodies = body.reshape(-1, 4).astype(float)

    def acceleration(index: int) -> Array:
        towards = bodies[:n, :3] - bodies[index, :3]
        squared = np.einsum("ij,ij->i", towards, towards) + _single(0.01)
        return np.append(bodies[:n, 3] / (squared * np.sqrt(squared)) @ towards, 0)

    return np.array([acceleration(index // 4)[index % 4] for index in at])


def _horner(at: Array, x: Array, coefficients: Array, degree: int) -> Array:
    # Wider than float64, which would just repeat the unfused f64 kernel's own roundings.
    return np.polyval(coefficients[: degree + 1].astype(np.longdouble), x[at].astype(np.longdouble))


def _sgemm(at: Array, a: Array, b: Array, n: int, k: int) -> Array:
    rows, columns = a.reshape(-1, k)[at // n], b.reshape(k, n)[:, at % n]
    return np.asarray(np.einsum("ik,ki->i", rows, columns, dtype=float))


def _conv9(at: Array, image: Array, weight: Array, n: int) -> Array:
    down, across = np.divmod(np.arange(81), 9)
    y, x = at[:, None] // n + down - 4, at[:, None] % n + across - 4
    inside = (y >= 0) & (y < n) & (x >= 0) & (x < n)
    return np.asarray(np.where(inside, image.take(y * n + x, mode="clip"), 0) @ weight.astype(float))


def _oscillator(at: Array, start: Array, h: float, steps: int) -> Array:
    def slope(state: Array) -> Array:
        x, v = state
        return np.array([v, -_single(0.1) * v - x - _single(0.3) * x * x * x])

    state = start.reshape(-1, 2)[at // 2].T.astype(float)
    for _ in range(steps):
        k1 = slope(state)
        k2 = slope(state + h / 2 * k1)
        k3 = slope(state + h / 2 * k2)
        state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(state + h * k3))
    return np.asarray(state[at % 2, np.arange(at.size)])


def _softmax(at: Array, scores: Array, columns: int) -> Array:
    totals = np.exp(scores.reshape(-1, columns)[at // columns], dtype=float).sum(axis=1)
    return np.asarray(np.exp(scores[at], dtype=float) / totals)


_REFERENCES: dict[str, Callable[..., Any]] = {
    "nbody": _nbody,
    "horner_f32": _horner,
    "horner_f64": _horner,
    "sgemm": _sgemm,
    "conv9": _conv9,
    "oscillator": _oscillator,
    "softmax": _softmax,
    "masked_add": lambda at, a, b, n: (a[at].astype(float) + b[at]) % 256,
    "scale_shift": lambda at, x, scale, shift: x[at].astype(float) * scale + shift,
    "relu": lambda at, y: np.maximum(y[at].astype(float), 0),
}
