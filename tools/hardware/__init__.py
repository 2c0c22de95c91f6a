"""Show on a Hopper GPU that rewritten kernels still compute what they did, and how fast they are.

`build` needs the compilers and MLIR but no GPU. `run` needs a GPU, NumPy, cuda-python, click and rich, and
the folder.
"""
