import json
import math

import numpy as np
import pytest

from runner.analysis.measures import MEASURES, Measure
from runner.experiments.studies.claims import check
from runner.experiments.studies.definition import Claim
from runner.records import Curves, Probe, Scores
from runner.report.export import export
from tests.report.invented import curves, diverged, pair_of, run, stored


def test_measures_of_a_run():
    outcome = {"train_loss": math.log(5), "train": Scores(0.25), "epoch_steps": 2}
    series = Curves(
        losses=np.log([8, 32, 2, 8, 1000]),
        probes=(Probe(0, 3 * 0.5 ** np.arange(11)), Probe(5, np.array([2.0, 8.0]))),
    )
    pair = pair_of([run(loss=1.0, outcome=outcome)], series)
    expected = {
        "gap": 0.75,
        "train_perplexity": 5,
        "perplexity_kept": 4 / 16,
        "flow": 2**-10,
        "decay": 0.5,
        "trained_flow": 4,
    }
    assert {name: pair.median_of(name) for name in expected} == pytest.approx(expected)


def test_a_diverged_run_counts_as_the_worst():
    for name in ("loss", "train_loss", "gap", "updates", "grad_norm_max"):
        assert pair_of([diverged()]).values(name) == [math.inf]


@pytest.mark.parametrize("name", MEASURES)
def test_no_measure_fails_on_a_run_that_recorded_nothing(name):
    assert len(pair_of([diverged()], Curves()).values(name)) == 1


@pytest.mark.parametrize("needs_curves", [False, True])
def test_a_new_entry_in_the_table_is_exported_and_usable_in_a_claim(
    tmp_path, monkeypatch, needs_curves
):
    def read(run, curves):
        return len(curves.losses) if needs_curves else run.outcome.steps

    monkeypatch.setitem(MEASURES, "new", Measure("new", read, needs_curves=needs_curves))
    folder = stored(tmp_path, [(run(), curves())])
    assert json.loads("".join(export(folder, curves=needs_curves)))[0]["new"] == 200
    assert check(Claim(says="", at_least=200), {"a": pair_of([run()])}, "new").status == "holds"
