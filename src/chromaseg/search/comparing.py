"""Running many configurations on one image or several, and ranking them."""

import itertools
import time
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from chromaseg.fitting import fit_pool
from chromaseg.image import ChannelAxis, ValueRange
from chromaseg.measurements.subject import Row
from chromaseg.metrics import metric_named
from chromaseg.notes import warn
from chromaseg.pixels import Pixels, Spacing, as_pixels
from chromaseg.pool import gather
from chromaseg.progress import report
from chromaseg.result import Result
from chromaseg.scores import HIGHER_IS_BETTER
from chromaseg.search.agreement import agreement, overlaps
from chromaseg.segmentation import Options, one_for_each, result_of
from chromaseg.settings import Settings
from chromaseg.tiles import Array

if TYPE_CHECKING:
    import pandas as pd

type Names = str | Iterable[str] | None

_IN_RGB = (
    *("euclidean", "cityblock", "chebyshev", "minkowski", "canberra"),
    *("chi-square", "squared-chord", "cosine", "mahalanobis"),
)
_EUCLIDEAN_IN = ("hsv", "ycbcr", "rgb-extended", "hsv-extended", "ycbcr-extended", "rgb+hsv+ycbcr")

PAPER_CONFIGURATIONS = (
    *((metric, "rgb") for metric in _IN_RGB),
    *((metric, "lab") for metric in ("euclidean", "cie94", "ciede2000")),
    *(("euclidean", representation) for representation in _EUCLIDEAN_IN),
)
"""(metric, representation): the twelve of Sanda Mahama et al., then six of Girish et al."""

SCORE_COLUMNS = {**HIGHER_IS_BETTER, "dice": True, "ari": True, "vi": False}
"""Whether higher is better, for each score that a comparison can hold."""

_CONFIGURATION = ["metric", "representation", "k"]


def _listed(given: Any, what: str) -> list[Any]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    if not (entries := list(given) if several else [given]):
        raise ValueError(f"The list of {what} is empty. Give at least one.")
    return entries


def configurations(
    pixels: Pixels,
    k: int | Iterable[int] = Settings.k,
    metrics: Names = None,
    representations: Names = None,
    **options: Unpack[Options],
) -> list[Settings]:
    """List the settings that `comparisons` runs on an image: those of the grid that suit it."""
    if {"metric", "representation"} & set(options):
        raise ValueError("A comparison takes lists: give metrics= and representations=.")
    pairs: Sequence[tuple[str, str | None]]
    if metrics is None and representations is None:
        pairs = PAPER_CONFIGURATIONS if pixels.color else [(metric, None) for metric in _IN_RGB]
    else:
        metrics = _listed(Settings.metric if metrics is None else metrics, "metrics")
        pairs = list(itertools.product(metrics, _listed(representations, "representations")))
    given: dict[str, Any] = {**options}
    grid, refusals = [], []
    for count, (metric, representation) in itertools.product(_listed(k, "k"), pairs):
        # Mistakes are refused here, so that only pairs that do not go together are skipped below.
        settings = Settings(count, **given)
        replace(settings, features=None).checked(pixels.channels, pixels.color)
        settings = replace(
            settings, metric=metric_named(metric).name, representation=representation
        )
        if representation is not None:
            replace(settings, representation=str(representation)).feature_names(pixels.channels)
        try:
            grid.append(settings.checked(pixels.channels, pixels.color))
        except ValueError as error:
            refusals.append(error)
    if not grid:
        raise ValueError(f"None of these configurations suits the image. {refusals[0]}")
    return list(dict.fromkeys(grid))


def _for_each(given: Any, names: list[Hashable], what: str) -> list[Any]:
    if isinstance(given, Mapping):
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"There is no {what} for the image {missing[0]!r}. Give one for each.")
        return [given[name] for name in names]
    return one_for_each(given, len(names), what)


def comparisons(
    images: Any,
    k: int | Iterable[int] = Settings.k,
    *,
    metrics: Names = None,
    representations: Names = None,
    reference: Any = None,
    mask: Any = None,
    channel_axis: ChannelAxis = "auto",
    value_range: ValueRange | None = None,
    spacing: Spacing | None = None,
    **options: Unpack[Options],
) -> Iterator[tuple[Row, Result]]:
    """Yield each row of `compare` with its result, as soon as it is made."""
    if isinstance(images, list | tuple):
        images = dict(enumerate(images))
    several = isinstance(images, Mapping)
    named: Mapping[Hashable, Any] = images if several else {0: images}
    names = _listed(named, "images")
    masks = _for_each(mask, names, "mask") if several else [mask]
    references = _for_each(reference, names, "reference") if several else [reference]
    grid = [
        entries if entries is None else _listed(entries, what)
        for what, entries in (("k", k), ("metrics", metrics), ("representations", representations))
    ]
    for index, (name, image) in enumerate(named.items()):
        pixels = as_pixels(
            image() if callable(image) else image,
            mask=masks[index],
            channel_axis=channel_axis,
            value_range=value_range,
            spacing=spacing,
        )
        chosen = configurations(pixels, *grid, **options)  # type: ignore[arg-type]
        for done, settings in enumerate(chosen, index * len(chosen)):
            report("Comparing", done, len(names) * len(chosen))
            row, result = _run(pixels, settings, references[index])
            yield {"image": name, **row} if several else row, result


