"""Lays an intent out as a function again: the text, then one fix-up for each kind of metadata."""
