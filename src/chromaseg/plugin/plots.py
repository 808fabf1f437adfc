"""Plots that explain a result. They are drawn off the GUI thread, as pictures."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from chromaseg.engine.colors import colors_at
from chromaseg.engine.sampling import sample_indices
from chromaseg.features import ranking
from chromaseg.jit import Bytes
from chromaseg.pool import Pool, gather
from chromaseg.result import Result
from chromaseg.search.auto_k import MAX_AUTO_K, curve_for

_POINTS = 3000
_drawing = threading.Lock()  # matplotlib's fonts are shared between figures.


def _pool(result: Result, **changes: Any) -> Pool:
    pixels = replace(result.pixels, stated_range=result.value_range)
    return gather([pixels], replace(result.model.settings, **changes))


def _cloud(result: Result) -> Callable[[Any], None]:
    model, view = result.model, result.application.view
    block = view.read_for_fit()[0].prepared
    colors = colors_at(block, view.prepared_range, sample_indices(block, _POINTS, 0))
    points, centers = model.space.points(colors), model.points.T
    names: Any = model.feature_names if model.space.whitening is None and len(points) <= 2 else None
    if len(points) > 2:
        axes = np.linalg.eigh(np.cov(points))[1][:, :-3:-1].T
        points, centers = axes @ points, axes @ centers
    elif len(points) == 1:
        points = np.vstack([points, np.random.default_rng(0).random(points.shape)])
        centers = np.vstack([centers, np.full(model.k, 0.5)])
    shown = (
        colors[:3].T
        if model.color
        else np.repeat(colors[: model.channels].mean(axis=0)[:, None], 3, 1)
    ).clip(0, 1)

    def draw(plot: Any) -> None:
        plot.set_facecolor("#808080" if model.color else "#5b7288")
        plot.scatter(*points, s=5, c=shown, linewidths=0)
        for entry in model.classes:
            for x, y in centers.T[np.array(entry.clusters) - 1]:
                box = {"boxstyle": "circle,pad=0.2", "fc": entry.color, "ec": "white"}
                plot.text(
                    x,
                    y,
                    entry.label,
                    bbox=box,
                    ha="center",
                    va="center",
                    color="black" if sum(entry.rgb) > 1.4 else "white",
                )
        labels = (
            [*names, ""]
            if names
            else [f"main direction in {model.representation}", "second direction"]
        )
        plot.set(xlabel=labels[0], ylabel=labels[1], xticks=[], yticks=[])

    return draw


def _k_curve(result: Result) -> Callable[[Any], None]:
    curve = curve_for(_pool(result, k=MAX_AUTO_K))

    def draw(plot: Any) -> None:
        plot.plot(curve.ks, curve.values, "o-", color="#56b4e9", markersize=4)
        plot.axvline(curve.k, color="#e69f00")
        plot.set(
            xlabel=f"k (auto chooses {curve.k})",
            ylabel=curve.criterion,
            xticks=list(curve.ks)[:: 1 + len(curve.ks) // 13],
        )

    return draw


def _ranking(result: Result) -> Callable[[Any], None]:
    table = ranking(_pool(result, features=None, standardize=False, metric="euclidean"))[:15][::-1]
    colors = [
        "#56b4e9" if name in result.model.feature_names else "#808080" for name in table.feature
    ]

    def draw(plot: Any) -> None:
        plot.barh(table.feature, np.minimum(table.cv, 1e3), color=colors)
        plot.set(xlabel="coefficient of variation (blue: kept)")

    return draw


PLOTS = {
    "Colour cloud and centres": _cloud,
    "Choice of k": _k_curve,
    "Ranking of features": _ranking,
}


def render(kind: str, result: Result, size: tuple[int, int], density: float, ink: str) -> Bytes:
    """Return a plot as an RGBA picture with a clear background."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    draw = PLOTS[kind](result)
    with _drawing:
        figure = Figure(
            (size[0] / 80, size[1] / 80), dpi=80 * density, layout="constrained", facecolor="none"
        )
        canvas, plot = FigureCanvasAgg(figure), figure.add_subplot(facecolor="none")
        draw(plot)
        plot.tick_params(colors=ink)
        plot.spines[:].set_color(ink)
        for axis in plot.xaxis, plot.yaxis:
            axis.label.set_color(ink)
        canvas.draw()
        return np.array(canvas.buffer_rgba())
