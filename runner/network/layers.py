"""A level of the stack, with or without a block. Each describes itself as stages."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from runner.contracts.stages import Stage, Tensors, pointwise
from runner.network.recurrence import Recurrence


class Mixer(nn.Module):
    """What moves information along time: a cell or a whole-sequence layer for each direction."""

    def __init__(self, cores: Sequence[nn.Module], backwards: Sequence[bool], *, summarise: bool):
        super().__init__()
        self.cores = nn.ModuleList(cores)
        self.backwards = tuple(backwards)
        self.summarise = summarise

    def stages(self, source: str, target: str) -> list[Stage]:
        stages, parts = [], []
        for core, reverse in zip(self.cores, self.backwards, strict=True):
            name = target if self.backwards == (False,) else f"{target}/{reverse=}"
            if isinstance(core, Recurrence):
                stages.append(core.stage(source, name, reverse=reverse))
            else:
                stages.append(Stage((source,), (name,), None, _on_whole(core), reverse=reverse))
            if reverse and self.summarise:
                # The backward cell has read the whole sequence at step 0, not at the last step.
                stages.append(Stage((name,), (name := f"{name}/final",), _hold_first))
            parts.append(name)
        if parts != [target]:
            stages.append(pointwise(lambda *ys: torch.cat(ys, -1), parts, target))
        return stages


def _on_whole(layer: nn.Module) -> Callable[[Tensors, Any], tuple[Tensors, None]]:
    return lambda inputs, _: ((layer(*inputs),), None)


def _hold_first(inputs: Tensors, held: Tensors | None) -> tuple[Tensors, Tensors]:
    return (held or inputs, held or inputs)


class Convolution(nn.Module):
    """A short causal filter for each channel. Its state is the last inputs, oldest first."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.taps = nn.ParameterList(torch.randn(channels) / width for _ in range(width))
        with torch.no_grad():
            self.taps[-1] += 1

    def stage(self, source: str, target: str) -> Stage:
        return Stage((source,), (target,), self._step, self._whole)

    def _filter(self, window: Tensors) -> Tensors:
        first, *rest = (tap * x for tap, x in zip(self.taps, window, strict=True))
        return (sum(rest, first),)

    def _past(self, x: Tensor, past: Tensors | None) -> Tensors:
        return past or (torch.zeros_like(x),) * (len(self.taps) - 1)

    def _step(self, inputs: Tensors, past: Tensors | None) -> tuple[Tensors, Tensors]:
        window = (*self._past(inputs[0], past), *inputs)
        return self._filter(window), window[1:]

    def _whole(self, inputs: Tensors, past: Tensors | None) -> tuple[Tensors, Tensors]:
        (xs,) = inputs
        padded = torch.cat([*(x[None] for x in self._past(xs[0], past)), xs])
        shifted = tuple(padded[lag : lag + len(xs)] for lag in range(len(self.taps)))
        return self._filter(shifted), padded[len(xs) :].unbind()


class Block(nn.Module):
    """x + project(mixer(convolution(norm(x)))), then x + feedforward(norm(x))."""

    def __init__(
        self, mixer: Mixer, input_size: int, width: int, mixed_size: int, convolution: int
    ) -> None:
        super().__init__()
        self.widen = nn.Linear(input_size, width) if input_size != width else nn.Identity()
        self.norm = nn.LayerNorm(width)
        self.convolution = Convolution(width, convolution) if convolution else None
        self.mixer = mixer
        self.project = nn.Linear(mixed_size, width)
        self.feedforward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )

    def stages(self, source: str, target: str) -> list[Stage]:
        stream, drive, mixed = (f"{target}/{part}" for part in ("stream", "drive", "mixed"))
        stages = [pointwise(self.widen, [source], stream), pointwise(self.norm, [stream], drive)]
        if self.convolution:
            stages.append(self.convolution.stage(drive, drive := f"{target}/filtered"))
        stages += self.mixer.stages(drive, mixed)
        return [*stages, pointwise(self._finish, [stream, mixed], target)]

    def _finish(self, stream: Tensor, mixed: Tensor) -> Tensor:
        stream = stream + self.project(mixed)
        result: Tensor = stream + self.feedforward(stream)
        return result
