"""The two engines, and the choice between them."""

from runner.network import Network
from runner.settings import Settings
from runner.training.engines.base import Engine
from runner.training.engines.reference import TorchEngine

__all__ = ["Engine", "choose"]


def choose(network: Network, settings: Settings) -> Engine:
    return TorchEngine(network.to(settings.device), settings)
