"""What a module holds: its weights, and the Python values that compiled code takes as fixed.

A trace bakes in every Python value that the step reads. So the compiler must know whether the step
changes any, and `Scan` must know whether its user has. Nothing here needs llvmlite.
"""

import copy
import dis
import gc
import logging
import operator
import pickle
import random
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from runner.compiler.errors import UnsupportedError

_Module = TypeVar("_Module", bound=nn.Module)
_PLAIN = frozenset([type(None), bool, int, float, str, bytes])
_PICKLED = (np.ndarray, np.generic, np.random.Generator, np.random.RandomState, random.Random)


def weights_of(module: nn.Module) -> list[Tensor]:
    """The tensors that compiled code reads in place. Any others are copied in as constants."""
    buffers = [b for b in module.buffers() if b.dtype == torch.float32 and b.is_contiguous()]
    return [*module.parameters(), *buffers]


def copy_of(module: _Module, sharing: Sequence[Tensor] = ()) -> _Module:
    """A deep copy, also of a module that has kept a computed tensor, such as its last gate.

    The copies of the weights in `sharing` use the same memory as they do, if that is contiguous.
    """
    attributes = [value for part in module.modules() for value in vars(part).values()]
    held = tree_leaves([value for value in attributes if type(value) is not OrderedDict or value])
    copies = {id(x): x.detach() for x in held if isinstance(x, Tensor) and not x.is_leaf}
    copies |= {id(w): w.detach().contiguous().requires_grad_(w.requires_grad) for w in sharing}
    with torch.no_grad():  # TorchScript clones its weights, which would tie them to the originals
        copied = copy.deepcopy(module, copies)
    for weight, original in zip(copied.parameters(), module.parameters(), strict=True):
        weight.requires_grad_(original.requires_grad)
    return copied


def python_state(module: object, weights: Sequence[Tensor]) -> Hashable:
    """All that a module's code can read, other than the values of `weights`, for comparing.

    That is its attributes at any depth, those of its classes, and the closures and global
    variables of its functions. The insides of installed libraries are left out.
    """
    return _Walk(module, weights).summary


@contextmanager
def python_state_unchanged(module: nn.Module, weights: Sequence[Tensor]) -> Iterator[Hashable]:
    """Refuse a module whose Python state changes inside this block, and put that state back.

    torch then meets the module as if the compiler had never called it. Yields `python_state`.
    """
    before = PythonState(module, weights)
    try:
        yield before.summary
    finally:
        changed = before.restore()
    if changed:
        raise UnsupportedError("it keeps state in Python attributes or variables")


@contextmanager
def weights_not_replaced(weights: Sequence[Tensor]) -> Iterator[None]:
    """Refuse a module that gives a weight or its gradient new memory in this block, and undo that.

    Compiled code reads the weights and writes their gradients at fixed addresses.
    """
    before = [(weight, weight.data, weight.grad if weight.is_leaf else None) for weight in weights]
    try:
        yield
    finally:
        replaced = [
            (weight, values, gradient)
            for weight, values, gradient in before
            if weight.data_ptr() != values.data_ptr()
            or (gradient is not None and weight.grad is not gradient)
        ]
        for weight, values, gradient in replaced:
            weight.data, weight.grad = values, gradient
        if replaced:  # which is also the cause of any other refusal in the block
            raise UnsupportedError("it replaces a weight's `.data` or `.grad`")


class PythonState:
    """The Python state of a module, or of classes and functions, as it is now."""

    def __init__(self, root: object, weights: Sequence[Tensor] = ()) -> None:
        walk = _Walk(root, weights)
        self._root, self._weights, self.summary = root, weights, walk.summary
        self._restorers = [_restorer(value) for value in walk.containers]

    def restore(self) -> bool:
        """Put it back, and say whether it had changed."""
        changed = _Walk(self._root, self._weights).summary != self.summary
        for restore in filter(None, self._restorers if changed else ()):
            restore()
        return changed


