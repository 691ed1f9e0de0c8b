"""A network's weights as arrays, with whatever else its modules hold that decides their outputs."""

import pickle
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from runner.contracts.errors import InputError
from runner.contracts.task import Array

ATTRIBUTES = "$attributes"
"""The entry for the tensors, arrays and numbers that torch's `state_dict` leaves out."""

_OF_EVERY_MODULE = frozenset(vars(nn.Module()))


def get_weights(network: nn.Module) -> dict[str, Any]:
    """Copies of the `state_dict`'s tensors by name, and of the plug-ins' own attributes."""
    weights: dict[str, Any] = {name: _array(value) for name, value in _tensors(network).items()}
    attributes = {
        path: _array(value) if isinstance(value, Tensor | np.ndarray) else value
        for path, _, _, value in _attributes(network)
        if isinstance(value, Tensor | int | float) or _is_numeric_array(value)
    }
    return weights | {ATTRIBUTES: attributes}


def set_weights(network: nn.Module, weights: Mapping[str, Any]) -> None:
    """Put `weights` into the network, by name or, if they have been renamed, in their order."""
    tensors = _tensors(network)
    arrays = {name: value for name, value in weights.items() if not name.startswith("$")}
    values = (
        [arrays[name] for name in tensors]
        if arrays.keys() == tensors.keys()
        else [*arrays.values()]
    )
    if [value.shape for value in values] != [tensor.shape for tensor in tensors.values()]:
        raise InputError("its weights have other shapes than the stored ones")
    for tensor, value in zip(tensors.values(), values, strict=True):
        tensor.copy_(_like(tensor, value))
    stored = weights.get(ATTRIBUTES, {})
    for path, module, name, now in _attributes(network):
        if path in stored and np.shape(stored[path]) == getattr(now, "shape", ()):
            value = _like(now, stored[path]) if isinstance(now, Tensor) else stored[path]
            setattr(module, name, value)


def own_state(network: nn.Module) -> object:
    """A value that changes when a plug-in changes an attribute or uses its own generator."""
    values = [value for _, _, _, value in _attributes(network) if not callable(value)]
    try:
        return [pickle.dumps(value) for value in values]  # only compared, and never stored
    except Exception:  # what cannot be compared counts as changed
        return object()


def _tensors(network: nn.Module) -> dict[str, Tensor]:
    return {name: v for name, v in network.state_dict().items() if isinstance(v, Tensor)}


def _attributes(network: nn.Module) -> Iterator[tuple[str, nn.Module, str, Any]]:
    """The path, the module, the name and the value of what plug-ins keep outside `state_dict`."""
    for path, module in network.named_modules():
        if type(module).__module__.partition(".")[0] in ("torch", "runner"):
            continue
        own = {name: v for name, v in vars(module).items() if name not in _OF_EVERY_MODULE}
        own |= {name: module._buffers[name] for name in sorted(module._non_persistent_buffers_set)}
        for name, value in own.items():
            yield f"{path}.{name}", module, name, value


def _is_numeric_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufc"


def _array(value: Tensor | Array) -> Array:
    if isinstance(value, Tensor):
        dense = value.detach().to_dense()
        value = (dense.float() if dense.dtype == torch.bfloat16 else dense).numpy(force=True)
    return value.copy()


def _like(tensor: Tensor, value: Array) -> Tensor:
    dense = torch.tensor(value).to(tensor.device, tensor.dtype)
    return dense if tensor.layout == torch.strided else dense.to_sparse(layout=tensor.layout)
