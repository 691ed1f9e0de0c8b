"""A project written by the first release, which every later version must open whole."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

import runner
from runner.cli import status

RELEASED = Path(__file__).parents[1] / "fixtures/released"
RUNS = json.loads(gzip.decompress((RELEASED / "printed/export.json.gz").read_bytes()))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The project in a new place, after a sweep that repeats some of its runs and adds others."""
    project = tmp_path_factory.mktemp("released") / "project"
    shutil.copytree(RELEASED / "project", project)
    architectures = ["rnn[hidden=4]", "torch.nn:GRUCell[hidden=4]"]
    options = {"seeds": 3, "lr": 0.01, "steps": 20, "out": project / "results"}
    runner.sweep(["recall[delay=3]", "recall[delay=2]"], architectures, **options)
    return project


@pytest.fixture
def printed(project, capsys, monkeypatch):
    def run(*arguments):
        assert status(arguments) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(project)
    return run


def test_every_run_is_exported_with_the_same_numbers(printed):
    now = {run["key"]: run for run in json.loads(printed("export", "results", "--curves"))}
    assert len(RUNS) == 34
    for run in RUNS:
        numbers = {name: value for name, value in run.items() if name != "selected"}
        assert numbers.items() <= now[run["key"]].items()
