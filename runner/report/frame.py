"""Results as a pandas DataFrame, for notebooks and scripts."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from runner.contracts.errors import InputError
from runner.records import Record
from runner.report.fields import curve_fields, pair_row, run_rows
from runner.report.summary import Pair, summarise
from runner.store import Store

if TYPE_CHECKING:
    from runner.report.style import Chart


class Results(pd.DataFrame):
    """A row for each run, with the exported fields. Any selection of rows keeps these methods."""

    _metadata = ["folder"]  # noqa: RUF012 (pandas copies these attributes to derived frames)
    folder: Path

    @property
    def _constructor(self) -> type["Results"]:
        return Results

    def summary(self) -> pd.DataFrame:
        """A row for each pair of task and architecture among these runs."""
        with Store.open(self.folder) as store:
            return pd.DataFrame(map(pair_row, self._pairs(store)))

    def curves(self) -> pd.DataFrame:
        """The series of these runs, under the same index."""
        with Store.open(self.folder) as store:
            rows = [curve_fields(store.curves(key)) for key in self._keys()]
        return pd.DataFrame(rows, self.index)

    def figures(self, *, detail: bool = False) -> dict[str, "Chart"]:
        """The report's charts for these runs, by name. `detail` adds those of each single pair."""
        from runner.report.gallery import Gallery  # a table alone should not wait for matplotlib

        with Store.open(self.folder) as store:
            pairs = self._pairs(store)
            exhibits = Gallery(store, pairs, pairs if detail else ()).all()
            return {exhibit.name: exhibit.chart for exhibit in exhibits}

    def _keys(self) -> list[str]:
        if len(self) and "key" not in self:
            raise InputError("This needs the column `key`: select rows first, and columns after.")
        return list(self["key"]) if len(self) else []

    def _pairs(self, store: Store) -> list[Pair]:
        return summarise(store.lookup(dict.fromkeys(self._keys())))


def frame(folder: Path | str, records: Iterable[Record] | None = None) -> Results:
    """The runs in `folder`, or only `records` among them."""
    if records is None:
        with Store.open(Path(folder)) as store:
            records = store.records()
    results = Results(run_rows(summarise(records)))
    results.folder = Path(folder).absolute()
    return results
