"""Treating the tiniest floats as zero, on both engines."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_SMALLEST_DOUBLE = 5e-324


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Vanishing gradients pass through denormal numbers, which can be a hundred times slower."""
    flushing = _SMALLEST_DOUBLE * 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushing)
