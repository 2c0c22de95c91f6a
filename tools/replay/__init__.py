"""Records what an H100 makes of a list of cases, and holds the emulator to that."""
