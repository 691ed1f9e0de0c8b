"""The torch engine: the reference, and the fallback for what does not compile."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from runner.contracts.stages import run_stages
from runner.contracts.task import Array, Batch
from runner.network import sequences
from runner.training.batches import UpdateSlice
from runner.training.engines.base import Engine


class TorchEngine(Engine):
    name = "torch"

    def load(self, batch: Batch) -> None:
        self._block = self.network.tensors(sequences(batch))

    def learn(self, update_slice: UpdateSlice) -> float:
        region = (
            slice(update_slice.start, update_slice.stop),
            slice(update_slice.row, update_slice.row + update_slice.rows),
        )
        inputs = {name: values[region] for name, values in self._block.items()}
        with torch.set_grad_enabled(update_slice.scored > 0):
            state = self.kept if update_slice.resume else None
            values, state = run_stages(self.stages, inputs, state, update_slice.first_scored_step)
        if update_slice.keep:
            self.kept = pytree.tree_map_only(Tensor, Tensor.detach, state)
        if not update_slice.scored:
            return 0.0
        loss, *penalties = (values[name].sum() / update_slice.scored for name in self.objectives)
        self.gradients.zero_()
        sum(penalties, loss).backward()
        return loss.item()

    def predict(self, batch: Batch, state: Any, first_scored_step: int) -> tuple[Array, Any]:
        network = self.network.eval()
        with torch.no_grad():
            values, state = run_stages(
                self.stages, network.tensors(sequences(batch)), state, first_scored_step
            )
        network.train()
        outputs = values["outputs"].cpu().numpy()
        return np.pad(outputs, [(len(batch.scored) - len(outputs), 0), (0, 0), (0, 0)]), state
