"""What makes two runs the same, and what a larger budget makes of a stored one."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pytest

import runner
from runner.analysis.pairs import summarise
from runner.cli import status
from runner.records import Outcome, TaskFacts
from runner.scheduling import runs
from runner.scheduling.pool import close_idle
from runner.scheduling.runs import Group, Run
from runner.settings import OPTIONS, SETTINGS, Settings
from runner.store import Store

GROUP = Group(
    task="chef",
    architecture="gru",
    settings=Settings(),
    rates=(0.01,),
    seeds=1,
    sources=(),
    facts=TaskFacts("accuracy", 0.5, 0.99, held_out=True, horizon=1),
    refusal=None,
    cost=1,
    memory=1,
    command="",
    timeout=None,
    params=None,
)


def another_value(option):
    if get_origin(option.type) is Literal:
        return next(value for value in get_args(option.type) if value != option.default)
    if isinstance(option.default, bool):
        return not option.default
    return "other" if str in (option.type, *get_args(option.type)) else (option.default or 0) + 7


@pytest.mark.parametrize("option", SETTINGS.values(), ids=SETTINGS)
def test_each_setting_gives_a_new_key_a_row_and_a_column_of_its_own(option):
    value = another_value(option)
    groups = GROUP, replace(GROUP, settings=Settings(**{option.name: value}))
    usual, changed = (Run(group, 0.01, 0).record(Outcome("ok")) for group in groups)
    assert usual.key != changed.key
    assert len(summarise([usual, changed])) == 2
    assert changed.settings.exported()[option.exported_as or option.name] == value


def test_every_field_of_the_settings_is_declared_or_is_the_seed_or_the_rate():
    assert vars(Settings()).keys() - SETTINGS.keys() == {"seed", "lr"}
    assert len({Run(GROUP, lr, seed).key for lr in (1, 2) for seed in (0, 1)}) == 4


@pytest.mark.parametrize(("schedule", "lineages"), [("constant", 1), ("plateau", 1), ("cosine", 2)])
def test_a_cosine_run_is_no_relative_of_one_with_another_budget(schedule, lineages):
    optimizer = f"adamw[schedule={schedule},warmup=5]"
    groups = [replace(GROUP, settings=Settings(optimizer=optimizer, steps=n)) for n in (20, 40)]
    assert len({Run(group, 0.01, 0).lineage for group in groups}) == lineages


def test_every_option_has_a_flag_with_its_help(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    status(["run", "--help"])
    printed = capsys.readouterr().out
    for name, option in OPTIONS.items():
        assert (option.flags or [f"--{name.replace('_', '-')}"])[0] in printed
        assert option.help in printed


def test_the_method_version_is_part_of_the_key(monkeypatch):
    before = Run(replace(GROUP), 0.01, 0).key
    monkeypatch.setattr(runs, "METHOD", runs.METHOD + 1)
    assert Run(replace(GROUP), 0.01, 0).key != before


def test_a_comment_in_our_own_code_hides_nothing_and_trains_nothing(lab):
    root = Path(runner.__file__).parents[1]
    options = {"tasks": "recall[delay=2]", "architectures": "rnn[hidden=4]", "steps": 5}
    before = lab.run(**options)
    for part in ("runner", "tasks", "architectures"):
        shutil.copytree(root / part, lab.home / "new" / part)
    for path in (lab.home / "new").rglob("*.py"):
        path.write_text(f"# An upgrade.\n{path.read_text('utf-8')}", "utf-8")
    arguments = ["-t", "recall[delay=2]", "-a", "rnn[hidden=4]", "--steps", 5, "--seeds", 3]
    arguments += ["--lr", 0.01, "--no-report", "--out", lab.out]
    assert lab.python("-m", "runner", *arguments, folder=lab.home / "new").wait() == 0
    assert lab.stored()[:2] == before


def test_files_of_one_name_in_two_folders_are_two_data_sets_though_one_has_moved(lab):
    for month, shift in (("jan", "1"), ("feb", "2")):
        Path(month).mkdir()
        Path(month, "data.txt").write_text(shift)
        lab.run(tasks=f"tasks.py[file={month}/data.txt]", seeds=1)
        Path(month).rename(f"old-{month}")
    assert [record.task for record in lab.stored()] == [
        "tasks.py:Shift[file=data.txt]",
        "tasks.py:Shift[file=feb/data.txt]",
    ]


def test_a_file_that_is_edited_after_its_project_has_moved_is_still_the_same_file(lab, monkeypatch):
    lab.run(seeds=1)
    moved = lab.home.with_name(f"{lab.home.name}-moved")
    shutil.copytree(lab.home, moved)
    monkeypatch.chdir(moved)
    Path("shift.txt").write_text("2")
    new = lab.run(seeds=1, out="out")
    assert lab.stored(moved / "out") == new


def test_equal_files_with_different_helpers_do_not_outdate_each_other(lab):
    for folder, bias in (("one", True), ("other", False)):
        Path(folder).mkdir()
        Path(folder, "helper.py").write_text(f"BIAS = {bias}")
        Path(folder, "cell.py").write_text(
            "import helper, torch\ndef make(n, m): return torch.nn.RNNCell(n, m, helper.BIAS)"
        )
        lab.run(architectures=f"{folder}/cell.py:make", seeds=1)
    assert [run.architecture for run in lab.stored()] == ["cell.py:make", "other/cell.py:make"]


COUNT_UPDATES = """
def update(*given, update=vars(run).setdefault("plain", run.Updater.update)):
    with trap.with_name("updates").open("a") as file:
        file.write("x")
    return update(*given)
