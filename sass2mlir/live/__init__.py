"""Rewriting the kernels of a running program. MLIR and z3 stay out of it, in child processes."""
