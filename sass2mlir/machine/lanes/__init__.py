"""Formulas on NumPy arrays with an element for each lane."""

from sass2mlir.machine.lanes.evaluation import Compiled, Environment, compile_formula
from sass2mlir.machine.lanes.storage import Array

__all__ = ["Array", "Compiled", "Environment", "compile_formula"]
