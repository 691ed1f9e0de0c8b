"""A run in mid-course, as arrays and JSON in one .npz file."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from runner.contracts.task import Array
from runner.network import Network, rng
from runner.records import Probe
from runner.training.updates import Updater


@dataclass
class Progress:
    """What a run has recorded so far."""

    losses: list[float] = field(default_factory=list)
    norms: list[float] = field(default_factory=list)
    validations: list[tuple[int, float, float]] = field(default_factory=list)
    """Updates done, main metric, loss."""
    probes: list[Probe] = field(default_factory=list)
    seconds: float = 0.0
    solved: tuple[int, float] | None = None
    """Updates and seconds until validation first met the threshold."""
    best: dict[str, Array] = field(default_factory=dict)
    """The weights that did best on validation, for real data."""


def get_weights(network: Network) -> dict[str, Array]:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def set_weights(network: Network, weights: Mapping[str, Array]) -> None:
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def pack(progress: Progress, updater: Updater) -> bytes:
    engine = updater.engine
    kept = pytree.tree_leaves(engine.kept)
    groups: dict[str, Mapping[Any, Array]] = {
        "weights": get_weights(engine.network),
        "best": progress.best,
        "rule": updater.rule.snapshot(),
        "kept": {i: torch.as_tensor(v).cpu().numpy() for i, v in enumerate(kept) if v is not None},
    }
    plain = {**asdict(progress), "best": {}, "noise": engine.noise.bit_generator.state}
    plain["chance"] = rng.get_states()
    arrays: dict[str, Any] = {
        f"{group}/{name}": value for group, named in groups.items() for name, value in named.items()
    }
    arrays["plain"] = np.frombuffer(json.dumps(plain, default=np.ndarray.tolist).encode(), np.uint8)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


class Checkpoint:
    def __init__(self, packed: bytes) -> None:
        self._arrays = dict(np.load(io.BytesIO(packed), allow_pickle=False))
        plain = json.loads(self._arrays["plain"].tobytes())
        self._noise, self._chance = plain.pop("noise"), plain.pop("chance")
        probes = [
            Probe(**{**p, "gradient_flow": np.array(p["gradient_flow"])}) for p in plain["probes"]
        ]
        self.progress = Progress(**{**plain, "probes": probes, "best": self._group("best")})

    def _group(self, group: str) -> dict[str, Array]:
        named = ((key.partition("/"), value) for key, value in self._arrays.items())
        return {name: value for (prefix, _, name), value in named if prefix == group}

    def restore(self, updater: Updater) -> None:
        """Put everything back. The engine must hold a kept state of the right form, if any."""
        engine = updater.engine
        set_weights(engine.network, self._group("weights"))
        updater.rule.restore(self._group("rule"))
        engine.noise.bit_generator.state = self._noise
        rng.set_states(self._chance)
        leaves, layout = pytree.tree_flatten(engine.kept)
        for index, value in self._group("kept").items():
            like = leaves[int(index)]
            as_tensor = isinstance(like, Tensor)
            leaves[int(index)] = torch.tensor(value).to(like) if as_tensor else value.tolist()
        engine.kept = pytree.tree_unflatten(leaves, layout)
