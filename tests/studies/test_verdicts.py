"""A verdict follows from the numbers, whichever way they point."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError

from runner.records import Curves, Outcome, Probe, Scores
from runner.studies.definition import Claim, Study
from runner.studies.measures import MEASURES, Run
from runner.studies.verdicts import conclusion, findings, judge


def results(**rows):
    def entry(values):
        return SimpleNamespace(values=lambda _: values, measure=MEASURES.get)

    return {"task": {row: entry(values) for row, values in rows.items()}}


def verdict(found, **claim):
    return judge(Claim(says="It is so", **claim), found, "accuracy").verdict


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ({"at_least": 0.99}, "fails"),
        ({"at_least": 0.99, "over": "max"}, "holds"),
        ({"at_least": 0.5, "at_most": 0.5}, "holds"),
        ({"at_least": 0.45, "over": "min"}, "fails"),
        ({"at_least": 0.1, "at_most": 0.45}, "fails"),
    ],
)
def test_bounds_apply_to_the_median_unless_told(claim, expected):
    assert verdict(results(a=[1, 0.5, 0.4]), **claim) == expected


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([0.7, 0.8, 0.9], [0.4, 0.5, 0.6], "holds"),
        ([0.4, 0.5, 0.6], [0.7, 0.8, 0.9], "fails"),
        ([0.5, 0.8, 0.9], [0.4, 0.5, 0.6], "unclear: the seeds overlap"),
        ([1.0, 1.0], [1.0, 1.0], "fails"),
        ([math.inf], [1.0], "holds"),
        ([], [0.5], "not tested: no result"),
        ([0.9], [0.5, math.nan], "not tested: no result"),
    ],
)
def test_a_comparison_holds_only_if_every_seed_agrees(a, b, expected):
    assert verdict(results(a=a, b=b), rows=["a"], above=["b"]) == expected
    assert verdict(results(a=a, b=b), rows=["b"], below=["a"]) == expected


def test_a_failure_names_its_rows_and_is_not_rounded_away():
    finding = judge(Claim(says="", at_least=0.99), results(a=[1.0], b=[0.9897]), "accuracy")
    assert finding.verdict == "fails for b"
    assert finding.measured == "a: 100%; b: 98.9%"
    assert finding.needed == "test accuracy ≥ 99%"


def test_claims_after_a_false_premise_are_not_counted():
    claims = [
        Claim(says="First", at_least=0.9),
        Claim(says="Premise", at_least=0.9, premise=True),
        Claim(says="Later", at_least=0.1),
    ]
    study = Study.named("chef").model_copy(update={"claims": claims})
    assert conclusion(findings(study, results(a=[1.0]))) == "Claims that hold: 3 of 3."
    assert conclusion(findings(study, results(a=[0.5]))) == (
        "Claims that hold: 0 of 1. Not tested: 2. “First” – fails."
    )


def test_a_claim_that_cannot_fail_is_refused():
    with pytest.raises(ValidationError, match="needs at_least"):
        Claim(says="All is well")


def run(outcome, **curves):
    return Run(
        SimpleNamespace(key="", outcome=outcome), SimpleNamespace(curves=lambda _: Curves(**curves))
    )


def test_measures_of_a_run():
    known = run(
        Outcome("ok", train_loss=math.log(5), train=Scores(0.25), test=Scores(1.0), epoch_steps=2),
        losses=np.log([8, 32, 2, 8, 1000]),
        probes=(Probe(0, 3 * 0.5 ** np.arange(11)), Probe(5, np.array([2.0, 8.0]))),
    )
    expected = {
        "gap": 0.75,
        "train_perplexity": 5,
        "perplexity_kept": 4 / 16,
        "flow": 2**-10,
        "decay": 0.5,
        "trained_flow": 4,
    }
    assert {name: MEASURES[name].of(known) for name in expected} == pytest.approx(expected)


def test_a_diverged_run_counts_as_the_worst():
    diverged = run(Outcome("diverged", train_loss=0.01, grad_norm_max=3.0))
    for name in ("loss", "train_loss", "gap", "updates", "grad_norm_max"):
        assert MEASURES[name].of(diverged) == math.inf
