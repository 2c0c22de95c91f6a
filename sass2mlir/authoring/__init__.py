"""What a user's own pass sees: a small, stable face on the edit API. `sass2mlir` exports its public names."""
