"""The cubin, its attributes and its DWARF, and the files that hold cubins. Knows no instruction."""
