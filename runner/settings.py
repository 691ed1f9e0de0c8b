"""How one run is trained. Plain data, which needs no torch to read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from runner.choices import EngineChoice

OptimizerName: TypeAlias = Literal[
    "sgd", "momentum", "nesterov", "adagrad", "adadelta", "rmsprop", "adam", "adamw"
]


@dataclass(frozen=True)
class Optimizer:
    """An update rule of torch.optim, with the penalties and the constraint that go with it."""

    name: OptimizerName = "adam"
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Passed on to torch.optim, such as eps or initial_accumulator_value."""
    l1: NonNegativeFloat = 0.0
    """Adds l1 × Σ|w| over the weight matrices."""
    l2: NonNegativeFloat = 0.0
    """Adds l2 × Σw² over the weight matrices."""
    activity_l1: NonNegativeFloat = 0.0
    """Adds activity_l1 × Σ|h| over the last layer's outputs, per scored step."""
    activity_l2: NonNegativeFloat = 0.0
    """Adds activity_l2 × Σh² likewise."""
    max_norm: PositiveFloat | None = None
    """After each update, scales each row of each weight matrix down to at most this norm."""


DEFAULT_RATES: Mapping[OptimizerName, tuple[float, ...]] = {
    "sgd": (0.1, 0.3, 1.0),
    "momentum": (0.01, 0.03, 0.1),
    "nesterov": (0.01, 0.03, 0.1),
    "adagrad": (0.01, 0.03, 0.1),
    "adadelta": (0.3, 1.0, 3.0),
    "rmsprop": (3e-4, 1e-3, 3e-3),
    "adam": (1e-3, 3e-3, 1e-2),
    "adamw": (1e-3, 3e-3, 1e-2),
}


@dataclass(frozen=True)
class Truncation:
    """Truncated backpropagation through time."""

    style: Literal["carry", "reset", "sliding"]
    window: PositiveInt


@dataclass(frozen=True)
class Settings:
    """How one run trains."""

    seed: int = 0
    lr: float = 3e-3
    steps: int | None = None
    """The most updates; None takes `epochs`, or else the task's default."""
    batch: int = 32
    examples: int | None = None
    """Train on a fixed set of this many examples; None draws fresh ones."""
    epochs: int | None = None
    """Passes over the fixed set or the stream."""
    early_stop: bool = True
    optimizer: Optimizer = Optimizer()
    clip: float = 1.0
    """The largest global gradient norm; 0 is off."""
    truncate: Truncation | None = None
    engine: EngineChoice = "auto"
    device: str = "cpu"
