"""Lift NVIDIA Hopper binaries into MLIR, rewrite them, and check every rewrite.

The public interface is the `sass2mlir` command and its file formats. Every module here is private.
"""

__all__: list[str] = []
