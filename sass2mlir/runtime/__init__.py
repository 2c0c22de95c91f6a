"""The GPU: driver, capture, launches and timing. Imports neither MLIR nor z3.

Public are the names in `__all__`. Each is imported on first use.
"""

from typing import TYPE_CHECKING

from sass2mlir.exports import lazily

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

__getattr__, __dir__ = lazily(__name__, _HOMES)
