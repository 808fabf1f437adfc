"""Every generated block of the page, by the name in its marker comments."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from . import figures, guide, paper_a, paper_b, people
from .measuring import Measurements
from .runs import Grid


def _listed(values: tuple[int, ...]) -> str:
    return ", ".join(map(str, values))


def _extent(found: Measurements, grid: Grid) -> str:
    images = found.paper_b.groupby("kind", sort=False)["image"].nunique()
    return "\n".join(
        [
            f"- Images: {', '.join(f'{kind} ({count})' for kind, count in images.items())}.",
            f"- Paper A: k = {_listed(grid.a_ks)}; {grid.seeds} seeds; {len(found.paper_a):,} fits.",
            f"- Paper B: {grid.seeds} seeds of {grid.pairs:,} pairs of pixels; "
            f"k = {_listed(grid.b_ks)}; {len(found.paper_b):,} default fits.",
            f"- Guide: k = {_listed(grid.guide_ks)}; {len(found.candidates):,} default fits.",
        ]
    )


def blocks(
    found: Measurements, printed: pd.DataFrame | None, grid: Grid, docs: Path
) -> dict[str, str]:
    """Return the text of each block, and save the figures that it shows."""
    a, b = found.paper_a, found.paper_b

    def with_printed(write: Callable[[pd.DataFrame, pd.DataFrame], str]) -> str:
        return "*Skipped: no printed tables.*" if printed is None else write(a, printed)

    def printed_figure(runs: pd.DataFrame, theirs: pd.DataFrame) -> str:
        figure = figures.beside_printed(runs, theirs)
        return figures.saved(figure, docs, "printed", "Our scores against the printed ones")

    return {
        "extent": _extent(found, grid),
        "a-figure": with_printed(printed_figure),
        "a-by-k": with_printed(paper_a.by_k),
        "a-by-configuration": with_printed(paper_a.by_configuration),
        "a-by-image": with_printed(paper_a.by_image),
        "a-scatter": with_printed(paper_a.scatter_within),
        "a-lab": paper_a.win_counts(a, printed, paper_a.LAB),
        "a-four": paper_a.win_counts(a, printed, paper_a.FAVOURED),
        "a-places": paper_a.mean_places(a, printed),
        "people": people.ranking(a, found.yardsticks),
        "prediction": people.prediction(a),
        "choosing": people.choosing(a),
        "b-distance": paper_b.sensitivity(found.sensitivity, "distance"),
        "b-response": paper_b.sensitivity(found.sensitivity, "response"),
        "b-figure": figures.saved(figures.mse_ratios(b), docs, "mse", "MSE, extended over plain"),
        **{f"b-{where}": paper_b.errors(b, where) for where in paper_b.COORDINATES},
        "b-dice": paper_b.accuracy(b, "dice") if "dice" in b else "*Skipped: no stain masks.*",
        "b-pri": paper_b.accuracy(b, "pri"),
        "guide-figure": figures.saved(
            figures.gains(found.candidates), docs, "guide", "Each configuration against the default"
        ),
        "guide": guide.leaders(found.candidates),
    }
