"""Measurements of `optimize` and `hook_triton` under PyTorch, on a Hopper GPU."""
