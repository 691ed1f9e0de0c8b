import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from runner.report import comparison
from runner.report.comparison import by_updates, compare, foremost, median_run, standings
from runner.report.summary import summarise
from tests.report.invented import ACCURACY, REAL, run, seeds

SCORES = st.lists(st.sampled_from([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]), min_size=1, max_size=5)


def rivals(first, second, **fields):
    return summarise(seeds(*first, **fields) + seeds(*second, architecture="gru", **fields))


def solving(architecture, *updates):
    return [
        run(seed=seed, architecture=architecture, outcome={"solved_at": n})
        for seed, n in enumerate(updates)
    ]


def wins(ours, theirs):
    return sum((a > b) + (a == b) / 2 for a in ours for b in theirs) / (len(ours) * len(theirs))


@settings(max_examples=60)
@given(SCORES, SCORES)
def test_the_probability_is_the_share_of_wins_and_a_winner_survives_every_shuffle(ours, theirs):
    result = compare(*rivals(ours, theirs))
    assert result.probability == pytest.approx(wins(ours, theirs))
    pooled, places = ours + theirs, range(len(ours + theirs))
    shuffled = [
        wins([pooled[i] for i in side], [pooled[i] for i in places if i not in side])
        for side in itertools.combinations(places, len(ours))
    ]
    as_extreme = [abs(each - 0.5) >= abs(result.probability - 0.5) - 1e-9 for each in shuffled]
    assert result.tie or sum(as_extreme) / len(as_extreme) < 0.05


@pytest.mark.parametrize(("count", "tie"), [(1, True), (3, True), (4, False), (25, False)])
def test_a_clean_sweep_wins_from_four_seeds_up(count, tie):
    result = compare(*rivals([0.9] * count, [0.2] * count))
    assert (result.probability, result.tie) == (1, tie)


@pytest.mark.parametrize(
    ("count", "solved"), [(20, 14), (20, 16), (10, 5), (10, 6), (5, 1), (5, 2)]
)
def test_seeds_that_solve_or_do_not_are_compared_as_by_fishers_test(count, solved):
    result = compare(*rivals([1.0] * count, [1.0] * solved + [0.2] * (count - solved)))
    assert result.tie == (fisher_exact([[count, 0], [solved, count - solved]]).pvalue >= 0.05)


def test_the_last_decimals_of_solved_seeds_decide_nothing():
    assert compare(*rivals([1.0] * 5, [0.995] * 5)).probability == 0.5


def test_a_lower_error_wins():
    assert compare(*rivals([1.0] * 5, [2.0] * 5, facts=REAL)).probability == 1


def test_an_unsolved_seed_is_slower_than_any_solved_one():
    slow, never = summarise(solving("rnn", 9000) + seeds(0.5, architecture="gru"))
    assert compare(slow, never, by_updates).probability == 1


def test_the_median_run_is_the_middle_one_by_score_and_then_by_speed():
    assert median_run(summarise(seeds(0.9, 0.2, 0.5))[0]).seed == 2
    assert median_run(summarise(solving("rnn", 200, 300, 100))[0]).seed == 0


def test_standings_name_a_winner_only_where_there_is_one():
    quick, slow = solving("gru", 10, 20, 30, 40), solving("rnn", 100, 200, 300, 400)
    close = solving("lstm", 15, 25, 35, 45)
    assert standings(summarise(quick + slow)) == "Solved by all 2. Fewest updates: gru."
    assert standings(summarise(quick + slow + close)).endswith("tie between gru and lstm.")
    assert standings(rivals([0.9] * 3, [0.2] * 3)) == (
        "None solves it. A ranking takes 4 seeds or more."
    )


def test_solvers_of_longer_strings_are_not_ranked_by_a_time_that_nobody_took():
    pairs = rivals([1.0] * 5, [1.0] * 5, facts=replace(ACCURACY, scored_beyond=True))
    assert (standings(pairs), pairs[0].updates_to_solve) == ("Solved by all 2.", None)


def test_of_too_many_pairs_validation_picks_those_to_show(monkeypatch):
    monkeypatch.setattr(comparison, "MOST_RIVALS", 2)
    scores = {"a": 0.5, "b": 0.2, "c": 0.8}
    runs = [run(1 - score, validation=score, architecture=name) for name, score in scores.items()]
    assert [pair.label for pair in foremost(summarise(runs))] == ["a", "c"]
