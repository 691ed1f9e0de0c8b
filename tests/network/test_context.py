"""Whole-sequence layers see what came before, on streams and when fed one time step at a time."""

from dataclasses import replace

import numpy as np
import pytest
from resuming import assert_resumes_exactly

from runner import Batch
from runner.network import build
from runner.plugins import load_architecture, load_task
from runner.settings import Settings
from runner.training import rebuild, train
from runner.training.data import data_of
from runner.training.weights import get_weights


def untrained(spec, task, **keywords):
    architecture = load_architecture(spec)
    return rebuild(architecture, task, get_weights(build(architecture, task)), **keywords)


def test_tcn_passes_the_mark_on_echo():
    """Without context, the first 8 time steps of each window keep the loss above 0.48."""
    task = load_task("echo[stream=100000]")
    result = train(task, load_architecture("tcn[hidden=16]"), Settings(steps=300, lr=0.01))
    assert result.outcome.test.loss < 0.465


@pytest.mark.parametrize("spec", ["tcn[hidden=4,levels=1]", "gru+tcn[hidden=4,levels=1]"])
def test_a_streams_windows_give_what_the_unbroken_stream_gives(spec):
    task = load_task("echo[stream=1000]")
    predictor = untrained(spec, task)
    windows = list(data_of(task).held_out("validation", 4))
    parts = zip(*((each.inputs, each.targets, each.scored) for each in windows), strict=True)
    unbroken = Batch(*map(np.concatenate, parts))
    loss = predictor.score([unbroken]).loss
    assert predictor.score(windows).loss == pytest.approx(loss, rel=1e-6)
    assert untrained(spec, task, method=1).score(windows).loss != pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize("spec", ["transformer[hidden=8]", "deltanet+transformer[hidden=8]"])
def test_free_running_sees_the_prefix(spec):
    task = load_task("chef[feed=own,shown=6]")
    predictor, batch = untrained(spec, task), task.sample(np.random.default_rng(0), 4)
    outputs, _ = predictor.predict(batch)
    inputs = np.where(batch.free, np.roll(outputs.argmax(-1), 1, 0), batch.inputs)
    at_once, _ = predictor.predict(replace(batch, inputs=inputs, free=None))
    np.testing.assert_allclose(outputs, at_once, atol=1e-5)


def test_truncation_cuts_a_whole_sequence_layer_off_from_the_key():
    task, lstm = load_task("recall[delay=5]"), load_architecture("torch.nn:GRU[hidden=16]")
    settings = Settings(steps=150, lr=0.03, truncate="carry[3]")
    assert train(task, lstm, settings).outcome.train_loss > 0.95 * np.log(8)


def test_a_checkpoint_keeps_the_context():
    task, tcn = load_task("echo[stream=1000]"), load_architecture("tcn[hidden=4]")
    assert_resumes_exactly(task, tcn, Settings(steps=8, truncate="carry[3]"))
