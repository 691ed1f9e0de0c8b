import pytest

from runner import InputError
from runner.scheduling.naming import Naming
from runner.sources import MOST_BYTES, fingerprint


@pytest.fixture
def home(tmp_path, monkeypatch):
    for folder in ("a", "b", "depot"):
        (tmp_path / folder).mkdir()
    for folder in "ab":
        (tmp_path / folder / "data.csv").write_text(folder)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_two_files_of_one_name_get_two_names_that_last(home, monkeypatch):
    first = Naming({}, home / "depot")
    assert [first.named(f"{n}/data.csv").name for n in "ab"] == ["data.csv", "b/data.csv"]
    monkeypatch.chdir(home / "b")
    later = Naming(first.known, home / "depot")
    assert later.named("data.csv").name == "b/data.csv"
    assert later.named("../a/data.csv").name == "data.csv"


def test_a_moved_file_keeps_its_name(home):
    first = Naming({}, home / "depot")
    first.named("a/data.csv")
    (home / "a").rename(home / "c")
    assert Naming(first.known, home / "depot").named("c/data.csv").name == "data.csv"


def test_the_copy_outlasts_an_edit(home):
    source = Naming({}, home / "depot").named("a/data.csv")
    (home / "a/data.csv").write_text("edited")
    assert (source.path.name, source.path.read_text()) == ("data.csv", "a")


def test_a_file_past_the_limit_is_refused(home):
    with (home / "huge").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(InputError, match="the limit for a file"):
        fingerprint(home / "huge")
