"""Show on a Hopper GPU that rewritten kernels still compute what they did, and that `fma` pays.

`build` needs the compilers and MLIR but no GPU. `run` needs a GPU, NumPy and cuda-python, and the folder.
"""
