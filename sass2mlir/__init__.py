"""Lift NVIDIA Hopper binaries into MLIR, rewrite them, and check every rewrite."""
