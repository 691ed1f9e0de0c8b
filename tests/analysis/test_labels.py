from dataclasses import replace

import pytest

from runner.analysis.labels import matches
from runner.analysis.pairs import summarise
from tests.report.invented import run


def labels(*pairs, **fields):
    runs = [run(task=task, architecture=name, **fields) for task, name in pairs]
    return [pair.label for pair in summarise(runs)]


def test_what_all_architectures_share_is_left_out():
    found = labels(("a", "rnn[hidden=8,activation=relu]"), ("a", "gru[hidden=8]"))
    assert found == ["rnn[activation=relu]", "gru"]


def test_a_width_fitted_to_each_task_does_not_split_a_column():
    assert labels(("a", "rnn[hidden=8]"), ("b", "rnn[hidden=9]"), params=99) == ["rnn", "rnn"]


def test_a_width_that_the_user_chose_is_never_mistaken_for_another():
    assert labels(("a", "rnn"), ("b", "rnn[hidden=9]")) == ["rnn", "rnn[hidden=9]"]
    assert labels(("a", "rnn[hidden=8]"), ("a", "rnn")) == ["rnn[hidden=8]", "rnn"]
    assert labels(("a", "rnn[hidden=8]"), ("a", "gru")) == ["rnn[hidden=8]", "gru"]


def test_each_tasks_own_budget_is_no_difference():
    runs = [run(task="a", budget=10), run(task="b", budget=20), run(task="b", budget=30)]
    assert [pair.label for pair in summarise(runs)] == ["rnn", "rnn steps=20", "rnn steps=30"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("recall", True), ("recall[delay=[5,10]]", True), ("recall[delay=5]", False), ("re", False)],
)
def test_a_pattern_gives_some_of_a_specs_parameters(pattern, expected):
    assert matches(pattern, "recall[delay=10,symbols=4]") == expected


def test_display_names_replace_specs_and_never_make_two_rows_alike():
    names = {"gru": "Ours", "rnn": "Theirs", "rnn[layers=2]": "Theirs", "mlp": "lstm", "lstm": None}
    runs = [replace(run(architecture=spec), display_name=name) for spec, name in names.items()]
    found = [pair.label for pair in summarise(runs)]
    assert found == ["Ours", "Theirs (rnn)", "Theirs (rnn[layers=2])", "lstm (mlp)", "lstm"]
