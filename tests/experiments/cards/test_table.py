"""Cards beside the shipped ones: the words, the marks and the chart."""

from dataclasses import replace

import pytest

from runner.experiments.cards import chart
from runner.experiments.cards.capabilities import capabilities
from runner.experiments.cards.card import (
    SHIPPED,
    Budget,
    Card,
    Limit,
    Rung,
    cards_as_json,
    read_cards,
)
from runner.experiments.cards.running import AT_TORCH_INIT, beside
from runner.plugins import builtin, load_task
from runner.report.document import Figure
from runner.training import data_of
from tests.report.invented import printed

BUDGET = Budget(5000, 5000, 3)
THREE = capabilities(["memory-span", "memory-capacity", "retrieval"])


def card(name, levels=(400, 6, 4), ending="limit", parameters=5000, budget=BUDGET):
    limits = tuple(
        Limit(each.name, (Rung(level or 1, 0.01, (1.0,), bool(level)),), ending, parameters)
        for each, level in zip(THREE, levels, strict=True)
    )
    return Card(name, "orthogonal", budget, limits)


def rows(table):
    return [[cell.text for cell in row] for row in table.document(Figure("", "")).blocks[1].rows]


BUILT_IN = [card(name) for name in ("gru", "lstm", *AT_TORCH_INIT)]


@pytest.mark.parametrize(
    ("made", "sentence", "row"),
    [
        (
            card("rnn"),
            "rnn: remembers across 400 steps; holds 6 symbols; retrieves 4 pairs.",
            ["rnn", "400", "6", "4"],
        ),
        (
            card("rnn", (800, 0, 1), "still improving"),
            "rnn: remembers across at least 800 steps; no memory capacity yet (still improving);"
            " retrieves at least 1 pair.",
            ["rnn", "≥ 800", "≥ 0", "≥ 1"],
        ),
        (
            card("mlp", (0, 0, 0)),
            "mlp: no memory span; no memory capacity; no retrieval.",
            ["mlp", "0", "0", "0"],
        ),
    ],
)
def test_a_card_reads_as_a_sentence_and_a_row(made, sentence, row):
    table = beside([made], [], THREE)
    assert (table.sentences, rows(table)) == ([sentence], [row])


def test_a_level_that_proves_less_than_it_seems_is_marked():
    seen, unseen = Rung(1, 0.01, (1.0,), True, held_out=False), Rung(2, 0.01, (1.0,), True)
    span, capacity, retrieval = card("birnn").limits
    limits = (
        replace(span, skips_the_delay=True),
        replace(capacity, rungs=(seen, unseen)),
        replace(retrieval, rungs=(seen, replace(unseen, solved=False))),
    )
    table = beside([replace(card("birnn"), limits=limits)], [], THREE)
    assert rows(table) == [["birnn", "400‡", "2", "1°"]]
    assert [line[0] for line in table.key] == ["≥", "°", "‡"]
    assert "(backwards); holds 2 symbols; retrieves 1 pair (not held out)." in table.sentences[0]


def test_a_trained_card_replaces_the_shipped_one():
    table = beside([card("lstm", (5, 2, 1))], BUILT_IN, THREE)
    assert rows(table) == [["lstm", "5", "2", "1"], ["gru", "400", "6", "4"]]
    assert "Budgets differ" not in " ".join(table.notes)


@pytest.mark.parametrize(("name", "own"), [("my.py:Cell", True), ("my.py:Cell[init=keras]", False)])
def test_a_cell_with_its_own_initialisation_is_marked_and_set_beside_torchs(name, own):
    labels = [row[0] for row in rows(beside([card(name)], BUILT_IN, THREE))]
    assert labels == [name + " †" * own, "gru", "lstm", *AT_TORCH_INIT * own]


def test_a_shipped_card_of_an_earlier_method_is_marked():
    table = beside([replace(card("rnn"), method=2)], BUILT_IN, THREE)
    assert [row[0] for row in rows(table)] == ["rnn", "gru §", "lstm §"]
    assert table.key[-1].startswith("§ Trained by an earlier version")


def test_it_says_when_budgets_differ():
    table = beside([card("rnn", budget=replace(BUDGET, steps=20_000))], BUILT_IN, THREE)
    assert [row[0] for row in rows(table)] == ["rnn", "gru *", "lstm *"]
    assert "20,000 updates" in table.question
    assert "Budgets differ: these had 5,000 updates" in " ".join(table.notes)


@pytest.mark.parametrize(("parameters", "said"), [(5400, False), (5600, True)])
def test_it_says_when_no_width_gives_the_size(parameters, said):
    notes = " ".join(beside([card("rnn", parameters=parameters)], [], THREE).notes)
    assert (f"{parameters:,} for retrieval" in notes) == said


def test_a_name_stays_text_in_the_terminal_and_the_chart():
    name = r"[bold]$\x$<script>.py:A"
    table = beside([card(f"'{name}'")], BUILT_IN, THREE)
    assert printed(table.document(Figure("", "")), 200).count(name) == 3
    drawn = chart.draw(table)
    assert drawn.encode().startswith(b"\x89PNG")
    assert name in drawn.axes[0].get_yticklabels()[0].get_text()


def test_a_bar_ends_at_its_level():
    drawn = chart.draw(beside([card("rnn", (25, 3, 16))], BUILT_IN[:1], THREE))
    ends = [bar.get_x() + bar.get_width() for axes in drawn.axes for bar in axes.patches]
    assert ends == pytest.approx([25, 400, 3, 6, 16, 4])


def test_cards_come_back_from_their_file(tmp_path):
    (tmp_path / "cards.json").write_bytes(cards_as_json(BUILT_IN))
    assert read_cards(tmp_path / "cards.json") == BUILT_IN


def test_every_level_of_every_ladder_is_a_task():
    for capability in capabilities():
        tasks = [load_task(capability.at(level)) for level in capability.ladder]
        assert len({task.horizon for task in tasks}) >= (1 if capability.by_length else 6)


def test_the_shipped_cards_climbed_todays_ladders_on_one_budget():
    shipped = read_cards(SHIPPED)
    assert [each.architecture for each in shipped] == [*builtin("architectures"), *AT_TORCH_INIT]
    for each in shipped:
        assert (each.budget, each.failed) == (BUDGET, False)
        for limit, capability in zip(each.limits, capabilities(), strict=True):
            assert limit.capability == capability.name
            assert (
                tuple(rung.level for rung in limit.rungs) == capability.ladder[: len(limit.rungs)]
            )


def test_the_shipped_cards_mark_the_levels_that_prove_less():
    shipped = read_cards(SHIPPED)
    for capability in capabilities():
        rungs = [rung for each in shipped for rung in each.limit(capability.name).rungs]
        for level, marked in {(rung.level, rung.held_out) for rung in rungs}:
            held_out = data_of(load_task(capability.at(level))).is_held_out
            assert marked == held_out, (capability.name, level)
    backwards = [
        (each.architecture, limit.capability)
        for each in shipped
        for limit in each.limits
        if limit.skips_the_delay
    ]
    assert backwards == [("birnn", "memory span")]
