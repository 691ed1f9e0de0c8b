import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.analysis.pairs import summarise
from runner.analysis.scores import progress
from tests.report.invented import ACCURACY, REAL, diverged, run, seeds, unscored


def test_validation_chooses_the_rate_and_test_gives_the_score():
    [pair] = summarise([run(0.7, validation=0.9, lr=0.1), run(0.95, validation=0.8, lr=0.2)])
    assert (pair.lr, pair.median) == (0.1, 0.7)


def test_a_lower_error_is_the_better_one():
    [pair] = summarise([run(2.0, lr=0.1, facts=REAL), run(1.0, lr=0.2, facts=REAL)])
    assert (pair.lr, pair.solved) == (0.2, None)


def test_on_real_data_a_diverged_rate_does_not_win_with_the_test_splits_baseline():
    sound = run(3.8, validation=5.0, lr=0.1, facts=REAL)
    [pair] = summarise([sound, diverged(lr=0.2, facts=REAL)])
    assert pair.lr == 0.1


def test_a_tie_goes_to_the_lower_loss_whatever_the_rounding():
    [pair] = summarise(seeds(0.1, 0.2, lr=0.1, loss=0.9) + seeds(0.15, 0.15, lr=0.2, loss=0.8))
    assert pair.lr == 0.2


def test_one_rate_serves_all_seeds():
    [pair] = summarise(seeds(1.0, 0.2, lr=0.1) + seeds(0.6, 0.7, lr=0.2))
    assert pair.scores == (0.6, 0.7)


def test_rates_are_compared_on_the_seeds_that_they_share():
    assert summarise(seeds(1.0, 1.0, lr=0.1) + seeds(0.1, 0.1, 0.1, lr=1e-5))[0].lr == 0.1
    # Seed 0 is easy at both rates, which is no merit of the rate that had only that seed.
    assert summarise(seeds(0.9, 0.2, 0.2, lr=0.1) + seeds(0.8, lr=0.2))[0].lr == 0.1


def test_a_rate_with_one_seed_does_not_narrow_the_comparison_of_the_others():
    full = seeds(0.6, 0.2, 0.2, lr=0.1) + seeds(0.5, 0.9, 0.9, lr=0.2)
    assert summarise(full + seeds(0.1, lr=0.3))[0].lr == 0.2


def test_among_rates_that_solve_the_one_with_fewest_updates_is_chosen():
    slow = seeds(1.0, 1.0, 1.0, lr=0.003, outcome={"solved_at": 2025})
    quick = seeds(0.9999, 0.9999, 0.9999, lr=0.01, outcome={"solved_at": 825})
    unreliable = seeds(1.0, 1.0, 0.2, lr=0.03, outcome={"solved_at": 100})
    [pair] = summarise(slow + quick + unreliable)
    assert (pair.lr, pair.to_solve()) == (0.01, 825)


def test_runs_that_use_their_whole_budget_choose_the_rate_that_ends_best():
    slow = seeds(1.0, 1.0, lr=0.001, outcome={"solved_at": 900})
    quick = seeds(0.993, 0.996, lr=0.003, outcome={"solved_at": 400})
    runs = [replace(r, settings=replace(r.settings, early_stop=False)) for r in slow + quick]
    assert summarise(runs)[0].lr == 0.001


def test_runs_of_another_method_are_a_task_of_their_own():
    new, old = summarise([run(0.5), replace(run(0.9), method=1)])
    assert (new.scores, old.scores) == ((0.5,), (0.9,))
    assert (new.task_label, old.task_label) == (new.task, f"{new.task} (method 1)")


def test_runs_from_different_sources_are_neither_pooled_nor_named_alike():
    def version(cell, data="1", **fields):
        made = run(task="text[file=a.txt]", architecture="cell.py:A")
        return replace(made, sources={"cell.py": cell, "a.txt": data}, **fields)

    pairs = summarise([version("1"), version("2", outdated=True), version("3", outdated=True)])
    assert len({pair.label for pair in pairs}) == 3
    assert ["(outdated)" in pair.label for pair in pairs] == [False, True, True]
    assert len({pair.task_label for pair in pairs}) == 1
    assert len({pair.task_label for pair in summarise([version("1"), version("1", "2")])}) == 2


