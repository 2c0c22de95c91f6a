"""All the executions that the inputs allow, or as many as a budget does."""
