"""`card`, as a user runs it."""

import pytest

from runner.cli import status
from runner.experiments.cards.card import SHIPPED, read_cards
from runner.store import Store

CELL = """
import torch

class Leaky(torch.nn.Module):
    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.mix = torch.nn.Linear(input_size + hidden_size, hidden_size)
        self.hidden_size = hidden_size

    def forward(self, x, h):
        h = x.new_zeros(len(x), self.hidden_size) if h is None else h
        return 0.5 * h + torch.tanh(self.mix(torch.cat([x, h], 1)))
"""
QUICK = ["--capability", "retrieval", "--steps", "200", "--params", "2000", "--seeds", "1"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(folder):
    with Store.open(folder) as store:
        return store.records(), store.documents()["card"].value


def test_a_new_cell_is_set_beside_the_built_ins_and_a_repeat_trains_nothing(tmp_path, capsys):
    (tmp_path / "my_cell.py").write_text(CELL)
    command = ["card", "my_cell.py[name=Ours]", "mlp", *QUICK, "--out", "out"]
    assert status([*command, "--format", "svg"]) == 0
    assert "<svg" in (tmp_path / "out/card.svg").read_text("utf-8")
    printed = capsys.readouterr().out
    assert "Budgets differ" in printed
    assert "mlp: no retrieval" in printed
    assert "1 pair (not held out)" in " ".join(printed.split())

    records, document = stored("out")
    assert {run.architecture.partition("[")[0] for run in records} == {"my_cell.py:Leaky", "mlp"}
    assert all(abs(run.outcome.parameters - 2000) <= 200 for run in records)
    shipped = [
        f"{card.architecture} *" for card in read_cards(SHIPPED) if card.architecture != "mlp"
    ]
    assert [row[0]["text"].removesuffix(" §") for row in document["blocks"][1]["rows"]] == [
        "Ours †",
        "mlp",
        *shipped,
    ]
    assert [card.limits[0].level for card in read_cards(tmp_path / "out/cards.json")] == [1, None]
    assert (tmp_path / "out" / document["blocks"][-1]["file"]).is_file()
    assert "mlp: no retrieval" in (tmp_path / "out/report.html").read_text(encoding="utf-8")

    assert status([*command, "--no-report"]) == 0
    assert capsys.readouterr().out == printed
    assert stored("out") == (records, document)


def test_a_run_that_fails_is_reported_as_that(capsys):
    endless = ["--capability", "retrieval", "--seeds", "1", "--steps", "1000000"]
    assert status(["card", "mlp", *endless, "--timeout", "0.01", "--no-report"]) == 1
    assert "mlp: retrieval failed to run." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name an architecture"),
        (["lstn"], "lstm"),
        (["lstm", "--capability", "retreival"], "retrieval"),
        (["lstm", "--seeds", "0"], "seeds"),
        (["lstm", "lstm[layers=1]"], "same architecture"),
        (["lstm[hidden=32]"], "chooses the width"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, capsys, arguments, cause):
    assert status(["card", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
