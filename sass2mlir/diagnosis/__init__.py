"""Which pass, and which edit, is the cause of something."""
