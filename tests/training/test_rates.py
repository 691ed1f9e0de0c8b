import numpy as np
import pytest
import torch
from torch.optim import lr_scheduler

from runner.optimizers import Optimizer
from runner.training.rates import RateSchedule


def plain_optimizer():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    optimizer.step()
    return optimizer


def test_cosine_rises_in_a_line_and_then_falls_as_torchs_does():
    schedule = RateSchedule(Optimizer.parse("sgd[schedule=cosine,warmup=4]"), budget=24)
    assert [schedule.share(done) for done in range(4)] == [0.25, 0.5, 0.75, 1]
    torchs = lr_scheduler.CosineAnnealingLR(plain_optimizer(), T_max=20)
    for done in range(4, 24):
        assert schedule.share(done) == pytest.approx(torchs.get_last_lr()[0])
        torchs.optimizer.step()
        torchs.step()


def test_plateau_cuts_the_rate_as_torchs_does_and_ignores_the_warm_up():
    schedule = RateSchedule(Optimizer.parse("sgd[schedule=plateau,warmup=5]"), budget=1000)
    torchs = lr_scheduler.ReduceLROnPlateau(
        plain_optimizer(), factor=0.5, patience=9, threshold=0, min_lr=1 / 64
    )
    validations = [(1, 0.0, -1.0)]
    for done, loss in enumerate(np.random.default_rng(0).random(150), 5):
        validations.append((done, 0.0, loss))
        schedule.follow(validations)
        torchs.step(loss)
        assert schedule.share(done) == torchs.get_last_lr()[0]
    assert schedule.share(200) == 1 / 64
