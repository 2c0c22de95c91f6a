"""Values that come from the operands, as formulas over the quantities of a tile program."""
