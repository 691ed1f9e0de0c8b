import json

import pytest

from runner import InputError
from runner.plugins import shipped
from runner.sources import Files


def test_the_manifest_is_current():
    assert json.loads(shipped.MANIFEST.read_text()) == shipped.manifest(), (
        "A built-in's code has changed. Run `python -m runner.plugins`, and if the change moves "
        "results, also raise METHOD in runner/method.py."
    )


@pytest.fixture
def parity(tmp_path):
    path = tmp_path / "parity.py"
    path.write_bytes(shipped.builtin("tasks")["parity"].read_bytes())
    return path


def digest(path, name="<tasks/parity>"):
    return shipped.load_builtin(path, name, Files())[1].digest


def test_a_built_in_counts_by_its_contents_only_when_its_code_is_edited(parity):
    original = parity.read_text()
    parity.write_text(original.replace('"""', '"""Reworded. ', 1) + "\n# A comment.\n")
    assert digest(parity) == "built-in"
    digests = {"built-in"}
    for value in ("0", "False", "None", "''"):
        parity.write_text(f"{original}\nVALUE = {value}\n")
        digests.add(digest(parity))
    assert len(digests) == 5


def test_an_added_file_counts_by_its_contents(parity):
    assert digest(parity, "<tasks/new>") != "built-in"


def test_an_edit_during_a_sweep_is_never_trained_as_the_built_in(parity, monkeypatch):
    planned = Files()
    module, _ = shipped.load_builtin(parity, "<tasks/parity>", planned)
    parity.write_text(parity.read_text() + "\nEDITED = True\n")
    assert shipped.load_builtin(parity, "<tasks/parity>", Files(planned.known))[0] is module
    monkeypatch.setattr(shipped, "_shipped_modules", {})  # as in a worker that starts only now
    with pytest.raises(InputError, match="edited during the sweep"):
        shipped.load_builtin(parity, "<tasks/parity>", Files(planned.known))
