"""The subjects of `full-tile`, `forward-loads` and `fuse`, for the emulator's tests and for the H100."""
