"""Text to cells, which stay in DuckDB until a column is asked for."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

import duckdb
import numpy as np

from runner.contracts.errors import InputError
from runner.contracts.task import Array
from runner.data.files import read_text

Separator: TypeAlias = Literal["comma", "semicolon", "tab", "pipe", "space"]
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
MOST_MB = 200

_SPLIT = """
    create table sheet as from read_csv(
        $path, all_varchar = true, null_padding = true, header = false, parallel = false,
        quote = '"', escape = '"', comment = ''{}
    )
"""


class Sheet:
    """A file's cells, trimmed. Rows are numbered from 0, passing over blank lines."""

    def __init__(self, file: Path, separator: Separator | None, encoding: str | None) -> None:
        self.file, self.separator, self.encoding = file, separator, encoding
        text = re.sub(r"\n\s*\n", "\n", f"\n{read_text(file, encoding, MOST_MB)}\n")[1:]
        self.lines = text.count("\n")
        self.tail = text[-1000:]
        self.database = duckdb.connect(config={"threads": 1, "temp_directory": ""})
        self.database.execute("set enable_progress_bar = false")
        with TemporaryDirectory() as folder:
            copy = Path(folder, "table.csv")
            copy.write_text(text, "utf-8", newline="\n")
            del text
            delimiter = f", delim = '{SEPARATORS[separator]}'" if separator else ""
            try:
                self.database.execute(_SPLIT.format(delimiter), {"path": str(copy)})
            except duckdb.Error as error:
                found = re.search(r"Line: (\d+)", str(error))
                place = f", line {self._file_line(int(found[1]) - 1)}," if found else ""
                raise InputError(
                    f"{file.name}{place} cannot be split into columns. Look for a stray quote or "
                    "an extra cell, or name the separator, as in separator=semicolon."
                ) from None
        # DuckDB's own names, column0 and so on: none of the user's text enters a query.
        self._columns = self.database.table("sheet").columns
        self.width = len(self._columns)
        self.height = int(self.ask("count(*)")[0])
        if self.width > 1:  # in a lone column, "" is a missing value and not an empty row
            empty = " and ".join(f"{self.cell(column)} = ''" for column in range(self.width))
            self.database.execute(f"delete from sheet where {empty}")

    def cell(self, column: int) -> str:
        """The SQL for a column's cells."""
        return f"trim(coalesce({self._columns[column]}, ''))"

    def ask(self, expression: str, where: str = "true", **parameters: Any) -> Array:
        query = f"select {expression} as answer from sheet where {where}"
        return np.asanyarray(self.database.execute(query, parameters).fetchnumpy()["answer"])

    def rows(self, where: str) -> dict[int, list[str]]:
        """Whole rows, by number."""
        query = f"select rowid, * from sheet where {where}"
        found = self.database.execute(query).fetchall()
        return {row: [" ".join((cell or "").split()) for cell in cells] for row, *cells in found}

    def refuse(self, row: int, cause: str) -> InputError:
        """An error that names the row's line in the file."""
        # DuckDB drops some title lines and a cell may hold line breaks, so count from the end.
        cells = f"concat({', '.join(self._columns)})"
        breaks = f"sum(length({cells}) - length(replace({cells}, chr(10), '')))"
        to_end = self.height - row + int(self.ask(breaks, f"rowid >= {row}")[0])
        return InputError(f"{self.file.name}, line {self._file_line(self.lines - to_end)}: {cause}")

    def lines_of(self, rows: Array) -> Array:
        """The line of each row in the file, where no cell holds a line break."""
        return self._filled_lines().take(self.lines - self.height + rows)

    def _file_line(self, index: int) -> int:
        return int(self._filled_lines().take(index, mode="clip"))

    def _filled_lines(self) -> Array:
        """The numbers of the file's lines that are not blank."""
        lines = read_text(self.file, self.encoding, MOST_MB).split("\n")
        return np.flatnonzero([bool(line.strip()) for line in lines]) + 1
