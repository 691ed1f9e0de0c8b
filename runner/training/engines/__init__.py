"""The two engines, and the choice between them."""

from runner.compiler.machine import host
from runner.compiler.stages import UnsupportedError
from runner.contracts.errors import InputError
from runner.network import Network
from runner.settings import Settings
from runner.training.engines.base import Engine
from runner.training.engines.compiled import CompiledEngine
from runner.training.engines.reference import TorchEngine

__all__ = ["Engine", "choose"]

_MOST_WASTED_WORK = 2_000_000
"""Weights × spare lanes, per step, beyond which torch's overhead costs less than the spare lanes."""


def choose(network: Network, settings: Settings) -> Engine:
    """The engine that the settings ask for; under `auto`, the compiled one if it can and it pays."""
    reason = None
    if settings.engine != "torch":
        try:
            _check_worthwhile(network, settings)
            return CompiledEngine(network, settings)
        except UnsupportedError as error:
            reason = str(error)
        if settings.engine == "compiled":
            raise InputError(f"this architecture cannot be compiled: {reason}")
    engine = TorchEngine(network.train().to(settings.device), settings)
    engine.reason = reason
    return engine


def _check_worthwhile(network: Network, settings: Settings) -> None:
    if settings.device != "cpu":
        raise UnsupportedError(f"compiled code runs on the CPU, not on {settings.device}")
    spare = -settings.batch % host().width
    if (
        settings.engine == "auto"
        and spare > settings.batch
        and network.size * spare > _MOST_WASTED_WORK
    ):
        raise UnsupportedError(
            f"a batch of {settings.batch} is too small for it to pay at this size"
        )
