"""The *arena*, which is the memory of one group of lanes: scratch, the tape, then the workspace.

The workspace is where attention works on one register's worth of heads. Unlike the tape, it holds
all time steps of one value side by side.
"""

from collections.abc import Mapping
from typing import Any

from runner.compiler.graph.nodes import AttentionSizes

QUERIES = 8
"""Attention takes this many queries at a time, so its matrices have a multiple of as many rows."""


def matrix_widths(sizes: AttentionSizes) -> dict[str, int]:
    """The matrices in the workspace, with the number of vectors in each row."""
    return {
        **dict.fromkeys(("queries", "keys", "query_gradients", "key_gradients"), sizes.key_width),
        **dict.fromkeys(("values", "outputs", "value_gradients"), sizes.value_width),
        **dict.fromkeys(("sums", "log_sums"), 1),
        **dict.fromkeys(("scores", "score_gradients"), QUERIES),
    }


def workspace_start(sizes: Mapping[Any, int], steps: Any) -> Any:
    """`sizes` are those of a `Plan`. `steps` is a number, or a value in machine code."""
    return (steps + 2) * sizes["tape"] + sizes["scratch"]


def arena_size(sizes: Mapping[Any, int], steps: Any) -> Any:
    return workspace_start(sizes, steps) + (steps + QUERIES) * sizes["workspace"]
