"""Lays an intent out as an image again, with one fix-up module for each kind of metadata."""
