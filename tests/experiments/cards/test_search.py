"""The search, on made-up runs whose results are known."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner import specs
from runner.experiments.cards.capabilities import capabilities
from runner.experiments.cards.card import Budget
from runner.experiments.cards.search import search
from runner.records import Outcome, Record, Scores, TaskFacts
from runner.settings import Settings
from tests.report.invented import curves

FALLING = (8, 7, 6, 5, 4, 4, 3, 3)
RATES = (1e-3, 3e-3, 1e-2)
FACTS = TaskFacts("accuracy", baseline=0.125, threshold=0.99, held_out=True, horizon=5)
LADDER = (5, 10, 25, 50, 100, 200, 400, 800)


def outcome(solved, fits=False, loss=1.0, by_length=None):
    test, train = (Scores(loss, 1.0 if good else 0.5) for good in (solved, solved or fits))
    return Outcome(
        "ok", train=train, validation=test, test=test, accuracy_by_length=by_length or {}
    )


def climb(result, capability="memory span", seeds=3, improving=False):
    """The limit, and the (level, rate, seed) of every run that was asked for."""
    asked = set()

    def records(trial):
        level = specs.parse(trial.task).parameters.get("delay")
        runs = [(level, lr, seed) for lr in RATES for seed in range(trial.seeds)]
        runs = [run for run in runs if trial.lr in (None, run[1])]
        asked.update(runs)
        return [
            Record(
                "key",
                trial.task,
                "cell",
                Settings(seed=seed, lr=lr),
                FACTS,
                result(level, lr, seed),
            )
            for level, lr, seed in runs
        ]

    (card,) = search(
        {"cell": "cell.py"},
        capabilities([capability]),
        Budget(100, 5000, seeds),
        lambda trials: list(map(records, trials)),
        lambda _: curves(validation_losses=FALLING if improving else [1] * 8),
    )
    return card.limits[0], asked


@given(st.lists(st.sampled_from((0, *LADDER)), min_size=1, max_size=6))
def test_the_limit_is_the_hardest_level_that_more_than_half_of_the_seeds_solve(reach):
    limit, _ = climb(lambda level, lr, seed: outcome(level <= reach[seed]), seeds=len(reach))
    solved = [level for level in LADDER if sum(far >= level for far in reach) > len(reach) / 2]
    assert limit.level == max(solved, default=None)
    assert limit.ending == ("ladder ran out" if limit.level == 800 else "limit")


def test_the_rate_is_chosen_on_the_first_rung_and_no_needless_run_is_made():
    limit, asked = climb(lambda level, lr, seed: outcome(level <= 10, loss=abs(lr - 3e-3)))
    first = {(5, lr, seed) for lr in RATES for seed in range(3)}
    agreeing = {(level, 3e-3, seed) for level in (10, 25) for seed in range(2)}
    assert asked == first | agreeing | {(25, 1e-3, 0), (25, 1e-2, 0)}
    assert [(rung.level, rung.solved) for rung in limit.rungs] == [(5, 1), (10, 1), (25, 0)]


def test_a_level_is_not_lost_to_a_rate_that_only_suited_the_easy_ones():
    reach = {1e-3: 100, 3e-3: 25, 1e-2: 10}
    limit, _ = climb(lambda level, lr, seed: outcome(level <= reach[lr], loss=1 - lr))
    assert limit.level == 100
    assert [rung.lr for rung in limit.rungs] == [1e-2, 1e-2, 3e-3, 1e-3, 1e-3, 1e-3]


def test_one_lucky_seed_at_another_rate_does_not_count():
    limit, _ = climb(
        lambda level, lr, seed: outcome(level == 5 or (lr, seed) == (1e-3, 0), loss=1 - lr)
    )
    assert limit.level == 5


def test_a_level_that_is_only_learned_by_heart_neither_counts_nor_ends_the_climb():
    limit, _ = climb(lambda level, lr, seed: outcome(level in (5, 25), fits=level in (10, 50)))
    assert [rung.solved for rung in limit.rungs] == [True, False, True, False, False]
    assert limit.level == 25


@pytest.mark.parametrize("improving", [False, True])
def test_a_limit_is_open_where_the_next_level_was_still_being_learned(improving):
    limit, _ = climb(lambda level, lr, seed: outcome(level <= 25), improving=improving)
    assert (limit.level, limit.open_ended) == (25, improving)


def test_a_failed_run_is_not_taken_for_a_limit_but_a_diverged_one_is():
    for status, ending in (("failed", "failed"), ("diverged", "limit")):
        bad = Outcome(status, "why")
        limit, _ = climb(lambda level, lr, seed, bad=bad: outcome(True) if level < 25 else bad)
        assert (limit.level, limit.ending) == (10, ending)


def test_length_generalisation_needs_most_seeds_to_solve_every_shorter_length_too():
    lengths = capabilities(["length-generalisation"])[0].ladder
    misses = [{lengths[1]}, set(lengths[4:]), set()]

    def result(_, lr, seed):
        return outcome(False, by_length={n: 0.5 if n in misses[seed] else 1.0 for n in lengths})

    limit, asked = climb(result, "length generalisation")
    assert (limit.level, limit.ending, len(asked)) == (lengths[3], "limit", 9)
