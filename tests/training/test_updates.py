import math

import numpy as np
import pytest
import torch
from torch import nn

from runner.network import build
from runner.optimizers import Optimizer
from runner.plugins import load_architecture, load_task
from runner.settings import Settings
from runner.training.data import data_of
from runner.training.engines import choose
from runner.training.updates import CompiledAdam, TorchRule, Updater


@pytest.mark.parametrize(("clip", "moved"), [(1, [-0.6, -0.8]), (0, [-3, -4]), (10, [-3, -4])])
def test_the_norm_is_recorded_before_clipping(clip, moved):
    weights, settings = torch.zeros(2), Settings(lr=1, clip=clip, optimizer="sgd")
    assert TorchRule(weights, torch.tensor([3.0, 4.0]), settings).step() == 5
    assert weights.tolist() == pytest.approx(moved)


@pytest.mark.parametrize("rule", [TorchRule, CompiledAdam])
def test_a_large_norm_does_not_overflow_and_a_real_infinity_moves_nothing(rule):
    weights, gradients = torch.zeros(100), torch.full((100,), 1e20)
    assert rule(weights, gradients, Settings()).step() == pytest.approx(1e21)
    assert weights.tolist() == pytest.approx([-3e-3] * 100)
    for fault in (math.inf, math.nan):
        weights, gradients[7] = torch.zeros(100), fault
        assert not math.isfinite(rule(weights, gradients, Settings()).step())
        assert not weights.any()


@pytest.mark.parametrize("clip", [0, 1])
@pytest.mark.parametrize("rule", [TorchRule, CompiledAdam])
@pytest.mark.parametrize(
    ("spec", "kind"),
    [
        ("adam[eps=1e-3,betas=(0.8,0.95)]", torch.optim.Adam),
        ("adamw", torch.optim.AdamW),
        ("adamw[weight_decay=0.3]", torch.optim.AdamW),
    ],
)
def test_adam_at_a_changing_rate_equals_torchs(clip, rule, spec, kind):
    mine, gradients, theirs = torch.zeros(77), torch.zeros(77), nn.Parameter(torch.zeros(77))
    rule = rule(mine, gradients, Settings(lr=0.1, clip=clip, optimizer=spec))
    optimizer = kind([theirs], **Optimizer.parse(spec).arguments)
    for step in range(50):
        theirs.grad = gradients.normal_(std=0.03 * (step % 7)).clone()
        nn.utils.clip_grad_norm_(theirs, clip or math.inf)
        optimizer.param_groups[0]["lr"] = 0.1 * (1 - step / 50)
        rule.step(1 - step / 50)
        optimizer.step()
    torch.testing.assert_close(mine, theirs.data, atol=1e-5, rtol=1e-4)


PLAIN = {
    "sgd": lambda weights: torch.optim.SGD(weights, 0.05),
    "momentum": lambda weights: torch.optim.SGD(weights, 0.05, 0.9),
    "nesterov": lambda weights: torch.optim.SGD(weights, 0.05, 0.9, nesterov=True),
    "adagrad": lambda weights: torch.optim.Adagrad(weights, 0.05),
    "adadelta": lambda weights: torch.optim.Adadelta(weights, 0.05),
    "rmsprop": lambda weights: torch.optim.RMSprop(weights, 0.05),
    "adam": lambda weights: torch.optim.Adam(weights, 0.05),
    "adamw": lambda weights: torch.optim.AdamW(weights, 0.05),
}
PENALTIES = {"l1": 0.01, "l2": 0.02, "activity_l1": 0.03, "activity_l2": 0.04, "max_norm": 0.9}


def plain_training(network, batch, optimizer, updates):
    """A textbook loop over separate weights."""
    rule, matrices = (
        PLAIN[optimizer.name](network.trained),
        [w for w in network.trained if w.ndim > 1],
    )
    for _ in range(updates):
        h = None
        for tokens in torch.tensor(batch.inputs).long():
            h = network.recurrences[0](nn.functional.one_hot(tokens, 17).float(), h)
        loss = nn.functional.cross_entropy(
            network.readout(h), torch.tensor(batch.targets[-1]).long()
        )
        loss += sum(
            optimizer.l1 * w.abs().sum() + optimizer.l2 * w.square().sum() for w in matrices
        )
        loss += (optimizer.activity_l1 * h.abs() + optimizer.activity_l2 * h.square()).sum(1).mean()
        rule.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.trained, 1)
        rule.step()
        for w in matrices if optimizer.max_norm else []:
            w.data *= (optimizer.max_norm / w.data.norm(dim=1, keepdim=True)).clamp(max=1)
    return nn.utils.parameters_to_vector(network.trained).detach()


@pytest.mark.parametrize("engine", ["compiled", "torch"])
@pytest.mark.parametrize(
    "optimizer",
    [*PLAIN, *(f"sgd[{name}={value}]" for name, value in PENALTIES.items())],
)
def test_updates_equal_a_plain_loop(optimizer, engine):
    task, architecture = load_task("recall[delay=3]"), load_architecture("rnn[hidden=6]")
    settings = Settings(lr=0.05, optimizer=optimizer, engine=engine)
    optimizer = Optimizer.parse(optimizer)
    block = next(data_of(task).blocks(settings))
    updater = Updater(choose(build(architecture, task), settings), settings)
    updater.engine.load(block.batch)
    for _ in range(3):
        updater.update(block.slices[0])
    expected = plain_training(build(architecture, task), block.batch.take(slice(32)), optimizer, 3)
    np.testing.assert_allclose(
        updater.engine.weights, expected, atol=2e-4 if optimizer.name == "rmsprop" else 2e-5
    )
