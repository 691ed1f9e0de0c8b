"""One run: data, updates, evaluation and gradient probes."""

from runner.training.batches import budget
from runner.training.evaluation import facts
from runner.training.rebuilding import rebuild
from runner.training.run import train

__all__ = ["budget", "facts", "rebuild", "train"]
