"""The first stage: step functions in PyTorch → a graph of operations, with its derivatives."""
