"""Networks with whole-sequence layers give torch's losses, gradients and outputs, or fall back."""

import re
from dataclasses import replace

import numpy as np
import pytest
import sequence_layers
from agreement import REGISTERS, planned_for
from resuming import assert_resumes_exactly
from sequence_layers import COMPILED, NOT_COMPILED, SHORT_ONLY

from runner import Batch
from runner.contracts.errors import InputError
from runner.network import build
from runner.plugins import load_architecture, load_task
from runner.settings import Settings
from runner.training import train
from runner.training.data import UpdateSlice
from runner.training.engines import choose
from runner.training.evaluation import Predictor

TASK = "reversal"


def spec_of(kind, options=""):
    return f"{sequence_layers.__file__}:{kind.__name__}[hidden=8,{options}]".replace(",]", "]")


def engines(spec, task=TASK, engine="compiled", **settings):
    """The engine to test, and the torch engine, each with its own copy of one network."""
    task, architecture = load_task(task), load_architecture(spec)
    settings = Settings(engine=engine, **settings)
    return [
        choose(build(architecture, task), each)
        for each in (settings, replace(settings, engine="torch"))
    ]


def noise(engine, steps, rows, first_scored_step=0):
    """A batch with padding."""
    rng, (inputs, outputs) = np.random.default_rng(steps), engine.network.spaces
    lengths = np.append(rng.integers(1, steps + 1, rows - 1), steps)
    times = np.arange(steps)[:, None]
    scored = (times < lengths) & (times >= first_scored_step)
    return Batch(inputs.noise(rng, scored.shape), outputs.noise(rng, scored.shape), scored, lengths)


def assert_close(found, expected, tolerance=1e-4):
    assert np.linalg.norm(np.asarray(found - expected)) <= tolerance * np.linalg.norm(expected)


def assert_same(ours, reference, steps, rows=32, first_scored_step=0):
    batch = noise(ours, steps, rows, first_scored_step)
    update = UpdateSlice(0, rows, 0, steps, first_scored_step, int(batch.scored.sum()))
    losses, outputs = [], []
    for engine in (ours, reference):
        engine.load(batch)
        losses.append(engine.learn(update))
        outputs.append(engine.predict(batch, None, first_scored_step)[0][batch.scored])
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)
    assert_close(*outputs)
    floor = 1e-6 * reference.gradients.norm()
    for mine, theirs in zip(ours.network.trained, reference.network.trained, strict=True):
        assert (mine.grad - theirs.grad).norm() <= 2e-4 * theirs.grad.norm() + floor


@pytest.mark.parametrize(
    "spec",
    [
        "transformer[hidden=12,heads=2]",
        "transformer[hidden=5,heads=1,positions=none,block=false]",
        "transformer[hidden=8,convolution=4,embedding=8]",
        "tcn[hidden=7,levels=4]",
        "gru+transformer[hidden=8]",
        "tcn+lstm[hidden=6,residual=true]",
        "transformer[hidden=8,reverse=true]",
        "gru+tcn[hidden=6,bidirectional=true]",
        *map(spec_of, COMPILED),
    ],
    ids=lambda spec: spec.rpartition(":")[2],
)
def test_compiled_layers_agree_with_torch(spec):
    ours, reference = engines(spec)
    for steps, rows, first_scored_step in [(43, 37, 0), (1, 3, 0), (16, 32, 11), (2, 32, 1)]:
        assert_same(ours, reference, steps, rows, first_scored_step)
        assert ours.reason is None


@pytest.mark.parametrize("kind", REGISTERS)
@pytest.mark.parametrize(("across", "batch"), [("examples", 32), ("units", 1), ("units", 6)])
def test_other_registers_and_vectors(kind, across, batch):
    with planned_for(kind, across, batch):
        ours, reference = engines("tcn+transformer[heads=5,hidden=10]", batch=batch)
    assert_same(ours, reference, 35, 7)


@pytest.mark.parametrize("hidden", [18, 20])
def test_layers_share_code_with_columns_that_fill_no_vector(hidden):
    with planned_for("AVX-512", "units", 6):
        ours, reference = engines(f"tcn[hidden={hidden},levels=2]", batch=6)
    assert_same(ours, reference, 40, 7)


def test_large_scores_do_not_overflow():
    both = engines("transformer[hidden=8,heads=2,layers=1,block=false]")
    for engine in both:
        engine.network.own_modules[0].project.weight.data.mul_(25)
    assert_same(*both, 40)


