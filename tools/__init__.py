"""Maintainers' tools. Run each as `python -m tools.NAME`."""
