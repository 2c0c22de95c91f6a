"""Run each instruction that has a meaning on an H100, and keep the results as the judge of the meanings."""