def test_every_seed_is_shown():
    [pair] = summarise(seeds(1.0, 0.5, 0.5))
    assert (pair.scores, pair.median, pair.range, pair.solved) == ((1, 0.5, 0.5), 0.5, (0.5, 1), 1)


def test_a_diverged_seed_scores_the_baseline_and_stays():
    lucky = run(1.0, seed=2, outcome={"status": "diverged"})
    [pair] = summarise([run(1.0), diverged(seed=1), lucky])
    assert (pair.scores, pair.solved, pair.status) == ((1.0, 0.125, 0.125), 1, "ok")


def test_diverged_seeds_count_against_their_rate():
    risky = [run(1.0, lr=0.2), diverged(seed=1, lr=0.2)]
    [pair] = summarise(seeds(0.7, 0.7, lr=0.1) + risky)
    assert pair.lr == 0.1


def test_a_failed_seed_has_no_score_and_is_counted():
    [pair] = summarise([run(0.5), unscored("failed", "boom", seed=1)])
    assert (pair.scores, pair.count("failed")) == ((0.5,), 1)
    [pair] = summarise([unscored("not_applicable", "it reads the future")])
    assert (pair.median, pair.solved, pair.reason()) == (None, None, "it reads the future")


@pytest.mark.parametrize(
    "setting",
    [
        {"optimizer": "sgd"},
        {"clip": 0.0},
        {"truncate": "carry[window=5]"},
        {"batch": 8},
        {"budget": 50},
        {"examples": 100},
        {"early_stop": False},
        {"engine": "torch"},
        {"device": "cuda"},
        {"architecture": "rnn[hidden=8]"},
    ],
)
def test_runs_with_different_settings_are_neither_pooled_nor_named_alike(setting):
    first, second = summarise([run(0.5), run(0.9, **setting)])
    assert (first.scores, second.scores) == ((0.5,), (0.9,))
    assert first.label != second.label


def test_an_interval_takes_ten_seeds_and_survives_ties():
    assert summarise(seeds(*[1.0] * 9))[0].interval is None
    assert summarise(seeds(*[1.0] * 10))[0].interval == (1.0, 1.0)


def test_the_interval_agrees_with_the_one_from_order_statistics():
    scores = np.linspace(0.2, 0.8, 101)  # Binomial(101, 1/2) puts it at ranks 41 and 61
    [pair] = summarise(seeds(*scores))
    assert pair.interval == pytest.approx((scores[40], scores[60]), abs=0.007)


def test_unsolved_seeds_count_as_slowest():
    def after(*updates):
        runs = [
            run(1.0 if n else 0.5, seed=seed, outcome={"solved_at": n})
            for seed, n in enumerate(updates)
        ]
        return summarise(runs)[0].to_solve()

    assert (after(100, 300, None), after(100, None, None)) == (300, None)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.tuples(st.floats(0, 1), st.floats(0, 0.98)), min_size=9, max_size=9), st.integers()
)
def test_the_choice_depends_on_neither_test_scores_nor_order(scores, shuffle):
    places = [{"lr": 0.1 * (1 + n // 3), "seed": n % 3} for n in range(9)]
    runs = [run(t, validation=v, **place) for (t, v), place in zip(scores, places, strict=True)]
    others = [run(1 - t, validation=v, **at) for (t, v), at in zip(scores, places, strict=True)]
    random.Random(shuffle).shuffle(others)
    [pair], [other] = summarise(runs), summarise(others)
    means = np.array(scores)[:, 1].reshape(3, 3).mean(1)
    assert pair.lr == other.lr
    assert means[round(pair.lr * 10) - 1] == pytest.approx(means.max())


def test_progress_runs_from_the_baseline_to_solved():
    assert [progress(ACCURACY, score) for score in (0.125, 0.99)] == [0, 1]
    assert progress(REAL, 3.0) == 0.25
    assert progress(replace(ACCURACY, baseline=1.0), 1.0) == 1
