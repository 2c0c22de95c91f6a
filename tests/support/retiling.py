"""Launches of tests/kernels/attention.cu for `retile`, and attention as the textbook has it."""

from dataclasses import replace

import numpy as np

from sass2mlir.launch.writing import with_buffers, write_launches

GRANTS = "reassociate,contract,ftz"


def renamed(launch, suffix):
    return with_buffers(launch, lambda buffer: replace(buffer, name=buffer.name + suffix))


def launch_file(folder, *launches):
    write_launches(folder / "launches.json", launches)
    return folder / "launches.json"


def textbook(q, k, v, causal=False):
    """The output and the log-sum-exp in float64, of operands that are [..., length, depth]."""
    q, k, v = (each.astype(np.float64) for each in (q, k, v))
    scores = q @ k.mT / np.sqrt(q.shape[-1])
    if causal:
        queries, keys = scores.shape[-2:]
        scores = np.where(np.tri(queries, keys, keys - queries, bool), scores, -np.inf)
    log_sum = np.logaddexp.reduce(scores, axis=-1, keepdims=True)
    return np.exp(scores - log_sum) @ v, log_sum
