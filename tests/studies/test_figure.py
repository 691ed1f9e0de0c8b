"""What a figure draws is what the runs hold."""

from types import SimpleNamespace

import numpy as np
import pytest

from runner.records import Curves, Outcome, Probe, Record, Scores, TaskFacts
from runner.report.summary import Pair
from runner.settings import Settings
from runner.studies.definition import Panel, Study
from runner.studies.figure import KINDS, draw
from runner.studies.measures import Entry

ACCURACIES = (0.2, 0.9, 0.3)


def curves(key):
    """Every series of seed n is n + 1 times seed 0's, so the median is twice that."""
    factor = int(key) + 1
    falling = factor * np.array([8.0, 6.0, 4.0, 2.0])
    probes = (Probe(0, np.array([2.0, factor])), Probe(4, np.array([4.0, factor])))
    return Curves(falling, 10 * falling, np.array([2, 4]), falling[2:] / 20, falling[:2], probes)


def entry(level, status="ok"):
    facts = TaskFacts("accuracy", 0.1, 0.99, True, 1, difficulty="delay", level=level)
    runs = []
    for seed, accuracy in enumerate(ACCURACIES):
        scores = Scores(loss=1 - accuracy, accuracy=accuracy / level)
        outcome = Outcome(
            status, validation=scores, test=scores, epoch_steps=2, accuracy_by_length={5: accuracy}
        )
        runs.append(Record(str(seed), "task", "cell", Settings(seed=seed, lr=0.01), facts, outcome))
    return Entry(Pair("task", "cell", 0.01, tuple(runs)), SimpleNamespace(curves=curves))


def drawn(kind, status="ok"):
    study = Study.named("chef").model_copy(update={"panels": [Panel(draw=kind)]})
    results = {f"delay {level}": {"row": entry(level, status)} for level in (1, 2)}
    return draw(study, results).axes[0]


EXPECTED = {
    "losses": ([1, 2, 3, 4], [16, 12, 8, 4]),
    "epoch_loss": ([1, 2], [14, 6]),
    "epoch_perplexity": ([1, 2], np.exp([14, 6])),
    "grad_norms": ([1, 2, 3, 4], [160, 120, 80, 40]),
    "validation": ([2, 4], [0.4, 0.2]),
    "validation_losses": ([2, 4], [16, 12]),
    "flow": ([0, 1], [1, 1]),
    "trained_flow": ([0, 1], [1, 0.5]),
    "lengths": ([5], [0.3]),
    "levels": ([1, 2], [0.3, 0.15]),
    "rates": ([0.01], [0.7]),
    "seeds": (ACCURACIES, [-0.07, 0, 0.07]),
    "tasks": (ACCURACIES, [0, 0, 0]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_plot_shows_the_median_or_every_seed(kind):
    np.testing.assert_allclose(drawn(kind).lines[0].get_data(), EXPECTED[kind])


@pytest.mark.parametrize("kind", KINDS)
def test_runs_that_all_failed_leave_a_plot_without_data(kind):
    assert not any(
        len(line.get_xdata()) for line in drawn(kind, "failed").lines if line.get_marker() != "None"
    )
