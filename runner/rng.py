"""The global random generators that a cell may draw from: torch's, numpy's and Python's."""

# ruff: noqa: NPY002
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

SPARE_SEED = 2**31 - 1
"""The seed of modules that are built only to be examined. No run has it."""


def get_states(device: str = "cpu") -> list[Any]:
    """The generators' states, followed by that of the device's own generator if it is a GPU.

    `set_states` accepts them even after a round trip through JSON.
    """
    states = [torch.get_rng_state().numpy(), np.random.get_state(), random.getstate()]
    if torch.device(device).type != "cpu":
        states.append(torch.get_device_module(device).get_rng_state(device).numpy())
    return states


def set_states(states: list[Any], device: str = "cpu") -> None:
    torchs, numpys, (version, pythons, spare), *gpus = states
    torch.set_rng_state(_as_bytes(torchs))
    for state in gpus:
        torch.get_device_module(device).set_rng_state(_as_bytes(state), device)
    np.random.set_state(tuple(numpys))
    random.setstate((version, tuple(pythons), spare))


def _as_bytes(state: Any) -> torch.Tensor:
    """A generator's state as a tensor on the CPU, whatever torch's default device is."""
    return torch.from_numpy(np.array(state, np.uint8))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed all three generators for the `with` block, and restore their states when it ends."""
    before = get_states()
    try:
        torch.default_generator.manual_seed(seed)
        np.random.seed(seed)
        random.seed(seed)
        yield
    finally:
        set_states(before)
