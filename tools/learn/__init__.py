"""Learns the instruction tables by probing nvdisasm: `python -m tools.learn`."""
