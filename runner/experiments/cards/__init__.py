"""Report cards: an architecture's limits, capability by capability, found by ordinary sweeps."""
