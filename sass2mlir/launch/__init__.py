"""Launch files, as typed data."""
