import csv
import io
import json
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt

from runner import InputError
from runner.records import Curves
from runner.report.export import export
from tests.report.invented import (
    AWKWARD,
    awkward_runs,
    curves,
    diverged,
    run,
    seeds,
    stored,
    unscored,
)

FIELDS = """task architecture seed lr optimizer clip truncate selected status reason engine
parameters steps train_seconds train_loss loss accuracy exact_match perplexity mse baseline solved
held_out accuracy_by_length grad_norm_max clipped_share""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    runs = [
        *[(each, curves()) for each in seeds(1.0, 0.5, outcome={"accuracy_by_length": {40: 0.75}})],
        (diverged(seed=2), curves(after=np.inf)),
        (run(0.2, lr=0.01), curves()),
        (unscored("not_applicable", "it reads the future", architecture="birnn"), Curves()),
    ]
    return stored(tmp_path_factory.mktemp("plain"), runs)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("awkward"), awkward_runs())


def text(*arguments, **options):
    return "".join(export(*arguments, **options))


def test_json_has_every_field_of_every_run(folder):
    rows = json.loads(text(folder))
    assert all(set(FIELDS) <= set(row) for row in rows)
    assert [row["selected"] for row in rows[:4]] == [True, True, True, False]
    assert [row["accuracy"] for row in rows] == [1.0, 0.5, 0.125, 0.2, None]
    assert (rows[0]["accuracy_by_length"], rows[0]["mse"]) == ({"40": 0.75}, None)
    assert (rows[-1]["status"], rows[-1]["steps"]) == ("not_applicable", None)


def test_curves_are_strict_json_even_after_an_overflow(folder):
    rows = json.loads(text(folder, curves=True), parse_constant=pytest.fail)
    assert rows[0]["losses"] == pytest.approx(curves().losses)
    assert rows[0]["grad_norms"] == pytest.approx(curves().grad_norms)
    assert rows[0]["gradient_flow"][0][:2] == pytest.approx([3, 2.7])
    assert (rows[2]["gradient_flow"][1][:2], rows[-1]["losses"]) == ([3, None], None)


def test_the_summary_has_a_row_for_each_pair(folder):
    rnn, birnn = json.loads(text(folder, summary=True))
    assert (rnn["scores"], rnn["median"], rnn["lr"]) == ([1.0, 0.5, 0.125], 0.5, 0.003)
    assert (rnn["solved"], rnn["seeds"], rnn["diverged"], birnn["median"]) == (1, 3, 1, None)


@pytest.mark.parametrize("summary", [False, True])
def test_csv_holds_the_same_values_as_json(folder, summary):
    table = csv.DictReader(io.StringIO(text(folder, "csv", summary=summary)))
    for line, row in zip(table, json.loads(text(folder, summary=summary)), strict=True):
        for name, value in row.items():
            cell = line[name] if isinstance(value, str) else json.loads(line[name] or "null")
            assert cell == value


@pytest.mark.parametrize("options", [{"format": "csv"}, {"summary": True}])
def test_curves_are_refused_where_they_would_be_dropped(folder, options):
    with pytest.raises(InputError, match="--curves"):
        text(folder, curves=True, **options)


@pytest.mark.parametrize("format", ["json", "csv", "markdown", "latex"])
def test_an_empty_store_exports_no_rows(tmp_path, format):
    assert text(stored(tmp_path, []), format, summary=True).split() in ([], ["[", "]"])


def test_a_formula_stays_text_in_csv(awkward):
    rows = csv.DictReader(io.StringIO(text(awkward, "csv")))
    assert [row["architecture"] for row in rows][:4] == ["<script>", "'=1+1", r"$\x$", "a_b&c"]


@pytest.mark.parametrize("name", [*AWKWARD, "a|b", "*a*", "'[a](b)'", "`a`", "a&amp;b", "~~a~~"])
def test_a_markdown_reader_gets_each_name_back(tmp_path, name):
    table = text(stored(tmp_path, [(run(architecture=name), Curves())]), "markdown", summary=True)
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(table)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert all(part.type == "text" for cell in cells for part in cell)
    assert name in ["".join(part.content for part in cell) for cell in cells]


@pytest.mark.parametrize("summary", [False, True])
def test_latex_has_no_live_special_character(awkward, summary):
    lines = text(awkward, "latex", summary=summary).splitlines()
    columns = len(re.search(r"\{tabular\}\{(\w+)\}", lines[1])[1])
    rows = [line.removesuffix(r" \\").split(" & ") for line in lines if line.endswith(r" \\")]
    assert {len(row) for row in rows} == {columns}
    assert [row[1] for row in rows[1:5]] == [
        r"\textless{}script\textgreater{}",
        "=1+1",
        r"\$\textbackslash{}x\$",
        r"a\_b\&c",
    ]
    assert not re.search(r"(?<!\\)[$_#<>]|\\x", "\n".join(lines))
