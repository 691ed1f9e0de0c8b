"""Compiled code gives torch's answer or is refused, on random cells and at extreme inputs.

To fuzz at length, from the first seed and for a number of seconds:

    PYTHONPATH=.:tests python tests/compiler/test_differential.py 1000 400
"""

import copy
import itertools
import math
import random
import sys
import time
from collections import Counter

import pytest
import torch
from agreement import ACROSS, REGISTERS, planned_for, results
from published_cells import plain_loop
from random_cells import OPERATIONS, Recipe
from torch import nn

from runner import Scan
from runner.compiler.denormals import denormals_flushed
from runner.compiler.errors import UnsupportedError
from runner.compiler.graph.composites import COMPOSITES, DECOMPOSED
from runner.compiler.graph.lowering import RULES
from runner.compiler.graph.trace import Interface, Trace
from runner.network.recurrence import Recurrence

SIZES = [1e-10, 0.1, 0.5, 1, 2, 3, 6, 20, 100, 1e4, 1e9]
EXTREMES = torch.tensor([0, *SIZES, *(-size for size in SIZES)])
ROUNDING = 3e-7


class Single(nn.Module):
    """One operation, on the two halves of the input."""

    def __init__(self, name):
        super().__init__()
        self.name = name
        self.w, self.v = nn.Parameter(torch.randn(6, 6) / 3), nn.Parameter(torch.randn(6))

    def forward(self, x, _=None):
        return OPERATIONS[self.name](x[:, :6], x[:, 6:], self)


def on_torch(cell, xs, dtype=torch.float32, error=0.0):
    """torch's results, with the weights and inputs first moved by about this relative error."""
    cell = copy.deepcopy(cell).to(dtype)
    cell.error = error
    for weight in cell.parameters():
        weight.data *= 1 + error * torch.randn_like(weight)
    xs = xs.to(dtype) * (1 + error * torch.randn_like(xs))
    torch.set_default_dtype(dtype)
    try:
        with denormals_flushed():
            return results(lambda *args: plain_loop(cell, *args), cell, xs, None)
    finally:
        torch.set_default_dtype(torch.float32)


def close(found, expected, tolerance):
    """Which elements agree, measured against the largest value of the same example or weight."""
    found, expected = found.double(), expected.double()
    sizes = expected.nan_to_num(0, 0, 0).abs()
    scale = sizes.amax(-1, keepdim=True) if sizes.ndim == 3 else sizes.max()
    return (found - expected).abs() <= tolerance * scale.clamp(min=1)


def differences(cell, xs, on_kinks=False):
    """How many values were compared, and how many of them differ from torch's.

    A value is compared if torch itself is sure of it: if float32 and float64 agree on it, and
    rounding errors in the weights, inputs and operands do not change it. Where torch always
    overflows or gives NaN, so must compiled code.

    With `on_kinks` the inputs are not moved. Nothing then tells of rounding in the weights'
    gradients, which are sums over all examples, so those are left out.
    """
    found = results(Scan(cell, "compiled"), cell, xs, None)
    others = [on_torch(cell, xs, torch.float32, ROUNDING) for _ in range(0 if on_kinks else 6)]
    others.append(on_torch(cell, xs, torch.float64))
    compared = wrong = 0
    for mine, theirs, *again in zip(found, on_torch(cell, xs), *others, strict=True):
        if on_kinks and mine.ndim < 3:
            continue
        sure = torch.stack([close(each, theirs, 1e-4) for each in again]).all(0)
        broken = ~torch.stack([each.isfinite() for each in (theirs, *again)]).any(0)
        compared += int((sure | broken).sum())
        wrong += int((sure & ~close(mine, theirs, 2e-3)).sum() + (broken & mine.isfinite()).sum())
    return compared, wrong


@pytest.fixture(params=ACROSS)
def each_arrangement(request):
    with planned_for(None, request.param, 5):
        yield


