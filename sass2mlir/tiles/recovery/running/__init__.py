"""The symbolic execution: one block on the emulator's scheduler stands for many."""
