"""From what the blocks have stored to the matrices, the batch and the mask."""
