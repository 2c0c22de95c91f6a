"""The garbage collector's setting for a process that is ours."""

import gc


def collect_seldom() -> None:
    """Kernels are millions of small acyclic objects, which the collector would scan again and again."""
    gc.set_threshold(1_000_000)
