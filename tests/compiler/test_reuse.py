"""A run takes an earlier trace only if its own would be the same."""

from unittest import mock

import numpy as np
import pytest
import torch

from runner import Scan
from runner.compiler import compile as compiler
from runner.compiler import reuse
from runner.plugins import load_architecture, load_task
from runner.settings import Settings
from runner.training import train

CELL = """
import torch
from runner import Affine, Cell

class Mine(Cell):
    def __init__(self, input_size: int, hidden_size: int, other: bool = False):
        super().__init__(hidden_size)
        self.a, self.w = Affine(input_size, hidden_size), torch.nn.Parameter(torch.ones(1))
        self.f, self.w.scale = torch.tanh, 1.0
        if other:
            {change}

    def forward(self, x, h):
        return self.f(self.a(x, h) * self.w * self.w.scale)
"""


@pytest.fixture(autouse=True)
def _no_traces():
    reuse._traces.clear()


def losses(architecture, **settings):
    task = load_task("recall[delay=2]")
    result = train(task, load_architecture(architecture), Settings(lr=0.01, steps=8, **settings))
    return result.curves.losses


@pytest.mark.parametrize("architecture", ["lstm[dropout=0.2]", "jordan", "birnn[layers=2]"])
def test_a_second_seed_is_not_traced_and_trains_as_if_it_were(architecture):
    alone = losses(architecture, seed=1)
    reuse._traces.clear()
    losses(architecture, seed=0)
    with mock.patch.object(compiler, "Trace", side_effect=AssertionError):
        np.testing.assert_array_equal(losses(architecture, seed=1, engine="compiled"), alone)


@pytest.mark.parametrize(
    "change",
    [
        "self.f = torch.sigmoid",
        "self.w.scale = 0.1",
        "self.a.requires_grad_(False)",
        "self.w.register_hook(torch.neg)",
    ],
)
def test_a_cell_that_differs_is_traced_for_itself(tmp_path, change):
    file = tmp_path / "mine.py"
    file.write_text(CELL.format(change=change))
    first, found = losses(str(file)), losses(f"{file}[other=true]")
    np.testing.assert_allclose(found, losses(f"{file}[other=true]", engine="torch"), rtol=1e-4)
    assert not np.allclose(found, first, rtol=1e-3)


class Activated(torch.nn.RNNCell):
    def forward(self, x, h=None):
        return self.f(super().forward(x, h))


def test_scan_notices_another_function_of_torch():
    cell, xs = Activated(3, 4), torch.randn(5, 16, 3)
    scan = Scan(cell, "compiled")
    for cell.f in (torch.tanh, torch.sigmoid):
        torch.testing.assert_close(scan(xs)[0], Scan(cell, "torch")(xs)[0])