@pytest.mark.parametrize("kind", SHORT_ONLY)
@pytest.mark.parametrize("truncate", [None, "reset[50]"])
def test_a_length_at_which_the_layer_does_something_else_runs_on_torch(kind, truncate):
    ours, reference = engines(spec_of(kind), truncate=truncate)
    assert_same(ours, reference, 10)
    assert ours.reason is None
    assert_same(ours, reference, 20)
    assert "depends on the length" in ours.reason
    assert_same(ours, reference, 11)


@pytest.mark.parametrize("kind", NOT_COMPILED)
def test_only_the_layer_that_cannot_be_compiled_runs_on_torch(kind):
    ours, reference = engines(spec_of(kind, "block=true"), engine="auto")
    assert ours.name == "compiled"
    assert re.search(NOT_COMPILED[kind], ours.reason)
    assert_same(ours, reference, 20)


@pytest.mark.parametrize("kind", [sequence_layers.Unmasked, sequence_layers.DividesByLength])
def test_a_layer_that_reads_ahead_sees_no_padding(kind):
    ours, reference = engines(spec_of(kind, "block=true"), engine="auto")
    assert ours.reason
    assert_same(ours, reference, 20)


def test_engine_compiled_refuses_to_leave_a_layer_to_torch():
    with pytest.raises(InputError, match=r"cannot be compiled.*cummax"):
        engines(spec_of(sequence_layers.RunningMaximum, "block=true"))


@pytest.mark.parametrize("truncate", [None, "reset[50]"])
def test_dropout_is_drawn_anew_in_training_and_is_off_in_tests(truncate):
    spec = spec_of(sequence_layers.Dropped, "dropout=0.2")
    ours, reference = engines(spec, truncate=truncate)
    batch = noise(ours, 9, 32)
    update, losses = UpdateSlice(0, 32, 0, 9, 0, int(batch.scored.sum())), []
    for engine in (ours, reference):
        engine.load(batch)
        losses.append([engine.learn(update) for _ in range(200)])
    means, deviations = np.mean(losses, 1), np.std(losses, 1)
    assert abs(means[0] - means[1]) < 0.4 * deviations[1]  # four standard errors
    assert deviations[0] == pytest.approx(deviations[1], rel=0.3)
    assert_close(*(each.predict(batch, None, 0)[0][batch.scored] for each in (ours, reference)))


@pytest.mark.parametrize(
    ("task", "spec", "truncate"),
    [
        ("echo[stream=1000]", "transformer[hidden=8,convolution=2]", None),
        ("echo[stream=1000]", "gru+tcn[hidden=6]", "sliding[4]"),
        ("recall[delay=9]", "lstm+transformer[hidden=8]", "carry[4]"),
    ],
)
def test_streams_and_truncation_give_torchs_run(task, spec, truncate):
    task, architecture = load_task(task), load_architecture(spec)
    ours, reference = (
        train(task, architecture, Settings(steps=8, truncate=truncate, engine=engine))
        for engine in ("compiled", "torch")
    )
    assert (ours.outcome.engine, ours.outcome.engine_reason) == ("compiled", None)
    np.testing.assert_allclose(ours.curves.losses, reference.curves.losses, rtol=1e-3)
    assert ours.outcome.test.loss == pytest.approx(reference.outcome.test.loss, rel=1e-3)


@pytest.mark.parametrize("truncate", [None, "reset[50]"])
def test_free_running_gives_torchs_outputs(truncate):
    name = "chef[feed=own,shown=6]"
    task, both = load_task(name), engines("gru+transformer[hidden=8]", name, truncate=truncate)
    batch = task.sample(np.random.default_rng(0), 4)
    assert_close(*(Predictor(engine, task).predict(batch)[0] for engine in both))


@pytest.mark.parametrize("task", ["echo[stream=1000]", "recall"])
def test_a_resumed_run_is_the_unbroken_run(task):
    task, spec = load_task(task), load_architecture("gru+transformer[hidden=8,dropout=0.2]")
    assert_resumes_exactly(task, spec, Settings(steps=8, engine="compiled"))


def test_memory_grows_in_proportion_to_the_length():
    ours, _ = engines("transformer[hidden=8]")
    used = []
    for steps in (200, 800):
        batch = noise(ours, steps, 2)
        ours.load(batch)
        ours.learn(UpdateSlice(0, 2, 0, steps, 0, 1))
        used.append(ours._training._arena.nbytes)
        assert used[-1] == pytest.approx(ours.tape_bytes(steps, 0), rel=0.05)
    assert used[1] <= 4 * used[0]
