"""The torch engine: the reference, and the fallback for what does not compile."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from runner.compiler.stages import run_stages
from runner.contracts.task import Array, Batch
from runner.network import sequences
from runner.training.engines.base import Engine
from runner.training.lessons import Piece


class TorchEngine(Engine):
    name = "torch"

    def load(self, batch: Batch) -> None:
        self._lesson = self.network.tensors(sequences(batch))

    def learn(self, piece: Piece) -> float:
        region = (slice(piece.start, piece.stop), slice(piece.row, piece.row + piece.rows))
        inputs = {name: values[region] for name, values in self._lesson.items()}
        with torch.set_grad_enabled(piece.scored > 0):
            state = self.kept if piece.resume else None
            values, state = run_stages(self.stages, inputs, state, piece.skip)
        if piece.keep:
            self.kept = pytree.tree_map_only(Tensor, Tensor.detach, state)
        if not piece.scored:
            return 0.0
        loss, *penalties = (values[name].sum() / piece.scored for name in self.objectives)
        self.gradients.zero_()
        sum(penalties, loss).backward()
        return loss.item()

    def predict(self, batch: Batch, state: Any, skip: int) -> tuple[Array, Any]:
        network = self.network.eval()
        with torch.no_grad():
            values, state = run_stages(self.stages, network.tensors(sequences(batch)), state, skip)
        network.train()
        outputs = values["outputs"].cpu().numpy()
        return np.pad(outputs, [(len(batch.scored) - len(outputs), 0), (0, 0), (0, 0)]), state
