"""One run: data, updates, evaluation and gradient probes."""

from runner.training.data import data_of
from runner.training.evaluation import facts
from runner.training.rebuilding import rebuild
from runner.training.run import train

__all__ = ["data_of", "facts", "rebuild", "train"]
