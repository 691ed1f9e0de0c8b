"""`Scan`: any cell over a sequence, at compiled speed, inside the user's own PyTorch model."""

import warnings
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from runner.compiler.compile import compile_stages, is_faster_than_torch
from runner.compiler.denormals import denormals_flushed
from runner.compiler.errors import UnsupportedError
from runner.compiler.graph.trace import FIRST_STATE, LAST_STATE, Interface, weight_name
from runner.compiler.machine_code.machine import host
from runner.compiler.program import Program
from runner.compiler.purity import copy_of, python_state, weights_of
from runner.contracts.cell import Layer
from runner.contracts.stages import LENGTHS, Stage, Tensors, run_stages
from runner.network.recurrence import Recurrence, output_of
from runner.settings import EngineChoice

_MOST_VARIANTS = 32


class Scan(nn.Module):
    """Runs a `Cell`, or a module in `torch.nn.GRUCell`'s convention, over time.

    A cell that cannot be compiled runs on torch, with one warning that says why; with
    `engine="compiled"` that is an error. Other types and devices than float32 on the CPU run on
    torch too. Compiled code uses one thread and has no second derivatives.
    """

    def __init__(self, cell: nn.Module, engine: EngineChoice = "auto") -> None:
        super().__init__()
        if not isinstance(cell, nn.Module) or isinstance(cell, nn.RNNBase | Layer):
            raise TypeError("Scan takes a cell for one step, such as torch.nn.GRUCell(3, 16)")
        if Recurrence(cell).feeds_back:
            raise ValueError("this cell reads a network's output, and Scan has no readout")
        self.cell, self.engine = cell, engine
        self._variants: dict[object, _Variant] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_variants": {}}  # machine code is neither copied nor saved

    def forward(
        self, xs: Tensor, state: Any = None, lengths: Tensor | Sequence[int] | None = None
    ) -> tuple[Tensor, Any]:
        """(time, batch, features) → the outputs, (time, batch, width), and the last state.

        With `lengths`, each example's state stops at its own end, and its later outputs are 0.
        """
        if xs.ndim != 3 or not xs.numel():
            raise ValueError(f"expected (time, batch, features), none 0, not {tuple(xs.shape)}")
        inputs = {"x": xs}
        if lengths is not None:
            ends = torch.as_tensor(lengths, device=xs.device)
            if ends.shape != xs.shape[1:2] or ends.min() < 1 or ends.max() > len(xs):
                raise ValueError(f"lengths must be {xs.shape[1]} numbers from 1 to {len(xs)}")
            within = torch.arange(len(xs), device=xs.device)[:, None] < ends
            filled = torch.where(within[..., None], xs, xs[0].detach())  # a step is sure to take it
            inputs = {"x": filled, LENGTHS: within.to(xs.dtype)}
        weights = weights_of(self.cell)
        if variant := self._variant(inputs, weights):
            ys, last = variant.run(inputs, state, [weight.contiguous() for weight in weights])
        else:
            values, (last,) = run_stages([_stage(self.cell, inputs)], inputs, [state])
            ys = values["y"]
        return ys, pytree.tree_map_only(Tensor, Tensor.clone, last)  # views refuse in-place edits

    def _variant(self, inputs: dict[str, Tensor], weights: list[Tensor]) -> "_Variant | None":
        xs = inputs["x"]
        if self.engine == "torch" or xs.dtype != torch.float32 or not xs.is_cpu:
            return None
        if self.engine == "auto" and not is_faster_than_torch(
            sum(map(Tensor.numel, weights)), xs.shape[1]
        ):
            return None
        lanes = host().lanes(xs.shape[1])
        key = (python_state(self.cell, weights), xs.shape[2], xs.requires_grad, len(inputs), lanes)
        try:
            if (variant := self._variants.get(key)) is None:
                if len(self._variants) >= _MOST_VARIANTS:
                    raise UnsupportedError("its attributes keep changing")
                variant = self._variants[key] = _Variant(self.cell, inputs)
        except UnsupportedError as error:
            if self.engine == "compiled":
                raise
            self.engine = "torch"
            warnings.warn(f"{type(self.cell).__name__} runs on torch: {error}", stacklevel=5)
        return variant