def _run(pixels: Pixels, settings: Settings, reference: Array | None) -> tuple[Row, Result]:
    started = time.perf_counter()
    result = result_of(fit_pool(gather([pixels], settings)), pixels)
    seconds = time.perf_counter() - started
    row = {name: getattr(settings, name) for name in _CONFIGURATION} | result.scores._asdict()
    if reference is not None:
        row |= agreement(overlaps(result.labelled(), reference))._asdict()
    return row | {"seconds": seconds}, result


def compare(images: Any, k: int | Iterable[int] = Settings.k, **options: Any) -> "pd.DataFrame":
    """Segment with every configuration of a grid, and score each.

    Parameters
    ----------
    images : array or Image, or a list or a dict of them
        Each is fitted on its own. An entry may be a function that returns the image. With several
        there is an ``image`` column, which holds the key or the place in the list.
    k : int or several, default 4
    metrics, representations : names, optional
        Every pair of them that suits the image is run. Without either, the papers' 18 are run, or
        for an image that is not RGB their nine metrics on its channels. Without one, it is the
        default of `chromaseg.segment`.
    reference : labels, or one for each image, optional
        Adds ``dice``, ``ari`` and ``vi``. Pixels of 0 are not scored, unless there is only one
        other value. For Dice, each cluster joins the class that holds most of its pixels.
    mask : array, or one for each image, optional
    **options
        The other options of `chromaseg.segment`, the same for every row.

    Returns
    -------
    DataFrame
        ``metric, representation, k, intra, inter, mse, snr, seconds``. Euclidean RGB minimises
        ``mse`` by construction, so neither that nor ``snr`` says which row is best.

    Examples
    --------
    >>> import numpy as np
    >>> compare(np.uint8([[0, 10, 200, 210]]), [2, 3], metrics="cityblock")["k"].tolist()
    [2, 3]
    """
    import pandas as pd

    found = [(row, result.notes) for row, result in comparisons(images, k, **options)]
    warn(dict.fromkeys(note for _, notes in found for note in notes))
    return pd.DataFrame([row for row, _ in found])


def per_image(table: "pd.DataFrame") -> "list[pd.DataFrame]":
    """Split a comparison into the rows of each image."""
    if "image" not in table:
        return [table]
    return [group for _, group in table.groupby("image", sort=False)]


def best_rows(table: "pd.DataFrame") -> dict[str, Hashable]:
    """Return the index of the best row for each score in a comparison: the first, if several tie."""
    return {
        column: table[column].idxmax() if higher else table[column].idxmin()
        for column, higher in SCORE_COLUMNS.items()
        if column in table and table[column].notna().any()
    }


def best_cells(table: "pd.DataFrame") -> set[tuple[Hashable, str]]:
    """Return the row and column of each score's best value on each image."""
    return {(row, name) for part in per_image(table) for name, row in best_rows(part).items()}


def summarize_comparison(table: "pd.DataFrame") -> "pd.DataFrame":
    """Say which configuration suits a set of images: a row for each, the best first.

    ``rank`` is a configuration's place within an image, from 1, averaged over images and over the
    scores in ``ranked_by``: dice, ari and vi where there is a reference, and otherwise inter,
    the only score that was found to follow references. The rest favour Euclidean RGB. The
    other columns are means over the ``images`` that the configuration ran on.
    """
    judges = ["dice", "ari", "vi"]
    if "dice" not in table or table["dice"].isna().any():
        judges = ["inter"]
    within = table.groupby(table["image"] if "image" in table else [0] * len(table))
    places = sum(within[name].rank(ascending=not SCORE_COLUMNS[name]) for name in judges)
    grouped = table.assign(rank=places / len(judges)).groupby(_CONFIGURATION, sort=False)
    summary = grouped[["rank", *(name for name in (*SCORE_COLUMNS, "seconds") if name in table)]]
    return (
        summary.mean()
        .assign(images=grouped.size(), ranked_by=", ".join(judges))
        .sort_values(["images", "rank"], ascending=[False, True], kind="stable")
        .reset_index()
    )
