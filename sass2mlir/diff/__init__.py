"""What changed between two builds: instructions, bit for bit, and all else that decides behaviour."""
