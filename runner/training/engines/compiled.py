"""The compiled engine."""

from typing import Any

import numpy as np
import torch

from runner.compiler.compile import compile_stages
from runner.compiler.graph.trace import Interface
from runner.compiler.machine_code.emit import FIRST_STATE, LAST_STATE
from runner.compiler.machine_code.frame import Mode
from runner.compiler.program import Program
from runner.compiler.purity import weights_of
from runner.contracts.stages import LENGTHS
from runner.contracts.task import Array, Batch, Space, Symbols
from runner.network import Network, sequences
from runner.settings import Settings
from runner.training.batches import UpdateSlice
from runner.training.engines.base import Engine

_SAMPLE_LENGTHS = (5, 2, 5, 1, 4, 5, 3)


class CompiledEngine(Engine):
    name = "compiled"

    def __init__(self, network: Network, settings: Settings) -> None:
        super().__init__(network, settings)
        interface = Interface(_sample(network), ("outputs",), tuple(self.objectives))
        self._testing = self._compile(network.eval(), interface, settings.batch)
        self._training = self._compile(network.train(), interface, settings.batch)
        self.kept = torch.zeros(1, settings.batch, self._training.trace.state_size)
        self._bound_state: Any = None

    def _compile(self, network: Network, interface: Interface, batch: int) -> Program:
        program = compile_stages(self.stages, network, interface, batch)
        weights = weights_of(network)
        program.bind_weights(weights)
        program.bind_gradients([weight.grad for weight in weights])
        return program

    def load(self, batch: Batch) -> None:
        _bind(self._training, batch)

    def learn(self, update_slice: UpdateSlice) -> float:
        row, rows, start, stop, first_scored_step, scored, resume, keep = update_slice
        program = self._training
        if self._bound_state is not self.kept:
            self._bound_state = self.kept
            program.bind(FIRST_STATE, self.kept.numpy())
            program.bind(LAST_STATE, self.kept.numpy())
        if program.noise_widths:
            program.draw_noise(self.noise, stop - start, rows)
        mode = Mode.FORWARD | Mode.BACKWARD * (scored > 0) | Mode.RESUME * resume | Mode.KEEP * keep
        program.run(mode, row, rows, start, stop - start, first_scored_step, scored)
        return program.totals.item(0)

    def predict(self, batch: Batch, state: Any, first_scored_step: int) -> tuple[Array, Any]:
        program, (steps, rows) = self._testing, batch.scored.shape
        outputs = np.zeros((steps, rows, self.network.readout.out_features), np.float32)
        last = np.empty((1, rows, program.trace.state_size), np.float32)
        _bind(program, batch)
        program.bind("outputs", outputs)
        program.bind(LAST_STATE, last)
        mode = Mode.FORWARD | Mode.OUTPUT | Mode.KEEP
        if state is not None:
            program.bind(FIRST_STATE, state)
            mode |= Mode.RESUME
        program.draw_noise(self.noise, steps, rows)
        program.run(mode, 0, rows, 0, steps, first_scored_step, 1)
        return outputs, last


def _bind(program: Program, batch: Batch) -> None:
    for name, array in sequences(batch).items():
        if name in program.kernel.uses:
            program.bind(name, np.ascontiguousarray(array, np.float32))


def _sample(network: Network) -> dict[str, torch.Tensor]:
    """Random examples of several lengths, on which the engines are compared."""
    rng, lengths = np.random.default_rng(0), np.array(_SAMPLE_LENGTHS)
    within = np.arange(lengths.max())[:, None] < lengths

    def draw(space: Space) -> Array:
        if isinstance(space, Symbols):
            return rng.integers(space.size, size=within.shape)
        return rng.random((*within.shape, space.size))

    inputs, targets = map(draw, network.spaces)
    return network.tensors(
        {"inputs": inputs, "targets": targets, "scored": within, LENGTHS: within}
    )
