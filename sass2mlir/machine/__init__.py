"""Executes a kernel on the CPU."""
