"""Happens-before, and what each protocol asks of it."""
