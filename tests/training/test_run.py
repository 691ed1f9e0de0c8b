import random
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
import torch
from networks import architecture_of
from torch import nn

from runner.architecture import Options
from runner.network import Network
from runner.plugins import load_architecture, load_task
from runner.settings import Settings
from runner.training import rebuild, run, schedule, train
from runner.training.data import data_of

ENGINES = ["compiled", "torch"]
RECALL = load_task("recall[delay=3]")


def joined(checkpoints):
    return reduce(lambda earlier, later: later.after(earlier), checkpoints)


def same(first, second):
    untimed = (replace(r.outcome, train_seconds=0, solved_seconds=0) for r in (first, second))
    assert next(untimed) == next(untimed)
    for name in ("losses", "grad_norms", "validation_scores"):
        np.testing.assert_array_equal(getattr(first.curves, name), getattr(second.curves, name))
    for mine, theirs in zip(first.curves.probes, second.curves.probes, strict=True):
        np.testing.assert_array_equal(mine.gradient_flow, theirs.gradient_flow)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_run_repeats_whatever_came_between_and_leaves_the_caller_alone(engine):
    architecture = load_architecture("rnn[hidden=8,activation=relu,dropout=0.2]")
    settings, before = Settings(steps=20, engine=engine), torch.get_rng_state()
    first = train(RECALL, architecture, settings)
    wild = train(RECALL, architecture, replace(settings, lr=1e12, clip=0, optimizer="sgd"))
    other = train(RECALL, architecture, replace(settings, seed=1))
    same(first, train(RECALL, architecture, settings))
    assert (wild.outcome.status, wild.outcome.solved) == ("diverged", False)
    assert wild.outcome.test.accuracy == RECALL.baseline
    assert other.outcome.train_loss != first.outcome.train_loss
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("task", "changes"),
    [
        ("reversal", {"examples": 100, "optimizer": "nesterov"}),
        ("recall[delay=5]", {"truncate": "sliding[3]"}),
        ("text", {}),
    ],
)
def test_a_checkpoint_gives_the_unbroken_result(monkeypatch, task, changes, engine):
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    task, settings = load_task(task), Settings(steps=25, batch=8, engine=engine, **changes)
    architecture = load_architecture("lstm[hidden=6,dropout=0.1,recurrent_dropout=0.1]")
    saved = []
    whole = train(task, architecture, settings, save=saved.append)
    assert len(saved) == 25
    same(whole, train(task, architecture, settings, resume=joined(saved[:14])))


@pytest.mark.parametrize("name", ["adamw", "momentum"])
@pytest.mark.parametrize("kind", ["cosine", "plateau"])
def test_a_schedule_changes_a_run_and_survives_a_checkpoint(monkeypatch, name, kind):
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    task, architecture = load_task("recall[delay=30]"), load_architecture("elman[hidden=4]")
    settings, saved = Settings(steps=90, lr=0.1, optimizer=f"{name}[warmup=5]"), []
    constant = train(task, architecture, settings)
    settings = replace(settings, optimizer=f"{name}[schedule={kind},warmup=5,patience=20]")
    whole = train(task, architecture, settings, save=saved.append)
    changed = np.flatnonzero(whole.curves.losses != constant.curves.losses)
    assert 5 < changed[0] < 70
    for done in (3, 70, 75):
        same(whole, train(task, architecture, settings, resume=joined(saved[:done])))


def test_noise_from_numpy_and_random_follows_the_seed_and_survives_a_checkpoint(monkeypatch):
    class Zoneout(nn.RNNCell):
        def forward(self, x, h):
            new, kept = super().forward(x, h), random.random() * np.random.random()  # noqa: NPY002
            return new if h is None or not self.training else torch.lerp(new, h, kept)

    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    architecture, settings, saved = architecture_of(Zoneout), Settings(steps=12), []
    whole = train(RECALL, architecture, settings, save=saved.append)
    same(whole, train(RECALL, architecture, settings))
    same(whole, train(RECALL, architecture, settings, resume=joined(saved[:6])))


def test_a_checkpoint_holds_the_gpus_generator(monkeypatch):
    """The tensors stay on the CPU, and a generator of the test's stands in for the GPU's."""
    generator = torch.Generator()
    monkeypatch.setattr(Network, "to", lambda network, *_: network)
    monkeypatch.setattr(torch.cuda, "manual_seed_all", generator.manual_seed)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda _: generator.get_state())
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state, _: generator.set_state(state))
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)

    class Noisy(nn.RNNCell):
        def forward(self, x, h):
            noise = torch.rand(x.shape, generator=generator) if self.training else 0
            return super().forward(x + noise, h)

    architecture, settings, saved = architecture_of(Noisy), Settings(steps=8, device="cuda"), []
    whole = train(RECALL, architecture, settings, save=saved.append)
    same(whole, train(RECALL, architecture, settings, resume=joined(saved[:4])))


