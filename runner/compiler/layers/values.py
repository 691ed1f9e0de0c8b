"""What stands for a layer's tensors within one time step."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from runner.compiler.errors import UnsupportedError
from runner.compiler.graph.timeline import Timeline


@dataclass(frozen=True)
class Timed:
    """A tensor with one time axis. Its element t along that axis is `step` at time t - `delay`.

    So padding on the left raises the delay, slicing lowers it, and neither needs any work. The
    elements that would come from after the last time step are never used: to reach them, a slice
    would have to make the delay negative.
    """

    step: Tensor
    """One time step, with a time axis of size 1."""
    axis: int
    extra: int = 0
    """How much longer the tensor is than the layer's input."""
    delay: int = 0

    def earlier(self, timeline: Timeline, steps: int = 0) -> Tensor:
        """The element that is `steps` before the present one."""
        if (total := self.delay + steps) < 0:
            raise UnsupportedError("it reads later time steps")
        return timeline.delay(self.step, total) if total else self.step

    @property
    def reaches_the_end(self) -> bool:
        """Whether it includes the last time step, so that padding on its right is never used."""
        return self.extra >= self.delay


@dataclass(frozen=True)
class Mask:
    """A constant with two time axes."""

    require: Callable[[Callable[[Tensor], bool]], None]
    """Takes a test that the constant must pass at every length."""
