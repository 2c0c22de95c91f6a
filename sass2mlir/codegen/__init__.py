"""Control codes for edited code."""
