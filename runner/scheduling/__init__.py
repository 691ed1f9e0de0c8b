"""Specs → runs → workers."""

from runner.scheduling.execution import execute
from runner.scheduling.listener import Listener
from runner.scheduling.sweep import Sweep

__all__ = ["Listener", "Sweep", "execute"]