class _Walk:
    """Visits every object that can be reached from a module, once each."""

    def __init__(self, module: object, weights: Sequence[Tensor]) -> None:
        self._weights = {id(weight): index for index, weight in enumerate(weights)}
        self._own_packages: set[str] = set()
        """The packages that define the modules met so far. They count even if installed."""
        self.containers: list[Any] = []
        """The objects whose contents were looked at."""
        summary: list[Hashable] = []
        numbers: dict[int, int] = {}
        queue: list[Any] = [module]
        for value in queue:
            if type(value) in _PLAIN:
                summary.append(value)
            elif type(value) is OrderedDict and not value:  # every module has a dozen, for hooks
                summary.append(())
                self.containers.append(value)
            elif id(value) in numbers:
                summary.append(("the same as", numbers[id(value)]))
            else:
                numbers[id(value)] = len(summary)
                label, parts = self._open(value)
                if parts or not isinstance(value, type | ModuleType):
                    self.containers.append(value)
                summary.append((label, len(parts)))
                queue += parts
        self.summary = tuple(summary)

    def _open(self, value: Any) -> tuple[Hashable, Sequence[Any]]:
        """What can be said of an object itself, and the objects that it leads to."""
        if isinstance(value, dict):
            return tuple(value), list(value.values())
        if isinstance(value, list | tuple | set | deque):
            return type(value), list(value)
        if isinstance(value, Tensor):
            content = self._weights[id(value)] if id(value) in self._weights else _bytes(value)
            return (content, value.requires_grad, value.dtype, value.shape), [vars(value)]
        if isinstance(value, torch.jit.ScriptModule):  # it keeps its attributes outside Python
            return value._c.dump_to_str(False, True, False), list(value.buffers())
        if isinstance(value, nn.Module):
            self._own_packages.add(type(value).__module__.partition(".")[0])
            return None, [type(value), vars(value)]
        if isinstance(value, FunctionType):
            parts = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
            is_library = self._is_library(value.__globals__.get("__name__", ""))
            return value.__code__, parts if is_library else [*parts, _variables(value)]
        if isinstance(value, type):
            is_library = self._is_library(value.__module__)
            return value, [] if is_library else [_variables(value), value.__bases__]
        if isinstance(value, ModuleType):
            return value, [] if self._is_library(value.__name__) else [_variables(value)]
        if isinstance(value, _PICKLED):
            return pickle.dumps(value), []
        if isinstance(value, Iterator):  # its position may show only in one of these
            return (repr(value), operator.length_hint(value)), gc.get_referents(value)
        if hasattr(type(value), "cache_info"):  # filling a functools cache changes no result
            return None, [value.__wrapped__]
        if isinstance(value, logging.Logger):  # it leads to every other logger in the process
            return value, []
        if hasattr(value, "__dict__") and not hasattr(value, "__func__"):
            return None, [vars(value), *gc.get_referents(value)]
        # What is left are closure cells, methods, objects with slots and objects written in C.
        # Only its name tells one function in C from another, as `torch.tanh` from `torch.relu`.
        parts, name = gc.get_referents(value), getattr(value, "__qualname__", None)
        return (name, [type(value), *parts]) if parts else (repr(value), [])

    def _is_library(self, module_name: str) -> bool:
        package = module_name.partition(".")[0]
        if package in ("torch", "runner"):
            return True
        return package not in self._own_packages and _is_installed(package)


@cache
def _is_installed(package: str) -> bool:
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in sys.stdlib_module_names or "site-packages" in file or "dist-packages" in file


def _variables(value: FunctionType | type | ModuleType) -> dict[str, Any]:
    """The global variables that a function names, or the attributes of a class or a module."""
    if isinstance(value, FunctionType):
        known = value.__globals__
        return {name: known[name] for name in _global_names(value.__code__) if name in known}
    return {
        name: item
        for name, item in vars(value).items()
        if not name.startswith("__") or (isinstance(item, FunctionType) and name != "__init__")
    }


@cache
def _global_names(code: CodeType) -> tuple[str, ...]:
    """The global variables that some code uses, with those of the functions defined inside it."""
    names = [each.argval for each in dis.get_instructions(code) if each.opname.endswith("_GLOBAL")]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _global_names(constant)
    return tuple(dict.fromkeys(names))


def _bytes(tensor: Tensor) -> bytes:
    flat = tensor.detach().cpu().to_dense().flatten().clone(memory_format=torch.contiguous_format)
    return flat.view(torch.uint8).numpy().tobytes()


def _restorer(value: Any) -> Callable[[], object] | None:
    """A function that gives an object its present contents again, if it is of a kind that can."""
    if isinstance(value, dict | set):
        saved = value.copy()
        return lambda: (value.clear(), value.update(saved))
    if isinstance(value, list | deque):
        items = list(value)
        return lambda: (value.clear(), value.extend(items))
    if isinstance(value, CellType) and (contents := gc.get_referents(value)):
        return lambda: setattr(value, "cell_contents", *contents)
    if isinstance(value, FunctionType):
        used = _variables(value)
        return lambda: value.__globals__.update(used)
    if isinstance(value, type | ModuleType):
        old = _variables(value)
        return lambda: _set_attributes(value, old)
    return None


def _set_attributes(owner: type | ModuleType, attributes: dict[str, Any]) -> None:
    for name, item in attributes.items():
        if vars(owner).get(name) is not item:
            setattr(owner, name, item)
