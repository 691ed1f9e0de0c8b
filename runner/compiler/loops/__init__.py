"""The second stage: the graph → the order of the work in each loop, and a place for each value."""
