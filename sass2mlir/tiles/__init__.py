"""Tile programs: what a kernel computes, apart from how it deals the work out to threads."""
