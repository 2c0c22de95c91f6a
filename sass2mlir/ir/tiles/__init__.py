"""The `tile` dialect: a recovered program in MLIR. docs/retile.md is its reference."""
