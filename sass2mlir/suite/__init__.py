"""Regression suites. Running one needs NumPy and cuda-bindings alone; see docs/suites.md."""
