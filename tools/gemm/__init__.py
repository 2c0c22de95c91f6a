"""Measuring `retile` on matrix products."""
