"""Step functions in PyTorch → machine code. It knows nothing of tasks or of any one cell."""
