"""Tables as text for a spreadsheet."""

import csv
import io
import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from chromaseg.files import FilePath
from chromaseg.files.atomic import atomic
from chromaseg.notes import check_kind

if TYPE_CHECKING:
    import pandas as pd


def _cell(value: Any) -> Any:
    if isinstance(value, bool):  # R would take Python's spelling for text.
        return "TRUE" if value else "FALSE"
    if isinstance(value, float) and math.isnan(value):
        return ""
    # A spreadsheet would run such text as a formula. An apostrophe keeps it text.
    if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value


@contextmanager
def _created(path: FilePath) -> Iterator[TextIO]:
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


def _write(path: FilePath, rows: Iterable[Iterable[Any]]) -> None:
    with _created(path) as file:
        csv.writer(file).writerows(map(_cell, row) for row in rows)


def tab_separated(rows: Iterable[Iterable[Any]]) -> str:
    """Return rows as a spreadsheet takes them from the clipboard."""
    text = io.StringIO()
    csv.writer(text, csv.excel_tab).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def write_rows(path: FilePath, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows as they come. A row that lacks a column leaves its cell empty."""
    _write(path, chain([columns], (map(row.get, columns) for row in rows)))


def _heading(path: Path) -> list[str]:
    with path.open(encoding="utf-8", newline="") as file:
        return next(csv.reader(file))


def join_tables(path: FilePath, first: str, parts: Iterable[Path]) -> None:
    """Write the rows of files from `write_csv` under one heading, without reading their numbers."""
    headings = {part: _heading(part) for part in parts}
    columns = list(dict.fromkeys(chain([first], *headings.values())))
    with _created(path) as file:
        (writer := csv.DictWriter(file, columns)).writeheader()
        for part, own in headings.items():
            with part.open(encoding="utf-8", newline="") as source:
                next(csv.reader(source))
                if own == columns:
                    shutil.copyfileobj(source, file)
                else:
                    writer.writerows(csv.DictReader(source, own))


def write_csv(path: FilePath, table: "pd.DataFrame | pd.Series") -> None:
    """Write a table as UTF-8 CSV, in which no name can act as a spreadsheet formula.

    An index is written only if it has a name, as after ``groupby``.
    """
    import pandas as pd

    table = table.to_frame() if isinstance(table, pd.Series) else table
    check_kind(table, pd.DataFrame, "The path comes first.")
    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    rows = table.astype(object).where(table.notna(), None).itertuples(index=False, name=None)
    _write(path, chain([map(str, table.columns)], rows))