@pytest.mark.usefixtures("each_arrangement")
@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_at_extreme_inputs(name):
    cell, pairs = Single(name), torch.cartesian_prod(EXTREMES, EXTREMES).repeat_interleave(6, 1)
    # Rows of one value lie exactly on the kinks. In mixed rows large terms cancel, and what is
    # left of terms near 1e9 is only rounding.
    mixed = EXTREMES[torch.randint(len(EXTREMES), pairs.shape)].clamp(-1e4, 1e4)
    for xs, on_kinks in [(pairs, True), (mixed, False)]:
        compared, wrong = differences(cell, xs[None], on_kinks)
        assert compared > xs.numel() / 2
        assert wrong == 0

    special = torch.tensor([math.nan, math.inf, -math.inf, -1, 0, 0.5, 2])
    xs = special[torch.multinomial(torch.tensor([1.0, 1, 1, 5, 5, 5, 5]), 12 * len(pairs), True)]
    xs = xs.view(1, -1, 12).requires_grad_()
    found, expected = Scan(cell, "compiled")(xs)[0], plain_loop(cell, xs)[0]
    assert torch.equal(found.isfinite(), expected.isfinite())
    assert close(found, expected, 2e-3)[expected.isfinite()].all()


@pytest.mark.parametrize("name", ["minimum", "bare maximum", "bare pow"])
def test_an_infinite_gradient_does_not_reach_an_operand_that_has_no_effect(name):
    x = torch.tensor([[[2.0, 2, 2, -2, -2, -2, 0, 0, 0, 0, 0, 0]]], requires_grad=True)
    cell, gradients = Single(name), []
    for engine in ("compiled", "torch"):
        y = Scan(cell, engine)(x)[0]
        gradients += torch.autograd.grad(y, x, torch.full_like(y, math.inf))
    torch.testing.assert_close(*gradients, equal_nan=True)


def test_the_flat_part_of_hardswish_stops_a_gradient_that_is_not_finite():
    x = torch.full((1, 1, 12), -4.0, requires_grad=True)
    for engine in ("compiled", "torch"):
        y = Scan(Single("hardswish"), engine)(x)[0]
        assert not torch.autograd.grad(y, x, torch.full_like(y, math.nan))[0].any()


def test_the_operations_above_cover_all_that_the_compiler_has():
    met = set()
    for name in OPERATIONS:
        cell, interface = Single(name), Interface({"x": torch.rand(1, 1, 12)}, ("y",))
        trace = Trace([Recurrence(cell).stage("x", "y")], list(cell.parameters()), interface)
        called = (getattr(each, "overloadpacket", each) for each in trace.operations)
        met |= {each.__name__.removesuffix("_") for each in called}
    assert {*RULES, *COMPOSITES, *DECOMPOSED} - met == set()


def random_case(seed):
    """Compare one random cell with torch. Returns what it was, and the counts of `differences`."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    names = rng.choices(list(OPERATIONS), k=rng.randint(1, 6))
    cell = Recipe([(name, rng.randrange(7), rng.randrange(7)) for name in names])
    xs = torch.randn(rng.randint(1, 4), rng.randint(1, 35), 6) * rng.choice([1, 1, 1e-3, 30, 1e3])
    extremes = EXTREMES[torch.randint(len(EXTREMES), xs.shape)]
    xs = torch.where(torch.rand(xs.shape) < rng.choice([0, 0.1, 0.9]), extremes, xs)
    with planned_for(rng.choice(list(REGISTERS)), rng.choice(ACROSS), xs.shape[1]):
        return cell.lines, *differences(cell, xs)


def fuzz(seeds):
    counts = Counter()
    for seed in seeds:
        try:
            lines, compared, wrong = random_case(seed)
        except UnsupportedError as error:
            counts[f"refused: {error}"] += 1
            continue
        counts.update({"cells that differ" if wrong else "cells that agree": 1, "values": compared})
        if wrong:
            print(f"seed {seed}: {wrong} of {compared} values differ in {lines}")
    return counts


def test_random_cells_give_torchs_answer_or_are_refused():
    counts = fuzz(range(30))
    assert counts["cells that differ"] == 0
    assert counts["cells that agree"] >= 20


if __name__ == "__main__":
    torch.set_num_threads(1)
    first, seconds = map(int, sys.argv[1:])
    in_time = itertools.takewhile(lambda _: time.process_time() < seconds, itertools.count(first))
    for what, count in fuzz(in_time).most_common():
        print(count, what)
