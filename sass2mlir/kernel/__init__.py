"""A decoded kernel as plain immutable data: instructions, control flow, liveness."""
