"""Is every code position still on its instruction after NOPs were inserted?

    python -m tools.positions ORIGINAL.cubin PADDED.cubin

The judge is what nvdisasm and cuobjdump print. Nothing of sass2mlir is used, not even its idea of which
words of an attribute are offsets: nvdisasm prints those as labels.
"""

from tools.positions.comparison import Comparison, compare, misplaced

__all__ = ["Comparison", "compare", "misplaced"]
