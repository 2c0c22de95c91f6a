"""The figures of `barriers`, `races` and `footprint`, on real kernels and on generated ones."""
