"""Choosing among proved candidates by timing them. Imports neither MLIR nor z3."""
