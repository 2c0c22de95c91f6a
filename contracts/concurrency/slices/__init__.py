"""The part of a kernel that decides its synchronization and its shared-memory addresses."""