run.Updater.update = update
"""


def exported(capsys, folder):
    capsys.readouterr()
    assert status(["export", str(folder), "--curves"]) == 0
    rows = json.loads(capsys.readouterr().out)
    return {row["key"]: {k: v for k, v in row.items() if "seconds" not in k} for row in rows}


@pytest.mark.parametrize(
    ("options", "first", "second"),
    [
        ({"tasks": "reversal"}, 400, 800),
        ({"tasks": "reversal", "engine": "torch", "optimizer": "nesterov"}, 25, 45),
        ({"tasks": "reversal", "examples": 100, "truncate": "sliding[3]"}, 40, 170),
        ({"tasks": "text[tokens=300]", "lr": 0.1, "batch": 8}, 215, 330),
        ({"tasks": "chef[ahead=3]", "lr": 0.1, "early_stop": False}, 95, 120),
    ],
    ids=["plain", "torch", "truncated", "best weights", "solved"],
)
def test_a_larger_budget_continues_a_run_and_equals_training_anew(
    lab, capsys, options, first, second
):
    lab.run(seeds=2, steps=second, out="anew", **options)
    lab.run(seeds=2, steps=first, **options)
    lab.trap(1, COUNT_UPDATES)
    try:
        continued = lab.run(seeds=2, steps=second, workers=1, **options)
    finally:
        close_idle()
    # Seed 0 comes before the trap, so only seed 1 is counted.
    assert len(Path("updates").read_text()) == second - first
    anew, both = exported(capsys, "anew"), exported(capsys, lab.out)
    assert len(both) == 4
    assert anew == {record.key: both[record.key] for record in continued}
    with Store.open("anew") as one, Store.open(lab.out) as other:
        np.testing.assert_equal(*(each.weights(continued[1].key) for each in (one, other)))


def test_a_run_that_stopped_early_is_not_trained_again_for_another_budget(lab, capsys):
    options = {"tasks": "recall[delay=3]", "architectures": "cell.py[hidden=32]"}
    lab.run(steps=900, out="anew", **options)
    assert lab.run(steps=1000, **options)[1].outcome.steps < 900
    lab.trap(1, "raise RuntimeError('trained again')")
    lab.run(steps=900, **options)
    assert exported(capsys, "anew").items() <= exported(capsys, lab.out).items()


@pytest.mark.parametrize(
    "noise",
    ["self.generator.normal()", "(setattr(self, 'calls', self.calls + 1) or self.calls / 1e3)"],
    ids=["own generator", "counter"],
)
def test_a_cell_that_cannot_be_put_back_exactly_is_trained_anew(lab, capsys, noise):
    code = Path("cell.py").read_text().replace("import torch", "import numpy, torch")
    own = (
        "self.generator, self.calls = numpy.random.default_rng(0), 0\n        self.width, self.mix"
    )
    code = code.replace("self.width, self.mix", own)
    training = f"(x + {noise} if self.training else x)"
    Path("cell.py").write_text(code.replace("[x, h]", f"[{training}, h]"))
    lab.run(steps=20, engine="torch", out="anew")
    lab.run(steps=10, engine="torch")
    assert lab.run(steps=20, engine="torch")[0].outcome.status == "ok"
    assert exported(capsys, "anew").items() <= exported(capsys, lab.out).items()


def test_a_class_attribute_that_one_run_changes_does_not_reach_the_next(lab, capsys):
    code = Path("cell.py").read_text().replace("(nn.Module):", "(nn.Module):\n    calls = 0")
    code = code.replace(
        "        h = x.new", "        Plain.calls += self.training\n        h = x.new"
    )
    Path("cell.py").write_text(code.replace("[x, h]", "[x * (1 + Plain.calls // 50), h]"))
    lab.run(steps=20, seeds=1, lr=[0.01], workers=1, out="alone")
    lab.run(steps=10, seeds=1, lr=[0.1, 0.01], workers=1)
    lab.run(steps=20, seeds=1, lr=[0.1, 0.01], workers=1)
    assert exported(capsys, "alone").popitem()[1]["losses"] in [
        run["losses"] for run in exported(capsys, lab.out).values()
    ]
