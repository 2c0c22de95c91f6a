"""Record what a Python callable launches, as a CUDA graph, and save it as launch files."""
