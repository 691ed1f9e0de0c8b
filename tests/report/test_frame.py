from dataclasses import replace

import pytest

from runner import InputError, load
from runner.report.frame import frame
from runner.sources import Source
from runner.store import StoredRun, Writer
from tests.report.invented import curves, seeds, stored

RNN, GRU = seeds(1.0, 0.5, 0.5), seeds(0.9, architecture="gru")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("frame"), [(each, curves()) for each in RNN + GRU])


def test_results_are_a_table_of_runs(folder):
    assert load(folder).accuracy.tolist() == [1.0, 0.5, 0.5, 0.9]
    assert frame(folder, GRU).accuracy.tolist() == [0.9]
    assert "<table" in load(folder)._repr_html_()


def test_a_selection_of_rows_keeps_its_summary_curves_and_figures(folder):
    results = load(folder).query("architecture == 'gru'")
    assert results.summary()["median"].tolist() == [0.9]
    assert results.curves().loc[3, "checkpoints"] == [0, 200]
    learning = results.figures()["recall-delay-19-learning"]
    assert [text.get_text() for text in learning.legends[0].texts] == ["gru"]
    assert learning._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("method", ["summary", "curves", "figures"])
def test_a_selection_of_columns_says_which_one_it_lacks(folder, method):
    with pytest.raises(InputError, match="column `key`"):
        getattr(load(folder)[["task", "accuracy"]], method)()


def test_a_table_keeps_its_summary_after_its_runs_are_outdated(tmp_path):
    with Writer.exclusive(tmp_path) as writer:
        writer.begin(["run"], [Source("<cells:Mine>", "/cells.py", "old")])
        writer.add([StoredRun(replace(GRU[0], sources={"<cells:Mine>": "old"}), 1, 0, {})], {})
        before = load(tmp_path)
        writer.begin(["run"], [Source("<cells:Mine>", "/cells.py", "new")])
    assert load(tmp_path).empty
    assert before.summary()["median"].tolist() == [0.9]
