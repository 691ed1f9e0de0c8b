"""A cell as a stage: its first state, its step, and its fused layer where torch has one."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from runner.contracts.cell import Cell
from runner.contracts.errors import InputError
from runner.contracts.stages import Stage, Tensors


def output_of(state: Any) -> Tensor:
    """The output within a state: the state itself, or its first item."""
    output: Tensor = state if isinstance(state, Tensor) else state[0]
    return output


class Recurrence(nn.Module):
    """A cell with its first state: `forward(x, state)`, where `state` is None at first."""

    def __init__(self, cell: nn.Module) -> None:
        super().__init__()
        self.cell = cell
        self.feeds_back = isinstance(cell, Cell) and cell.feeds_back
        self.learned = nn.ParameterList()

    def learn_first_state(self, x: Tensor) -> None:
        """Make the first state a weight that starts at the cell's own. `x` is any input."""
        first = self._first(x)
        if first is None:
            state = self.cell(x, None)
            first = pytree.tree_map_only(Tensor, torch.zeros_like, state)
            pairs = zip(*map(pytree.tree_leaves, (state, self.cell(x, first))), strict=True)
            if not all(isinstance(a, Tensor) and torch.allclose(a, b, atol=1e-6) for a, b in pairs):
                name = type(self.cell).__name__
                raise InputError(f"learn_state: {name} makes a first state of its own, not zeros")
        leaves, layout = pytree.tree_flatten(first)
        # The state's structure, with each part's index in `learned` in place of the part.
        self._places = pytree.tree_unflatten(range(len(leaves)), layout)
        self.learned.extend(leaf[0].detach().clone() for leaf in leaves)

    def forward(self, x: Tensor, state: Any, *feedback: Tensor) -> Any:
        return self.cell(x, self._first(x) if state is None else state, *feedback)

    def _first(self, x: Tensor) -> Any:
        if self.learned:
            # cuDNN refuses a state whose examples share their memory, and so does `view`.
            leaves = [leaf.expand(len(x), *leaf.shape).contiguous() for leaf in self.learned]
            return pytree.tree_map(leaves.__getitem__, self._places)
        return self.cell.initial_state(x) if isinstance(self.cell, Cell) else None

    def stage(self, reads: str, writes: str, *, reverse: bool = False) -> Stage:
        names = (reads, "feedback") if self.feeds_back else (reads,)
        return Stage(names, (writes,), self._step, self._whole, reverse=reverse)

    def _step(self, inputs: Tensors, state: Any) -> tuple[Tensors, Any]:
        state = self(inputs[0], state, *inputs[1:])
        return (output_of(state),), state

    def _whole(self, inputs: Tensors, state: Any) -> tuple[Tensors, Any] | None:
        xs = inputs[0]
        if state is None:
            state = self._first(xs[0])
        cell = self.cell
        result = cell.fused(xs, state) if isinstance(cell, Cell) else _stock_layer(cell, xs, state)
        if result is None:
            return None
        outputs, last = result
        return (outputs,), last


def _stock_layer(cell: Any, xs: Tensor, state: Any) -> tuple[Tensor, Any] | None:
    """The fused layer behind nn.RNN, nn.GRU or nn.LSTM, for torch's own cells."""
    if type(cell) not in (nn.RNNCell, nn.GRUCell, nn.LSTMCell):
        return None
    zeros = xs.new_zeros(xs.shape[1], cell.hidden_size)
    weights = [cell.weight_ih, cell.weight_hh]
    if cell.bias:
        weights += [cell.bias_ih, cell.bias_hh]
    # torch's arguments: weights, has_biases, num_layers, dropout, train, bidirectional, batch_first
    one_layer = (weights, cell.bias, 1, 0.0, cell.training, False, False)
    if type(cell) is nn.LSTMCell:
        ys, h, c = torch.lstm(xs, [part[None] for part in state or (zeros, zeros)], *one_layer)
        return ys, (h[0], c[0])
    layer = getattr(torch, "gru" if type(cell) is nn.GRUCell else f"rnn_{cell.nonlinearity}")
    ys, h = layer(xs, (zeros if state is None else state)[None], *one_layer)
    return ys, h[0]
