"""What a plug-in implements, and the helpers that it builds with."""
