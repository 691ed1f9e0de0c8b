"""A folder written in each format that has been in use. Never make these files again."""

from pathlib import Path

import pytest

import runner
from runner.store import Store

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def test_format_1_opens():
    with Store.open(FORMAT_1) as store:
        records = store.records()
        curves, weights = store.curves(records[0].key), store.weights(records[0].key)
        assert store.commands()[0].startswith("recurbench run -t chef")
    assert [record.outcome.status for record in records] == 2 * ["ok"] + 2 * ["not_applicable"]
    assert records[0].outcome.test.accuracy == 0.4134761904761905
    assert (len(curves.losses), curves.losses[0]) == (10, pytest.approx(1.129911))
    assert curves.probes[0].gradient_flow[0] == pytest.approx(0.29734856)
    assert sum(array.size for array in weights.values()) == records[0].outcome.parameters == 69
    assert list(runner.load(FORMAT_1)["seed"]) == [0, 1, 0, 1]
