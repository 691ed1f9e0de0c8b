"""Specs → runs → workers."""

from runner.scheduling.execution import execute
from runner.scheduling.sweep import Sweep

__all__ = ["Sweep", "execute"]
