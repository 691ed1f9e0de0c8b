"""A module that gives its weights new memory as it runs still trains as in plain PyTorch."""

from copy import deepcopy
from itertools import islice

import pytest
import torch
from networks import architecture_of
from torch import nn
from torch.testing import assert_close

from runner import Layer, Scan
from runner.architecture import Options
from runner.network import build
from runner.plugins import load_task
from runner.settings import Settings
from runner.training import train
from runner.training.data import data_of
from runner.training.engines import choose
from runner.training.updates import Updater

RECALL = load_task("recall[delay=3]")


def clamp(module):
    for weight in module.parameters():
        weight.data = weight.data.clamp(-0.3, 0.3)


def clamp_in_training(module):
    if module.training:
        clamp(module)


def move(module):
    """What `flatten_parameters` does on a GPU."""
    with torch.no_grad():
        for weight in module.parameters():
            weight.set_(weight.clone())


def cell_with(change):
    class Changing(nn.GRUCell):
        def forward(self, x, h):
            change(self)
            return super().forward(x, h)

    return Changing


def layer_with(change):
    class Changing(Layer):
        def __init__(self, input_size, hidden_size):
            super().__init__(hidden_size)
            self.linear = nn.Linear(input_size, hidden_size)

        def forward(self, xs):
            change(self)
            return self.linear(xs).cumsum(0).tanh()

    return Changing


@pytest.mark.parametrize(
    ("make", "block"),
    [
        (cell_with(clamp), False),
        (cell_with(clamp_in_training), False),
        (cell_with(nn.Module.zero_grad), False),
        (layer_with(clamp), False),
        (layer_with(clamp_in_training), True),
        (layer_with(move), True),
        (layer_with(nn.Module.zero_grad), True),
    ],
)
@pytest.mark.parametrize("engine", ["auto", "torch"])
def test_the_updates_equal_those_of_a_plain_loop(make, block, engine):
    settings = Settings(engine=engine, optimizer="sgd", lr=0.5, clip=0)
    network = build(architecture_of(make, options=Options(hidden=8, block=block)), RECALL)
    plain = deepcopy(network).train()
    optimizer = torch.optim.SGD(plain.parameters(), settings.lr)
    updater = Updater(choose(network, settings), settings)
    data = next(data_of(RECALL).blocks(settings))
    updater.engine.load(data.batch)
    for each in islice(data.slices, 4):
        updater.update(each)
        optimizer.zero_grad()
        batch = data.batch.take(slice(each.row, each.row + each.rows))
        (plain.run(batch)["loss"].sum() / each.scored).backward()
        optimizer.step()
        assert_close(network.state_dict(), plain.state_dict())


def test_a_cell_that_assigns_to_data_learns_and_the_result_says_why_it_ran_on_torch():
    architecture = architecture_of(cell_with(clamp), options=Options(hidden=16))
    outcome = train(RECALL, architecture, Settings(steps=300, lr=0.01)).outcome
    assert outcome.solved
    assert "`.data`" in outcome.engine_reason


def test_scan_runs_such_a_cell_on_torch():
    cell = cell_with(clamp)(3, 4)
    with pytest.warns(UserWarning, match="`.data`"):
        Scan(cell)(torch.ones(2, 2, 3))
    assert cell.weight_hh.abs().max().item() == pytest.approx(0.3)
