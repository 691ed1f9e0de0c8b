"""An engine that joins pieces of compiled code with torch, for some whole-sequence layers.

One function for the whole network cannot serve a layer that has to run on torch, that reads its
past inputs again, as on a stream, or that runs backwards. Then each layer is compiled alone if it
can be, as is each *segment* of stages between the layers, and autograd links them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, Literal

import torch
from torch import Tensor, nn

from runner.compiler.compile import batch_for_tests, compile_stages
from runner.compiler.errors import UnsupportedError, failure_as_unsupported
from runner.compiler.graph.trace import LAST_STATE, Interface
from runner.compiler.machine_code.adam import adam
from runner.compiler.machine_code.machine import host
from runner.compiler.program import Program
from runner.compiler.purity import weights_of
from runner.compiler.refusals import CallCheck, trying_out
from runner.contracts.stages import LENGTHS, Stage, Tensors, run_stages
from runner.network import Network
from runner.settings import Settings
from runner.training.engines.compiled import require_fit_for_training, sample_inputs
from runner.training.engines.reference import TorchEngine


class SegmentedEngine(TorchEngine):
    """Raises UnsupportedError if a segment cannot be compiled. For a layer, it sets `reason`."""

    name: Literal["compiled", "torch"] = "compiled"
    passes_sequences = True

    def __init__(self, network: Network, settings: Settings) -> None:
        super().__init__(network, settings)
        self.settings, self.pieces = settings, list[_Piece]()
        self.given = sample_inputs(network)
        with trying_out(network.eval()), torch.no_grad():
            self.samples = run_stages(self.stages, self.given)[0]
        network.train()
        stages, self.stages = self.stages, []
        for has_steps, group in groupby(stages, lambda stage: stage.step is not None):
            members = list(group)
            if has_steps:
                others = [stage for stage in stages if stage not in members]
                self.stages.append(self._segment(members, others))
            else:
                self.stages += map(self._layer, members)
        # The segments give the objectives at every time step. This drops the early ones.
        names = tuple(self.objectives)
        self.stages.append(Stage(names, names, None, lambda *same: same, scored_steps_only=True))
        adam(host())  # made now and cached, so that a failure still leads to the torch engine

    def _segment(self, stages: list[Stage], others: list[Stage]) -> Stage:
        """The stages as one, which writes what the `others` or the engine read."""
        written = [name for stage in stages for name in stage.writes]
        read = [name for stage in stages for name in stage.reads if name not in written]
        read += [LENGTHS] if any(stage.reverse for stage in stages) else []
        passed_on = [name for name in written if any(name in other.reads for other in others)]
        in_training = (*passed_on, *(name for name in written if name in self.objectives))
        in_tests = (*passed_on, *(name for name in written if name == "outputs"))
        stages = [replace(stage, scored_steps_only=False) for stage in stages]
        piece = _Piece(
            self, self.network, stages, tuple(dict.fromkeys(read)), in_training, in_tests
        )
        writes = tuple(dict.fromkeys([*in_training, *in_tests]))

        def whole(inputs: Tensors, state: Any) -> tuple[Tensors, Any]:
            outputs, state = piece(inputs, state)
            return tuple(outputs.get(name, torch.empty(0)) for name in writes), state

        return Stage(piece.reads, writes, None, whole)

    def _layer(self, stage: Stage) -> Stage:
        """The stage with compiled code in the place of its layer, if that can be compiled."""
        alone = replace(stage, reverse=False)  # `run_stages` turns its sequences round
        # With only their own weights, equal layers share their code.
        module = self.network if stage.layer is None else stage.layer
        try:
            piece = _Piece(self, module, [alone], stage.reads, stage.writes, stage.writes)
        except UnsupportedError as error:
            self.reason = f"in a whole-sequence layer, {error}"
            return stage
        whole: Any = stage.whole
        (name,) = stage.writes
        return replace(stage, whole=partial(whole, layer=lambda xs: piece((xs,), None)[0][name]))

    def tape_bytes(self, trained_steps: int, tested_steps: int) -> int:
        """In training, the whole batch has its tape in each piece."""
        programs = [piece.compiled()[0] for piece in self.pieces]
        return sum(
            each.kernel.arena_bytes(trained_steps, self.settings.batch)
            + each.kernel.arena_bytes(tested_steps)
            for each in programs
        )


class _Piece:
    """Some stages as an operation of autograd. It adds to the engine's gradients by itself."""

    def __init__(
        self,
        engine: SegmentedEngine,
        module: nn.Module,
        stages: Sequence[Stage],
        reads: tuple[str, ...],
        in_training: tuple[str, ...],
        in_tests: tuple[str, ...],
    ) -> None:
        self.engine, self.module, self.stages, self.reads = engine, module, stages, reads
        self._outputs = {True: in_training, False: in_tests}
        self._programs: dict[bool, tuple[Program, CallCheck] | str] = {}
        """For training and for tests: the code, or why there is none."""
        program, check = self.compiled()
        require_fit_for_training(program, check, engine.network, engine.settings)
        self._gradients = torch.zeros_like(engine.gradients)
        program.bind_gradients(list(map(self._own_gradient, weights_of(module))))
        engine.pieces.append(self)

    def _own_gradient(self, weight: Tensor) -> Tensor | None:
        """The part of `_gradients` that lies where the weight's gradient does in the engine's."""
        if (gradient := weight.grad) is None:
            return None
        return self._gradients.as_strided(weight.shape, weight.stride(), gradient.storage_offset())

    def compiled(self) -> tuple[Program, CallCheck]:
        """The code for the network's present mode, which is made on first use."""
        engine, network = self.engine, self.engine.network
        if network.training not in self._programs:
            inputs = {name: engine.samples[name] for name in self.reads}
            computed = tuple(name for name in self.reads if name not in engine.given)
            interface = Interface(inputs, self._outputs[network.training], (), computed)
            batch = engine.settings.batch
            batch = batch if network.training else batch_for_tests(batch)
            try:
                with failure_as_unsupported():
                    program = compile_stages(self.stages, self.module, interface, batch)
                self._programs[network.training] = (
                    program,
                    CallCheck(self.stages, self.module, program),
                )
            except UnsupportedError as error:
                self._programs[network.training] = str(error)
        if isinstance(found := self._programs[network.training], str):
            raise UnsupportedError(found)
        return found

    def __call__(self, inputs: Tensors, state: Any) -> tuple[Mapping[str, Tensor], Any]:
        steps, rows = inputs[0].shape[:2]
        try:
            program, check = self.compiled()
            check.require(rows)
            program.bind_tables(steps)
        except UnsupportedError as error:
            self.engine.reason = f"on {rows} examples of {steps} time steps, {error}"
            return run_stages(self.stages, dict(zip(self.reads, inputs, strict=True)), state)
        program.draw_noise(self.engine.noise, steps, rows)
        apply: Callable[..., Any] = _Function.apply
        # Autograd calls `backward` only if some argument needs a gradient, as `_ANCHOR` does.
        *outputs, last = apply(self, program, torch.is_grad_enabled(), state, _ANCHOR, *inputs)
        return dict(zip(program.trace.interface.outputs, outputs, strict=True)), last

    def backward(self, program: Program, given: Tensors) -> list[Tensor | None]:
        """The gradients of the inputs, given those of the outputs and of the last state."""
        names = (*program.trace.interface.outputs, LAST_STATE)
        found = program.backward_to_inputs(dict(zip(names, given, strict=True)))
        self.engine.gradients.add_(self._gradients)
        return [found.get(name) for name in self.reads]


_ANCHOR = torch.zeros((), requires_grad=True)


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, piece: _Piece, program: Program, tape: bool, state: Any, _: Any, *inputs: Tensor
    ) -> Tensors:
        ctx.piece, ctx.program = piece, program
        named = dict(zip(piece.reads, inputs, strict=True))
        outputs, last = program.forward(named, state, tape=tape)
        return *outputs.values(), last

    @staticmethod
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        return *[None] * 5, *ctx.piece.backward(ctx.program, given)
