"""Runs and findings of another method, or of earlier versions of the user's files."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from markupsafe import escape

import runner
from runner.cli import status

RELEASED = Path(__file__).parents[1] / "fixtures/released"
CELL = "import torch\nclass Mine(torch.nn.{}): ...\n"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    def run(line):
        assert status(line.split()) == 0
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run


def test_a_released_folder_shows_its_runs_and_findings_whole_and_marked(command):
    shutil.copytree(RELEASED / "project/results", "results")
    with closing(sqlite3.connect("results/runs.sqlite")) as database:
        findings = [json.loads(text) for (text,) in database.execute("SELECT value FROM documents")]
    assert "Left out: 1 outdated run," in command("report results").err
    page = Path("results/report.html").read_text("utf-8").replace("<wbr>", "")
    assert "Left out: 1 outdated run," in page
    assert "<h2>recall[delay=3] (method 1)</h2>" in page
    assert Path("results/charts/recall-delay-3-seeds.png").is_file()
    assert len(findings) == 2
    for finding in findings:
        section = page.partition(f"<h2>{finding['title']} (method 1)")[2].partition("</section>")[0]
        cells = [cell for row in finding["rows"] for cell in row]
        for text in (finding["question"], finding["verdict"], *finding["columns"], *cells):
            assert escape(text) in section
        assert "data:image/png" in section


def test_the_released_summary_keeps_every_value(command):
    shutil.copytree(RELEASED / "project/results", "results")
    now = json.loads(command("export results --summary").out)
    before = json.loads((RELEASED / "printed/summary.json").read_text())
    for old, new in zip(before, now, strict=True):
        assert {**old, "method": 1, "outdated": False}.items() <= new.items()


def test_a_card_goes_out_of_date_with_its_cell_whose_runs_are_counted(command, capsys):
    Path("cell.py").write_text(CELL.format("GRUCell"))
    quick = "--seeds 1 --steps 5 --engine torch --out out"
    command(f"card cell.py --capability retrieval --params 500 --no-report {quick}")
    count = len(runner.load("out"))
    Path("cell.py").write_text(CELL.format("RNNCell"))
    command(f"run -t recall[delay=2] -a cell.py --lr 0.01 {quick}")
    assert "Report card" not in Path("out/report.html").read_text("utf-8")

    current, every = command("export out"), command("export out --outdated")
    assert (f"Left out: {count} outdated runs" in current.err, every.err) == (True, "")
    assert [row["outdated"] for row in json.loads(current.out)] == [False]
    assert [row["outdated"] for row in json.loads(every.out)] == [True] * count + [False]
    assert len(runner.load("out")) == 1
    assert f"Left out: {count} outdated runs" in capsys.readouterr().err
    assert runner.load("out", outdated=True).outdated.sum() == count


def test_more_seeds_at_a_useless_rate_change_neither_the_terminal_nor_the_export(command):
    sweep = "run -t recall[delay=2] -a rnn --steps 100 --no-report --out out"
    first = command(f"{sweep} --seeds 2 --lr 0.01").out
    assert "2 of 2" in first
    second = command(f"{sweep} --seeds 3 --lr 1e-5")
    assert second.out == first
    assert "run with --lr 0.01 --seeds 3" in second.err
    [row] = json.loads(command("export out --summary").out)
    assert (row["lr"], row["solved"]) == (0.01, 2)
