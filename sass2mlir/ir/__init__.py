"""The `sass` dialect, lifting, lowering and the edit API. The only importer of MLIR."""
