"""The GPU: driver, capture, launches and timing. Imports neither MLIR nor z3.

Public are the names in `__all__`. Each is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sass2mlir.runtime.adapter import Adapter
    from sass2mlir.runtime.capturing.kernel import CapturedKernel
    from sass2mlir.runtime.capturing.record import capture
    from sass2mlir.runtime.capturing.result import Capture

__all__ = ["Adapter", "Capture", "CapturedKernel", "capture"]

_HOMES = {
    "Adapter": "adapter",
    "Capture": "capturing.result",
    "CapturedKernel": "capturing.kernel",
    "capture": "capturing.record",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
