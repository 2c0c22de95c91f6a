"""Checkers: explicit data in, a verdict out. They never edit IR, write files or launch work."""
