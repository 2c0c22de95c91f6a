"""Measure a Hopper GPU's latencies, issue rates and register banks, and try `completion` against faults.

`build` needs the compiler but no GPU. `run` needs a GPU, NumPy and cuda-python, and the folder. `report`
turns the results into the tables in sass2mlir/isa/data. docs/timing.md has the method.
"""
