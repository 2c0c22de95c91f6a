"""Values that depend on what is not known: data, parameters and the place of the block."""
