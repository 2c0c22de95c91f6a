"""Containers: the cubin, its attributes and its DWARF. Knows no instruction."""
