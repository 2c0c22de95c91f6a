"""The GPU: driver, launches and timing. Imports neither MLIR nor z3."""
