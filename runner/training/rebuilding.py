"""A trained network, from its stored weights."""

from collections.abc import Mapping
from typing import Any

from runner.architecture import Architecture
from runner.contracts.task import Task
from runner.network import build
from runner.settings import Settings
from runner.training.engines import choose
from runner.training.evaluation import Predictor
from runner.training.weights import set_weights


def rebuild(
    architecture: Architecture, task: Task, weights: Mapping[str, Any], seed: int = 0
) -> Predictor:
    """The run's seed gives back whatever the constructor drew and the weights do not hold."""
    network = build(architecture, task, seed)
    set_weights(network, weights)
    return Predictor(choose(network, Settings(engine="torch")), task)
