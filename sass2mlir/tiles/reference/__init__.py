"""What a tile program computes, in float64, and how far from that a faithful kernel may be."""
