"""Prints the corpus figures: `python -m tools.figures`."""
