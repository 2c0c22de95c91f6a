"""One execution of the slice of a kernel, for one cluster, on the emulator's scheduler."""
