"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from runner.cli import status

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("results/reference/*.md")]
BRIEF = ["--seeds", "1", "--lr", "0.01", "--steps", "10", "--workers", "1", "--no-report"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def _elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["README.md", "docs/plugins.md"])
def test_plug_ins_pass_their_checks_and_train(page, capsys):
    for code in blocks(page, "python"):
        Path(code.split()[1]).write_text(code, "utf-8")  # each opens with its file's name
    commands = re.findall(
        r"^recurbench ((?:check|show|run) [^#\n]*)", "".join(blocks(page, "sh")), re.M
    )
    assert commands
    for command in map(shlex.split, commands):
        code = status(command + BRIEF * (command[0] == "run"))
        printed = " ".join("".join(capsys.readouterr()).split())
        assert code == 0, printed
        if command[0] == "check" and command[1].startswith(("my_cell", "leaky")):
            assert "engine compiled" in printed


@pytest.mark.parametrize("page", ["commands", "design", "report"])
def test_python_examples_run(page):
    (code,) = blocks(f"docs/{page}.md", "python")
    exec(code, names := {})
    assert len(names["outputs" if page == "design" else "results"])


def test_the_sweep_file_is_valid(capsys):
    Path("sweep.toml").write_text(*blocks("docs/commands.md", "toml"))
    assert status(["run", "sweep.toml", "--dry-run"]) == 0
    assert "36 runs" in capsys.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs
