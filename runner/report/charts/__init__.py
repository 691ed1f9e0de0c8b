"""Every chart, each written once, in matplotlib."""
