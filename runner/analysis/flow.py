"""What gradient flow says: how fast it fades, and where it ends."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from runner.contracts.task import Array
from runner.records import Curves

GONE = 1e-3
"""The share of its size at lag 0 below which a gradient counts as gone."""


def relative(flow: Array) -> Array | None:
    """The flow as a share of lag 0's. None if that is zero or not finite."""
    if not len(flow) or not 0 < flow[0] < math.inf:
        return None
    with np.errstate(over="ignore"):
        return np.asarray(flow / flow[0], np.float64)


def of_run(curves: Curves, probe: int = -1) -> Array | None:
    """A run's relative flow before (0) or after (-1) training, if it has one."""
    flow = relative(curves.probes[probe].gradient_flow) if curves.probes else None
    return None if flow is None or np.isnan(flow).any() else flow


def by_seed(seeds: Iterable[Curves], probe: int = -1) -> list[Array]:
    return [flow for curves in seeds if (flow := of_run(curves, probe)) is not None]


def factor_per_step(flow: Array) -> float | None:
    """The geometric mean of the factor by which a relative flow changes from lag to lag."""
    return float(flow[-1] ** (1 / (len(flow) - 1))) if len(flow) > 1 else None


def median(flows: list[Array]) -> Array | None:
    if not flows:
        return None
    lags = min(map(len, flows))
    return np.asarray(np.median([flow[:lags] for flow in flows], axis=0))


def half_life(flow: Array) -> float | None:
    """Steps in which the flow halves, by a straight fit to its logarithm; inf if it does not fall.

    A flow that ends at lag 1 has half-life 0.
    """
    lags = np.flatnonzero((flow > 0) & np.isfinite(flow))
    if len(lags) < 2:
        return 0.0 if cut_at(flow) else None
    slope = float(np.polyfit(lags, np.log2(flow[lags]), 1)[0])
    return -1 / slope if slope < -1e-9 else math.inf


def cut_at(flow: Array) -> int | None:
    """The lag from which the flow is exactly zero, unless it merely faded out of float64."""
    lag = _start_of_final_stretch(flow == 0)
    return lag if lag and flow[lag - 1] > 1e-200 else None


def gone_at(flow: Array) -> int | None:
    """The lag from which a relative flow stays below `GONE`."""
    return _start_of_final_stretch(flow < GONE)


def by_layer(norms: Mapping[str, float]) -> dict[str, float]:
    """Each layer's gradient norm, from those of weights named "layer: weight"."""
    layers: dict[str, float] = {}
    for name, norm in norms.items():
        layer = name.partition(":")[0]
        layers[layer] = math.hypot(layers.get(layer, 0.0), norm)
    return layers


def _start_of_final_stretch(holds: Array) -> int | None:
    """The index from which `holds` is true to the end; None if it is false at the end."""
    start = int(np.flatnonzero(~holds).max(initial=-1)) + 1
    return start if start < len(holds) else None
