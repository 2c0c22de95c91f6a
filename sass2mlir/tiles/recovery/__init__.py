"""Recovery of a tile program from a kernel's instructions, by symbolic execution."""
