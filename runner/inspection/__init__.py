"""Looking at one plug-in: what it is, and whether it keeps its contract."""
