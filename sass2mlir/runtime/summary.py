"""Tables for people, and the one that `run` prints. It needs no driver."""

from collections.abc import Mapping, Sequence

import numpy as np

from sass2mlir.launch.arrays import Array, count_poison, values
from sass2mlir.launch.model import Buffer, Fill

_WIDEST_NAME = 48


def shortened(name: str) -> str:
    return name if len(name) <= _WIDEST_NAME else f"{name[: _WIDEST_NAME - 3]}..."


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def describe_buffers(buffers: Mapping[Buffer, Array]) -> str:
    return table(
        [("buffer", "type", "count", "min", "max", ""), *map(_buffer_row, buffers, buffers.values())]
    )


def _buffer_row(buffer: Buffer, stored: Array) -> tuple[str, ...]:
    numbers = values(buffer.element, stored)
    poison = count_poison(stored) if buffer.source is Fill.POISON else 0
    nans = int(np.count_nonzero(np.isnan(numbers))) - poison if buffer.element.is_float else 0
    notes = [f"{count} {what}" for count, what in ((poison, "still poison"), (nans, "NaN")) if count]
    style = ".6g" if buffer.element.is_float else "d"
    with np.errstate(invalid="ignore"):
        low, high = (format(extreme.reduce(numbers).item(), style) for extreme in (np.fmin, np.fmax))
    return buffer.name, buffer.element, str(buffer.count), low, high, ", ".join(notes)
