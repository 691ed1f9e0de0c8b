"""Gradients that a cell defines for itself with an `autograd.Function`, as spiking cells do.

The function's `backward` is traced right after its `forward`, on a `gradient` node that stands
for the gradient to come. The result becomes a `custom` node, which remembers that trace. When the
graph is differentiated, the trace is repeated with the real gradient in that node's place.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from runner.compiler.errors import UnsupportedError
from runner.compiler.graph.nodes import Node, reachable

_PATCHING = threading.RLock()


@contextmanager
def intercepting_functions(handle: Callable[..., Any]) -> Iterator[None]:
    """In this block and this thread, `Function.apply(*args)` becomes `handle(apply, *args)`.

    torch has no hook for this. `apply` hands on to the base class, so that is where it is
    replaced: it then also works where a user has kept it, as in `spike = Spike.apply`.
    """
    base: Any = torch.autograd.function._SingleLevelFunction
    thread = threading.get_ident()

    def apply(cls: Any, *args: Any, **kwargs: Any) -> Any:
        original = super(base, cls).apply
        if threading.get_ident() != thread or not torch.is_grad_enabled():
            return original(*args, **kwargs)
        return handle(original, *args, **kwargs)

    with _PATCHING:
        base.apply = classmethod(apply)
        try:
            yield
        finally:
            del base.apply


def _path(gradient: Node, result: Node) -> list[Node]:
    """The nodes on the way from `gradient` to `result`, in order, without the former."""
    path = {gradient: None}
    for node in sorted(reachable([result], lambda node: node.args), key=lambda node: node.number):
        if any(arg in path for arg in node.args):
            path[node] = None
    return list(path)[1:]


def require_linear(gradient: Node, result: Node) -> None:
    """Refuse a `backward` that is not linear in the gradient, as one that clips it is not.

    Compiled code divides gradients by the number of scored steps last, where torch does so
    first, and adds up a weight's gradient at another point. Only a linear function gives the same
    result either way.
    """
    path = _path(gradient, result)
    scaling = {gradient, *path}

    def scales(*nodes: Node) -> bool:
        return all(node in scaling or node.is_const(0) for node in nodes)

    def is_linear(node: Node) -> bool:
        match node.op:
            case "view" | "scatter" | "copy" | "detach" | "neg" | "add" | "sub":
                return scales(*node.args)
            case "replace":
                return scales(node.args[1])
            case "mul":
                return not scaling.issuperset(node.args)
            case "div":
                return node.args[1] not in scaling
            case "where":
                return node.args[0] not in scaling and scales(*node.args[1:])
            case "product":
                return node.args[1] not in scaling and scales(node.args[0], node.args[2])
        return False

    if not (scales(result) and all(map(is_linear, path))):
        raise UnsupportedError("it has a gradient of its own that is not linear in the one it gets")


def custom_gradient(node: Node, g: Node, index: int) -> Node | None:
    """The gradient of a `custom` node's argument, given the gradient `g` of the node."""
    if index == 0:  # the value that `forward` computed
        return None
    graph = node.graph
    gradient, result = (graph.nodes[node.detail[place]] for place in (0, index))
    repeated = {gradient: g}
    for step in _path(gradient, result):
        repeated[step] = graph.repeat(step, [repeated.get(arg, arg) for arg in step.args])
    return repeated.get(result)


def autograd_nodes(results: Sequence[Any]) -> set[Any]:
    """The nodes of autograd's own graph that these results were computed by."""
    last = [getattr(result, "grad_fn", None) for result in results]
    return reachable(last, lambda node: [each for each, _ in node.next_functions] if node else [])


def refuse_custom_gradients(results: Sequence[Any]) -> None:
    """Refuse an `autograd.Function` that was not intercepted, as its gradient is not known."""
    for function in autograd_nodes(results):
        if isinstance(function, torch.autograd.function.BackwardCFunction):
            raise UnsupportedError(f"it has a gradient of its own, {type(function).__name__}")
