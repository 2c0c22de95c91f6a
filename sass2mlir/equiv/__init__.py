"""Compares two binaries: for every launch if their blocks line up, and otherwise for one launch."""
