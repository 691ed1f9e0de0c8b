"""Why a run went as it did. All of it works on a copy of the network, on torch."""

from runner.training.diagnostics.illustration import illustrate
from runner.training.diagnostics.probes import measure, probe

__all__ = ["illustrate", "measure", "probe"]
