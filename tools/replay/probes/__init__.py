"""Small kernels that run each form of the instructions that are not formulas, on edge and random operands."""
