"""What an engine does for a run: it computes the gradient for each update, and predicts."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from runner.contracts.stages import Stage, pointwise
from runner.contracts.task import Array, Batch
from runner.network import Network
from runner.optimizers import Optimizer
from runner.settings import Settings
from runner.training.data import UpdateSlice

_UNUSED = 128
"""How many numbers lie before the first weight in its storage. They fill 512 bytes, for alignment.

cuDNN takes a storage that begins with a recurrent layer's weights to be in its own layout. For a
layer without biases, it would then read the weights that follow as biases.
"""


class Engine(ABC):
    """Runs a network's stages.

    All trained weights lie end to end in the one tensor `weights`, and their gradients in
    `gradients`. The network's parameters are views of these, so an optimizer works on one
    tensor.
    """

    name: Literal["compiled", "torch"]
    reason: str | None = None
    """Why some or all of the work runs on torch, where compiled code was wanted."""
    passes_sequences = False
    """Whether its compiled code is in pieces, which hand on whole sequences as torch's tensors."""
    kept: Any = None
    """The state that the next slice may resume from."""

    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, optimizer = network, Optimizer.parse(settings.optimizer)
        self.noise = np.random.default_rng(settings.seed)
        trained = network.trained
        flat = [weight.detach().flatten() for weight in trained]
        self.weights = torch.cat([flat[0].new_zeros(_UNUSED), *flat])[_UNUSED:]
        self.gradients = torch.zeros_like(self.weights)
        sizes = [weight.numel() for weight in trained]
        self._places = list(
            zip(trained, self.weights.split(sizes), self.gradients.split(sizes), strict=True)
        )
        for weight, values, gradient in self._places:
            weight.data, weight.grad = values.view(weight.shape), gradient.view(weight.shape)
        self.stages, self.objectives = network.stages(), ["loss"]
        if optimizer.activity_l1 or optimizer.activity_l2:
            self.stages.append(_activity_penalty(optimizer))
            self.objectives.append("penalty")

    def reattach_weights(self) -> None:
        """Make each parameter a view again if its module gave it new memory, and keep its values.

        A module does that with `weight.data = weight.data.clamp(-1, 1)`, with `zero_grad`, or on a
        GPU with `flatten_parameters`. The optimizer would then no longer reach that parameter.
        """
        for weight, values, gradient in self._places:
            if weight.data_ptr() != values.data_ptr():
                weight.data = values.copy_(weight.data.flatten()).view(weight.shape)
            if weight.grad is None:
                weight.grad = gradient.view(weight.shape)
            elif weight.grad.data_ptr() != gradient.data_ptr():
                weight.grad = gradient.copy_(weight.grad.flatten()).view(weight.shape)

    def tape_bytes(self, trained_steps: int, tested_steps: int) -> int | None:
        """The memory that compiled code keeps between time steps. None if there is no such code."""
        return None

    @abstractmethod
    def load(self, batch: Batch) -> None:
        """Take the batch that the next slices are cut from."""

    @abstractmethod
    def learn(self, update_slice: UpdateSlice) -> float:
        """The slice's mean loss. Fills `gradients`, unless nothing is scored."""

    @abstractmethod
    def predict(self, batch: Batch, state: Any, first_scored_step: int) -> tuple[Array, Any]:
        """Outputs in test mode, zeros before step `first_scored_step`, and the last state."""


def _activity_penalty(optimizer: Optimizer) -> Stage:
    def penalty(top: Tensor, scored: Tensor) -> Tensor:
        each = optimizer.activity_l1 * top.abs() + optimizer.activity_l2 * top.square()
        return each.sum(-1) * scored

    return pointwise(penalty, ["top", "scored"], "penalty", scored_steps_only=True)
