"""The torch engine: the reference, and the fallback for what does not compile."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from runner.contracts.stages import run_stages
from runner.contracts.task import Array, Batch
from runner.network import sequences
from runner.training.data import UpdateSlice
from runner.training.engines.base import Engine


class TorchEngine(Engine):
    name: Literal["compiled", "torch"] = "torch"

    def load(self, batch: Batch) -> None:
        self._block = self.network.tensors(sequences(batch))

    def learn(self, update_slice: UpdateSlice) -> float:
        row, rows, start, stop, first_scored_step, scored, resume, keep = update_slice
        inputs = {name: x[start:stop, row : row + rows] for name, x in self._block.items()}
        if scored:
            self.gradients.zero_()
        with torch.set_grad_enabled(scored > 0):
            state = self.kept if resume else None
            values, state = run_stages(self.stages, inputs, state, first_scored_step)
        if keep:
            self.kept = pytree.tree_map_only(Tensor, Tensor.detach, state)
        mean_loss = self._backward(values, scored) if scored else 0.0
        self.reattach_weights()
        return mean_loss

    def _backward(self, values: dict[str, Tensor], scored: int) -> float:
        """Fill the gradients of the loss and its penalties, and return the mean loss."""
        loss, *penalties = (values[name].sum() / scored for name in self.objectives)
        sum(penalties, loss).backward()
        return loss.item()

    def predict(self, batch: Batch, state: Any, first_scored_step: int) -> tuple[Array, Any]:
        network = self.network.eval()
        inputs = network.tensors(sequences(batch))
        with torch.no_grad():
            values, state = run_stages(self.stages, inputs, state, first_scored_step)
        network.train()
        self.reattach_weights()
        outputs = values["outputs"].cpu().numpy()
        return np.pad(outputs, [(len(batch.scored) - len(outputs), 0), (0, 0), (0, 0)]), state
