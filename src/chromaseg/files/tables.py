"""Writing tables as CSV."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chromaseg.files.atomic import atomic

if TYPE_CHECKING:
    import pandas as pd


def _cell(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return ""
    # A spreadsheet would run such text as a formula. An apostrophe keeps it text.
    if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value


def write_rows(
    path: str | PathLike[str], columns: Sequence[str], rows: Iterable[Mapping[str, Any]]
) -> None:
    """Write rows as they come. A row that lacks a column leaves its cell empty."""
    with (
        atomic(Path(path)) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def rows_of(table: "pd.DataFrame") -> Iterable[dict[str, Any]]:
    columns = list(map(str, table.columns))
    return (
        dict(zip(columns, row, strict=True)) for row in table.itertuples(index=False, name=None)
    )


def write_csv(path: str | PathLike[str], table: "pd.DataFrame") -> None:
    """Write a table as UTF-8 CSV, in which no name can act as a spreadsheet formula.

    An index is written only if it has a name, as after ``groupby``.
    """
    table = (
        table.reset_index(allow_duplicates=True)
        if set(table.index.names) - {None, *table.columns}
        else table
    )
    table = table.astype(object).where(table.notna(), None)
    write_rows(path, list(map(str, table.columns)), rows_of(table))
