"""The `tile` dialect: a recovered program in MLIR. docs/recovery.md is its reference."""
