"""Compiled code holds integers as floats, which is exact only up to 2²⁴.

So arithmetic on integers is compiled only where its results are sure to stay that small, as they
do for counts of true values and for the results of `argmax`.
"""

import math
from collections.abc import Sequence

from torch import Tensor

from runner.compiler.errors import UnsupportedError
from runner.compiler.graph.layout import coverage
from runner.compiler.graph.nodes import Node

_LARGEST_EXACT = 2**24
_ARITHMETIC = ("add", "sub", "mul", "scatter", "product", "pow")
_KEEP_MAGNITUDE = ("view", "copy", "detach", "neg", "abs", "maximum", "max", "index")


def require_exact(magnitude: float) -> None:
    if not magnitude <= _LARGEST_EXACT:
        raise UnsupportedError("it computes with integers that may be too large for float32")


def refuse_inexact(node: Node, weights: Sequence[Tensor]) -> None:
    """Refuse the result of an integer operation if it may have been rounded."""
    if node.base.op in _ARITHMETIC:
        require_exact(_largest(node, weights))


def _largest(node: Node, weights: Sequence[Tensor]) -> float:
    """An upper bound on the absolute values of a node that holds integers."""

    def of_args(first: int = 0) -> list[float]:
        return [_largest(arg, weights) for arg in node.args[first:]]

    match node.op:
        case "const":
            return float(abs(node.detail))
        case "weight":  # a constant, since the module's own weights are not integers
            return float(weights[node.detail].abs().max())
        case "less" | "less_equal" | "equal":
            return 1
        case "add" | "sub":
            return sum(of_args())
        case "mul":
            return math.prod(of_args())
        case "scatter":
            return max(of_args()) * int(coverage(node.detail, node.size).max())
        case "where" | "fmod" | "remainder":
            return max(of_args(first=1))
    return max(of_args()) if node.op in _KEEP_MAGNITUDE else math.inf