def _stage(cell: nn.Module, inputs: dict[str, Tensor]) -> Stage:
    recurrence = Recurrence(cell)

    def masked(at_step: Tensors, state: Any) -> tuple[Tensors, Any]:
        x, within = at_step

        def choose(new: Any, old: Any = None) -> Any:
            if not isinstance(new, Tensor) or not new.ndim:
                return new
            kept = torch.zeros_like(new) if old is None else old
            return torch.where(within.view(-1, *[1] * (new.ndim - 1)) > 0, new, kept)

        new = recurrence(x, state)
        earlier = () if state is None else (state,)
        return (choose(output_of(new)),), pytree.tree_map(choose, new, *earlier)

    stage = recurrence.stage("x", "y")
    return (
        replace(stage, reads=tuple(inputs), step=masked, whole=None) if LENGTHS in inputs else stage
    )


class _Variant:
    """The cell compiled for one mode and one kind of input."""

    def __init__(self, cell: nn.Module, inputs: dict[str, Tensor]) -> None:
        xs = inputs["x"]
        with torch.inference_mode(False):
            try:
                cell = copy_of(cell)  # tracing must leave the user's cell as it is
            except (RuntimeError, TypeError) as error:
                raise UnsupportedError("it cannot be copied") from error
            for weight in cell.parameters():
                weight.data = weight.data.contiguous()
            examples = {
                "x": torch.rand(5, 7, xs.shape[2], generator=torch.Generator().manual_seed(0)),
                LENGTHS: (torch.arange(5)[:, None] <= torch.arange(7)).float(),
            }
            sensitive = ("x",) if xs.requires_grad else ()
            interface = Interface({name: examples[name] for name in inputs}, ("y",), (), sensitive)
            first = compile_stages([_stage(cell, inputs)], cell, interface, xs.shape[1])
        self.trace, self.kernel = first.trace, first.kernel
        self.idle = [first]
        """Programs whose tape no backward pass is waiting for."""
        leaves, self._layout = pytree.tree_flatten(self.trace.sample_states[0])
        self._shapes = [leaf.shape[1:] for leaf in leaves]

    def run(
        self, inputs: dict[str, Tensor], state: Any, weights: list[Tensor]
    ) -> tuple[Tensor, Any]:
        xs, sizes = inputs["x"], [shape.numel() for shape in self._shapes]
        rows, flag = xs.shape[1], self.trace.state_size - sum(sizes)
        if state is not None:
            as_traced = tuple(state) if self._layout.type is tuple else state
            parts = self._layout.flatten_up_to(as_traced)
            if [part.shape for part in parts] != (due := [(rows, *s) for s in self._shapes]):
                raise ValueError(f"the state's parts must have the shapes {due}")
            flat = [part.reshape(rows, -1) for part in parts]
            state = torch.cat([*flat, xs.new_ones(rows, flag)], 1)[None]
        taped = torch.is_grad_enabled()
        apply: Any = _Function.apply
        ys, last = apply(self, taped, xs, inputs.get(LENGTHS), state, *weights)
        parts = last[0].split([*sizes, flag], 1)
        leaves = [p.view(rows, *shape) for p, shape in zip(parts, self._shapes, strict=False)]
        return ys, pytree.tree_unflatten(leaves, self._layout)


class _Function(torch.autograd.Function):
    """The compiled loop as one operation of autograd."""

    @staticmethod
    def forward(ctx: Any, variant: _Variant, tape: bool, *tensors: Any) -> tuple[Tensor, Tensor]:
        xs, within, first, *weights = tensors
        program = variant.idle.pop() if variant.idle else Program(variant.trace, variant.kernel)
        weakref.finalize(ctx, variant.idle.append, program)
        ctx.program, ctx.resumed = program, first is not None
        program.bind_weights(weights)
        if program.noise_widths:
            program.draw_noise(np.random.default_rng(int(torch.randint(2**62, ()))), *xs.shape[:2])
        with denormals_flushed():
            outputs, last = program.forward({"x": xs, LENGTHS: within}, first, tape=tape)
        ctx.save_for_backward(*weights)
        return outputs["y"], last

    @staticmethod
    def backward(ctx: Any, of_ys: Tensor, of_last: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError('compiled code has no second derivatives: use Scan(cell, "torch")')
        weights = ctx.saved_tensors  # raises if any has been changed since the forward pass
        with denormals_flushed():
            found = ctx.program.backward({"y": of_ys, LAST_STATE: of_last})
        of_first = found[FIRST_STATE] if ctx.resumed else None
        of_weights = [found.get(weight_name(index)) for index in range(len(weights))]
        return None, None, found.get("x"), None, of_first, *of_weights
