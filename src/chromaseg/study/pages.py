"""Self-contained web pages: the report of a study, and a comparison."""

import base64
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import PIL.Image

from chromaseg.classes import UNCLASSIFIED
from chromaseg.files.atomic import atomic
from chromaseg.jit import Bytes
from chromaseg.model import Model
from chromaseg.preview import Preview
from chromaseg.scores import HIGHER_IS_BETTER
from chromaseg.search.comparing import SCORE_COLUMNS, best_cells, per_image, summarize_comparison

if TYPE_CHECKING:
    import pandas as pd

THUMBNAIL_SIDE = 240


def _address(picture: Bytes) -> str:
    buffer = io.BytesIO()
    PIL.Image.fromarray(picture).save(buffer, "JPEG", quality=75)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def thumbnails(preview: Preview) -> list[str]:
    """Return the image and its labels as addresses that hold the pictures themselves."""
    small = preview.reduced(THUMBNAIL_SIDE)
    return [_address(small.picture), _address(small.painted())]


def shown(value: Any) -> str:
    """Round a number as the pages and the dock show it."""
    if isinstance(value, str | bool):
        return str(value)
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e18 else f"{value:.4g}"


def _write_page(path: Path, template: str, **values: Any) -> None:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("chromaseg.study"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["number"] = shown
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        file.writelines(pages.get_template(template).generate(**values))


def write_report(
    path: Path,
    model: Model,
    methods: str,
    records: Iterable[Mapping[str, Any]],
    count: int,
    failed: Mapping[str, str],
    flagged: Mapping[str, list[str]],
    notes: Sequence[str],
) -> None:
    """Write the report of a study, reading its ``count`` records one at a time."""
    _write_page(
        path,
        "report.html",
        model=model,
        colors={entry.label: entry.color for entry in (*model.classes, UNCLASSIFIED)},
        methods=methods,
        records=records,
        count=count,
        failed=failed,
        flagged=flagged,
        notes=notes,
        higher=HIGHER_IS_BETTER,
    )


def verdict(table: "pd.DataFrame") -> str:
    """Say which configuration of a comparison ranks first."""
    first = summarize_comparison(table).iloc[0]
    return (
        f"By {first.ranked_by} over {first.images} image(s), the first is "
        f"{first.metric} in {first.representation} with k={first.k}."
    )


def write_comparison(
    path: Path, table: "pd.DataFrame", pictures: Sequence[list[str]], failed: Mapping[str, str]
) -> None:
    """Write a comparison as a sortable table. ``pictures`` has the `thumbnails` of each row."""
    table = table.reset_index(drop=True)
    summary = summarize_comparison(table) if len(per_image(table)) > 1 else table[:0]
    _write_page(
        path,
        "comparison.html",
        rows=zip(table.to_dict("records"), pictures, strict=True),
        columns=list(table.columns),
        best=best_cells(table),
        summary=summary.to_dict("records"),
        higher=SCORE_COLUMNS,
        failed=failed,
    )
