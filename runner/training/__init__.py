"""One run: data, updates, evaluation and gradient probes."""

from runner.training.batches import budget
from runner.training.evaluation import facts
from runner.training.run import restore, train

__all__ = ["budget", "facts", "restore", "train"]
