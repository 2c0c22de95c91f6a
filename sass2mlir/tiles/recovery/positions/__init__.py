"""Integers: indices, counters and addresses, for all blocks and all trips of a loop at once."""
