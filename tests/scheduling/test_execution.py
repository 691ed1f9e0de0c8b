import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from runner import InputError, plugins
from runner.cli import status
from runner.cli.progress import Terminal
from runner.network import build
from runner.scheduling.execution import execute_each, preview
from runner.settings import Settings
from runner.store import FILE_NAME, Store
from runner.training import train


def kept(lab):
    with closing(sqlite3.connect(lab.out / FILE_NAME)) as database:
        return database.execute("SELECT count(*) FROM runs").fetchone()[0]


def test_a_stored_run_loads_again_from_elsewhere_and_equals_one_trained_here(lab, monkeypatch):
    record = lab.run()[1]
    assert record.task == "tasks.py:Shift[file=shift.txt]"
    monkeypatch.chdir(lab.out)
    with Store.open(lab.out) as store:
        task = plugins.load_task(record.task, store.files())
        architecture = plugins.load_architecture(record.architecture, store.files())
        assert store.provenance().keys() >= {"torch", "CPU"}
    alone = train(task, architecture, Settings(seed=1, lr=0.01))
    assert record.outcome.test == alone.outcome.test


def test_sweeps_accumulate_and_train_only_what_is_missing(lab, capsys):
    first = lab.run()
    assert capsys.readouterr().err.count("Shift has read its file.") == 1
    lab.trap(1, "raise RuntimeError('trained again')")
    assert lab.run(steps=12, optimizer="Adam[l2=0]", seeds=3)[:2] == first


def test_sweeps_that_share_a_run_each_get_it_and_it_is_trained_once(lab):
    sweeps = [lab.sweep(seeds=1, clip=clips) for clips in ([1], [0, 1], [2])]
    each = execute_each(sweeps)
    assert [[record.settings.clip for record in records] for records in each] == [[1], [0, 1], [2]]
    assert each[0][0] == each[1][1]
    assert kept(lab) == 3


@pytest.mark.parametrize("name", ["shift.txt", "tasks.py"])
def test_an_edit_outdates_every_run_of_that_file_until_it_is_undone(lab, name, capsys):
    original = Path(name).read_text()
    before = lab.run()
    Path(name).write_text(original + "\n")
    assert "Outdated" not in capsys.readouterr().err
    after = lab.run(seeds=1)
    assert "Outdated: 2 stored runs" in capsys.readouterr().err
    assert lab.stored() == after
    assert after[0].key != before[0].key
    Path(name).write_text(original)
    lab.run(seeds=1)
    assert (lab.stored(), kept(lab)) == (before, 3)


def test_an_edit_during_a_sweep_does_not_reach_its_runs(lab):
    cell = Path("cell.py").read_text()
    lab.trap(1, "Path('cell.py').write_text('oops'); Path('shift.txt').write_text('oops')")
    records = lab.run(seeds=3, workers=1)
    assert [record.outcome.status for record in records] == ["ok"] * 3
    Path("cell.py").write_text(cell)
    Path("shift.txt").write_text("1")
    assert lab.results() == lab.unbroken(seeds=3, workers=2)


def test_a_pair_that_is_not_applicable_is_stored_untrained(lab):
    (record,) = lab.run(tasks="storybook", architectures="birnn", seeds=1)
    assert (record.outcome.status, record.outcome.steps) == ("not_applicable", 0)
    assert "later inputs" in record.outcome.reason


def test_a_preview_resolves_every_setting_and_writes_nothing(lab):
    options = {"tasks": "recall[delay=[3,3.0]]", "lr": [], "seeds": 1}
    options |= {"optimizer": ["sgd[l2=1e-4]", "adam"], "truncate": ["carry[[2,3]]", "none"]}
    runs = [run for run, _ in preview(lab.sweep(**options))]
    assert len(runs) == 2 * 3 * 3
    assert {run.settings.truncate for run in runs} == {"carry[window=2]", "carry[window=3]", None}
    assert [run.lr for run in runs if "l2" in run.settings.optimizer][:3] == [0.1, 0.3, 1.0]
    assert runs[0].group.facts.level == 3
    assert not lab.out.exists()


def test_params_sizes_each_architecture_or_says_why_not(lab, capsys):
    options = {"tasks": "recall", "architectures": ["rnn", "lstm[hidden=9]"], "seeds": 1}
    for run, _ in preview(lab.sweep(params=5000, **options), Terminal()):
        architecture = plugins.load_architecture(run.group.architecture)
        assert 4500 <= build(architecture, plugins.load_task("recall")).size <= 5500
    assert "not within" not in capsys.readouterr().err
    preview(lab.sweep(params=10, **options), Terminal())
    # 17 input weights, 1 recurrent weight and a bias; then 8 readout weights and 8 biases.
    assert "rnn on recall[delay=50] has 35 parameters, not within 10%" in capsys.readouterr().err


def test_the_stored_command_repeats_the_sweep(lab):
    records = lab.run(seeds=1, early_stop=False, examples=64, epochs=2, clip=0)
    assert records[0].settings.steps == records[0].outcome.steps == 4
    with Store.open(lab.out) as store:
        (command,) = store.commands()
    assert status([*shlex.split(command)[1:], "--out", "again", "--no-report"]) == 0
    assert lab.results("again") == lab.results()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"architectures": ["gru", "lsmt"]}, "Did you mean lstm"),
        ({"architectures": ["gru", "jordan[bidirectional=true]"]}, "jordan"),
        ({"architectures": "torch.nn:GRU", "engine": "compiled"}, "cannot be compiled"),
        ({"optimizer": "adma"}, "Did you mean adam"),
        ({"optimizer": "adam[esp=1]"}, "Did you mean eps"),
        ({"truncate": "carry"}, "needs a value for window"),
        ({"truncate": "cary[3]"}, "Did you mean carry"),
        ({"epochs": 3}, "--examples"),
        ({"device": "gpu"}, "not a torch device"),
        ({"device": "cuda:99"}, "such GPU"),
        ({"device": "mps"}, "no float64.*Leave --device out"),
        ({"tasks": "bad.py[file=shift.txt]"}, r"ZeroDivisionError.*bad.py, line 15"),
        ({"seeds": 10**9}, "number of runs.*limit is 200,000"),
        ({"tasks": "recall[delay=1000000000]"}, "limit is 1,000,000|less than or equal"),
        ({"architectures": "lstm[hidden=10000000]"}, "would need about"),
        ({"architectures": "lstm[layers=100000,hidden=1]"}, "limit is 256"),
        ({"architectures": "tdnn[window=1000000000]"}, "would need about|less than or equal"),
        ({"params": 10**13}, "would need about"),
        ({"examples": 10**13}, "would need about"),
    ],
    ids=str,
)
def test_bad_input_is_refused_before_anything_is_written(lab, options, message):
    Path("bad.py").write_text(Path("tasks.py").read_text().replace("(12, size)", "1 / 0"))
    with pytest.raises(InputError, match=message):
        lab.run(**options)
    assert not lab.out.exists()
