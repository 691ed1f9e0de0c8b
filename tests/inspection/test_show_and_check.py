"""`show` and `check` as a user calls them, and the pages that describe them."""

import re
from pathlib import Path

import pytest

from runner import plugins
from runner.cli import status
from runner.inspection.catalogue import catalogue

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def call(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")

    def call(*arguments):
        """The exit status, and all that was printed, with runs of spaces made single."""
        code = status(arguments)
        return code, re.sub(" +", " ", "".join(capsys.readouterr()))

    return call


def test_the_catalogue_is_current():
    assert (DOCS / "catalogue.md").read_text("utf-8") == catalogue() + "\n", (
        "run: python -m runner.inspection.catalogue"
    )


def test_show_counts_the_layers_as_keras_does(call):
    code, printed = call("show", "lstm[hidden=(150,100,50,50)]", "-t", "reversal[answer=vector]")
    assert code == 0
    counts = re.findall(r"^ (?:layer \d|readout|total) .*?([\d,]+) ?$", printed, re.MULTILINE)
    assert counts == ["96,600", "100,400", "30,200", "20,200", "255", "247,655"]
    assert "affine.recurrent 600×150" in printed
    assert "c = f·c + i·tanh(Wx + Uh + b)" in printed


def test_show_gives_worked_examples_and_the_baseline(call):
    _, printed = call("show", "reversal[length=4,symbols=5]")
    assert "baseline accuracy 0.2" in printed
    examples = re.findall(r"Example \d\n input ([\d ]+) _.*\n target \. \. \. \. ([\d ]+)", printed)
    assert len(examples) == 3
    assert all(shown.split() == answer.split()[::-1] for shown, answer in examples)


def test_a_long_example_keeps_its_two_ends(call):
    _, printed = call("show", "recall[delay=5000]")
    found = re.findall(
        r"input ([A-H]) ([\d ]+)\(([\d,]+) more\)([\d ]+)\? ?\n target[. ]+(\w)", printed
    )
    assert len(found) == 3
    for key, before, hidden, after, answer in found:
        assert key == answer
        assert len(before.split()) + int(hidden.replace(",", "")) + len(after.split()) == 5000


@pytest.mark.parametrize("name", [*plugins.builtin("tasks"), *plugins.builtin("architectures")])
def test_every_built_in_can_be_shown(call, name):
    code, printed = call("show", name, "-t", "recall[delay=1]")
    assert code == 0
    assert "Example 1" in printed or "total" in printed


def test_a_failed_check_exits_with_1_and_names_the_line(call):
    Path("broken.py").write_text(
        "import torch\n"
        "class Broken(torch.nn.GRUCell):\n"
        "    def forward(self, x, h=None):\n"
        "        return super().forward(x, h) @ x\n"
    )
    code, printed = call("check", "broken.py")
    assert code == 1
    assert "FAIL shapes" in printed
    assert "broken.py:4" in printed


@pytest.mark.parametrize("command", ["show", "check"])
@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("lsmt", "Did you mean lstm?"),
        ("recal", "Did you mean recall?"),
        ("gru[hiden=3]", "Did you mean hidden?"),
        ("jordan[bidirectional=true]", "cannot run backwards"),
        ("missing.py", "missing.py"),
        ("empty", "Did you mean empty.py?"),
        ("empty.py", "defines no task"),
    ],
)
def test_bad_input_gets_its_cause(call, command, spec, cause):
    Path("empty.py").touch()
    code, printed = call(command, spec)
    assert code == 2
    assert cause in printed
    assert len(printed.splitlines()) <= 2


@pytest.mark.parametrize("command", ["show odd.py", "show gru -t odd.py", "check gru -t odd.py"])
@pytest.mark.parametrize(
    ("gives", "cause"),
    [
        ("x, x, x == 0", "must give a Batch"),
        ("Batch(x.T, x.T, x.T == 0)", "put time first"),
        ("x[99]", "odd.py, line 8"),
    ],
)
def test_a_broken_task_is_blamed_and_not_shown(call, command, gives, cause):
    Path("odd.py").write_text(
        "import numpy as np\n"
        "from runner import Batch, Symbols, Task\n"
        "class Odd(Task):\n"
        "    inputs = outputs = Symbols(2)\n"
        "    baseline, horizon = 0.5, 7\n"
        "    def sample(self, rng, size):\n"
        "        x = np.zeros((7, size), int)\n"
        f"        return {gives}\n"
    )
    code, printed = call(*command.split())
    assert code == 2
    assert printed.startswith("Error: odd.py:Odd")
    assert cause in printed