def test_a_run_stops_once_solved_at_every_length_unless_told_not_to():
    architecture, settings = load_architecture("gru[hidden=16]"), Settings(steps=600, lr=0.01)
    stopped = train(load_task("recall[delay=5]"), architecture, settings).outcome
    assert stopped.solved
    assert stopped.solved_at <= stopped.steps < 600
    assert train(RECALL, architecture, replace(settings, early_stop=False)).outcome.steps == 600
    chef = train(load_task("chef"), architecture, settings).outcome
    assert chef.solved_at <= chef.steps < 600
    assert min(chef.accuracy_by_length.values()) == 1
    assert max(chef.accuracy_by_length) > 21


def test_fitting_the_training_lengths_is_not_timed_as_solving_longer_ones():
    task, settings = load_task("parity[length=8,beyond=10]"), Settings(steps=800, lr=0.01)
    result = train(task, load_architecture("gru[hidden=16]"), settings)
    assert result.curves.validation_scores[-1] == 1
    assert (result.outcome.solved, result.outcome.solved_at) == (True, None)


@pytest.mark.parametrize(
    ("task", "name", "expected"),
    [
        ("even-pairs[beyond=0]", "birnn", True),
        ("even-pairs[beyond=0]", "rnn", False),
        ("recall", "birnn", False),
        ("reversal", "birnn", False),
    ],
)
def test_a_run_says_when_its_answer_comes_from_the_backward_cells_end(task, name, expected):
    result = train(load_task(task), load_architecture(name), Settings(steps=1, engine="torch"))
    assert result.outcome.reads_back == expected


def test_on_real_data_the_best_weights_on_validation_are_tested_and_stored():
    task, architecture = load_task("text"), load_architecture("rnn[hidden=32]")
    result = train(task, architecture, Settings(steps=300, lr=0.02, examples=200, batch=4))
    curve = result.curves.validation_losses
    assert curve[-1] > 1.2 * curve.min()
    assert result.outcome.validation.loss == pytest.approx(curve.min(), rel=0.05)
    steps = [probe.step for probe in result.curves.probes]
    assert max(steps) == steps[-1] == result.curves.validation_steps[curve.argmin()]
    again = rebuild(architecture, task, result.weights).score(data_of(task).held_out("test"))
    assert again.loss == pytest.approx(result.outcome.test.loss, rel=1e-5)


class Clockwork(nn.Module):
    """Its state holds a Python number."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.cell = nn.RNNCell(input_size, hidden_size)

    def forward(self, x, state):
        h, step = state or (None, 0)
        return h if step % 2 else self.cell(x, h), step + 1


def test_a_cell_that_cannot_be_compiled_trains_on_torch_with_the_reason():
    architecture = architecture_of(Clockwork, {}, Options(hidden=8))
    outcome = train(RECALL, architecture, Settings(steps=3)).outcome
    assert (outcome.status, outcome.engine) == ("ok", "torch")
    assert "float32 tensors" in outcome.engine_reason
    with pytest.raises(ValueError, match="cannot be compiled: its state"):
        train(RECALL, architecture, Settings(steps=3, engine="compiled"))


class Inspected(nn.GRUCell):
    def forward(self, x, h):
        self.last = super().forward(x, h)
        return self.last


def test_a_cell_that_keeps_its_last_state_for_inspection_is_trained_and_probed():
    result = train(RECALL, architecture_of(Inspected), Settings(steps=3))
    assert result.outcome.status == "ok"
    assert result.curves.probes[-1].gradient_flow.all()


def test_a_large_vocabulary_is_looked_up_alike_on_both_engines():
    task, architecture = (
        load_task("reversal[symbols=300,length=3]"),
        load_architecture("rnn[hidden=9]"),
    )
    mine, theirs = (
        train(task, architecture, Settings(steps=5, batch=21, engine=e)) for e in ENGINES
    )
    np.testing.assert_allclose(mine.curves.grad_norms, theirs.curves.grad_norms, rtol=1e-4)
    assert mine.outcome.test.loss == pytest.approx(theirs.outcome.test.loss, rel=1e-5)


def test_a_checkpoints_size_does_not_grow_with_the_run(monkeypatch):
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    sizes, settings = [], Settings(steps=700, lr=1e-6)

    def save(checkpoint):
        sizes.append(len(checkpoint.state + checkpoint.weights) + sum(map(len, checkpoint.series)))

    train(RECALL, load_architecture("rnn[hidden=2]"), settings, save=save)
    # Only the validations add to it, and they grow sparser: there are 150 in a million updates.
    assert sizes[-1] - sizes[200] < 19 * 60
    assert len({schedule.next_validation(update) for update in range(0, 10**6, 10)}) == 150
