"""The studies' files, and the command that runs them."""

import shlex
from pathlib import Path

import pytest

from runner import plugins, studies
from runner.cli import status
from runner.network import build
from runner.scheduling.variants import variants
from runner.store import Store
from runner.studies.definition import Study
from runner.studies.figure import KINDS
from runner.studies.measures import MEASURES
from runner.studies.running import Request

TREEBANK = Path(__file__).parents[3] / "shared/data/ptb.train.head.txt"


def sweeps(name, **request):
    return list(Request(name, Path("unused"), {}, **request).sweeps(Study.named(name)))


@pytest.mark.parametrize("name", studies.available())
def test_a_study_names_only_what_exists(name):
    study, rows = Study.named(name), {}
    for task, row, sweep in sweeps(name):
        rows.setdefault(task, set()).add(row)
        (spec,), (architecture,), (_,) = sweep.tasks, sweep.architectures, variants(sweep)
        plugins.load_task(spec), plugins.load_architecture(architecture)
    for claim in study.claims:
        assert {*claim.rows, *claim.above, *claim.below} <= rows[claim.task or next(iter(rows))]
    for panel in study.panels:
        assert panel.draw in KINDS
        assert set(panel.tasks) <= set(rows)
    for task, published in study.published.items():
        assert set(published) <= rows[task]
    named = {*study.measures, *(claim.measure for claim in study.claims if claim.measure)}
    assert named <= {*MEASURES, "score"}


@pytest.mark.parametrize("name", studies.available())
def test_no_two_rows_of_a_study_are_the_same_runs(name):
    commands = [sweep.command() for _, _, sweep in sweeps(name)]
    assert len(set(commands)) == len(commands)


def test_the_papers_budget_keeps_the_rows():
    here, paper = sweeps("chomsky"), sweeps("chomsky", paper=True)
    assert [each[:2] for each in here] == [each[:2] for each in paper]
    for _, _, sweep in paper:
        assert (sweep.given["steps"], sweep.given["batch"], sweep.seeds * len(sweep.lr)) == (
            1_000_000,
            128,
            30,
        )
        assert plugins.load_architecture(*sweep.architectures).options.hidden == 256


@pytest.mark.skipif(not TREEBANK.exists(), reason="needs the Penn Treebank")
def test_the_language_model_is_the_books():
    ((_, _, sweep),) = sweeps("language-model", file=TREEBANK)
    task = plugins.load_task(*sweep.tasks)
    assert task.outputs.size == 418
    assert build(plugins.load_architecture(*sweep.architectures), task).size == 104_118


def test_an_undertrained_study_says_that_its_claim_fails(tmp_path, capsys):
    options = ["--steps=3", "--seeds=1", "--format=pdf", f"--out={tmp_path}"]
    assert status(["study", "direction", *options]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "Both ways get all of it – fails" in printed
    assert "This run differs: --seeds 1 --steps 3." in printed
    with Store.open(tmp_path) as store:
        document, records = store.documents()["study:direction"].value, store.records()
    assert document["verdict"].startswith("Claims that hold: 0 of 2.")
    both_ways = [run.outcome for run in records if run.architecture == "birnn"]
    chosen = max(both_ways, key=lambda outcome: outcome.validation.accuracy)
    shown = float(document["rows"][1][3].removeprefix("rnn both ways: ").partition("%")[0])
    assert shown == pytest.approx(100 * chosen.test.accuracy, abs=0.1)
    assert (tmp_path / document["charts"][0]).read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "study-direction.pdf").read_bytes().startswith(b"%PDF")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("<td>Both ways get all of it") < page.index('<section id="task-')


def test_a_dry_run_prints_commands_and_writes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert status(["study", "language-model", "--dry-run", "--file", "a book, [1].txt"]) == 0
    words = shlex.split(capsys.readouterr().out, comments=True)
    assert words[:4] == [
        *("recurbench", "run", "-t"),
        "text[unit=word,tokens=1000,min_count=1,file='a book, [1].txt']",
    ]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dropuot"], "Did you mean dropout?"),
        (["../library/chef"], "There is no study"),
        (["chef", "--file", "book.txt"], "reads no file"),
        (["chef", "--paper"], "has one budget"),
        (["chef", "--seeds", "0"], "seeds"),
    ],
)
def test_bad_input_gets_its_cause(arguments, cause, capsys):
    assert status(["study", *arguments]) == 2
    assert cause in capsys.readouterr().err


def test_the_manual_lists_every_study():
    page = (Path(__file__).parents[2] / "docs/studies.md").read_text("utf-8")
    for name, question in studies.available().items():
        assert f"| `{name}` | {question} |" in page
