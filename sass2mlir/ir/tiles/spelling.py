"""How the dialect names formats, the details of scalar operations, and the steps that have witnesses."""

from typing import Any

from sass2mlir.isa.meaning.formula import BF16, F16, F32, F64, Rounding
from sass2mlir.launch.model import Element
from sass2mlir.tiles.program import Encoding, Fp8
from sass2mlir.tiles.recovery.result import Step

FORMAT_VERSION = 1
FORMATS = {"f16": F16, "bf16": BF16, "f32": F32, "f64": F64}
ELEMENTS: dict[str, Encoding] = {
    **{name: Element(name) for name in FORMATS},
    "f8E4M3FN": Fp8.E4M3,
    "f8E5M2": Fp8.E5M2,
}
# For each detail, from an attribute's value to the primitive's.
CHOICES: dict[str, dict[Any, Any]] = {
    "format": FORMATS,
    "source": FORMATS,
    "rounding": {rounding.name.lower(): rounding for rounding in Rounding},
    "function": {name.lower(): name for name in ("COS", "SIN", "EX2", "LG2", "RCP", "RSQ", "SQRT", "TANH")},
    "signed": {False: False, True: True},
    "lowest": {bit: bit for bit in range(64)},
}
SOFTMAX_STEPS = (Step.TOP, Step.WEIGHTS, Step.RESCALE, Step.MASS)
