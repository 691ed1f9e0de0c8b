import math
from dataclasses import replace

import numpy as np
import pytest

from runner.analysis import flow
from runner.analysis.verdicts import judge
from runner.report import wording
from tests.report.invented import ACCURACY, REAL, curves, diverged, pair_of, run, seeds, unscored

FALLING = (8, 7, 6, 5, 4, 4, 3, 3)
STREAM = replace(ACCURACY, window=16)
BEYOND = {"accuracy_by_length": {50: 0.5}}


def sentence(runs, **series):
    pair = pair_of(runs, curves(**series))
    return wording.verdict(pair, judge(pair))


@pytest.mark.parametrize(
    ("runs", "series", "expected"),
    [
        (seeds(1, 1, 0.5), {"after": 0}, "Solved after 150 updates, in 2 of 3 seeds."),
        (seeds(0.5), {}, "No clear cause: it ends at 50.0% (baseline 12.5%)."),
        (seeds(1, 0.5, 0.5), {}, "(baseline 12.5%); solved in 1 of 3 seeds."),
        (seeds(0.5), {"after": 0.5}, "Gradient gone by lag 10 of the 20 needed"),
        (seeds(0.5), {"before": 0, "after": 0}, "by design: it is exactly zero from lag 1 of"),
        (seeds(0.5), {"after": 0}, "Gradient gone by lag 1 "),
        (seeds(0.5), {"after": 0.8, "lags": 100}, "No clear cause"),
        (seeds(0.5, truncate="carry[window=20]"), {}, "cut by design: carry[window=20] stops"),
        (seeds(0.5, truncate="carry[window=21]"), {}, "No clear cause"),
        (seeds(0.5, facts=STREAM), {}, "cut by design: carry[window=16] stops it short of the 20"),
        (seeds(0.5, facts=STREAM, truncate="carry[window=21]"), {}, "No clear cause"),
        (seeds(0.5), {"validation_losses": FALLING, "after": 0.5}, "loss fell by 25% in the last"),
        (seeds(0.5), {"validation_losses": FALLING[::-1]}, "No clear cause"),
        (seeds(0.5, train=1.0), {}, "Fits training but not test: 100% against 50.0%."),
        (seeds(0.5, train=1.0, outcome=BEYOND), {}, "training lengths but not longer ones"),
        ([diverged(), run(0.5, seed=1)], {}, "Diverged in 1 of 2 seeds: the loss was not finite"),
        ([diverged(seed=2), *seeds(0.5, 0.5)], {}, "No clear cause"),
        (seeds(3.0, 3.0, 5.0, facts=REAL), {}, "Beats the baseline by 25.0%, in 2 of 3 seeds."),
        (seeds(4.5, facts=REAL), {}, "it does not beat the baseline."),
        (seeds(4.0, train=1.0, facts=REAL), {}, "No clear cause"),
        (seeds(4.0, facts=REAL), {"before": 0, "after": 0}, "No clear cause"),
        (seeds(1.0, facts=replace(ACCURACY, scored_beyond=True)), {}, "Solved in 1 of 1 seeds."),
        ([unscored("failed", "KeyError: 3\n  File a.py")], {}, "Failed: KeyError: 3."),
        ([unscored("not_applicable", "it reads ahead")], {}, "Not applicable: it reads ahead."),
    ],
)
def test_the_evidence_decides_the_verdict(runs, series, expected):
    assert expected in sentence(runs, **series)


def test_improvement_is_measured_above_the_best_possible_loss():
    facts = replace(ACCURACY, metric="loss", baseline=0.66, threshold=0.46, best_loss=0.45)
    losses = (0.6, 0.6, 0.55, 0.55, 0.50, 0.50, 0.49, 0.49)
    assert "fell by 20%" in sentence(seeds(0.49, facts=facts), validation_losses=losses)


def test_a_failure_is_explained_by_the_seeds_that_failed():
    pair = pair_of(seeds(1.0, 0.2), curves(after=1.0), curves(after=0.5))
    assert judge(pair).cause == "gradient gone"


@pytest.mark.parametrize(
    ("factor", "steps"), [(0.5, 1), (0.5**0.1, 10), (1.0, math.inf), (1.2, math.inf), (0.0, 0)]
)
def test_half_life(factor, steps):
    assert flow.half_life(factor ** np.arange(30)) == pytest.approx(steps)


def test_a_flow_that_fades_out_of_float64_was_not_cut():
    assert flow.cut_at(0.01 ** np.arange(400)) is None


def test_a_dip_is_not_a_gradient_gone():
    assert flow.gone_at(np.array([1, 1e-6, 0.5])) is None


def test_layers_sum_their_weights_in_squares():
    assert flow.by_layer({"layer 1: a": 3, "layer 1: b": 4, "readout: w": 1}) == {
        "layer 1": 5,
        "readout": 1,
    }
