"""Measurements of the recovery: other compilers' attention kernels, and mutants. See docs/recovery.md."""
