"""Why a run went as it did. All of it works on a copy of the network, on torch."""

from runner.training.diagnostics.illustration import illustrate
from runner.training.diagnostics.probes import measure, probe

__all__ = ["SHARES", "illustrate", "measure", "probe"]

SHARES = (0.1, 0.4)
"""How far through its budget a run is probed, besides before and after training."""
