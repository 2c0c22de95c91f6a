"""Hopper's asynchronous machinery: mbarriers, bulk and tensor copies, clusters and wgmma."""

# These families and the table that lists them import each other, which works only if the table starts.
import sass2mlir.machine.instructions  # noqa: F401
