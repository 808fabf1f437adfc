"""The plots. None shows an image, since the images may not be redistributed."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from . import guide, paper_a, paper_b
from .runs import BASELINE, CANDIDATES, PLAIN_OF
from .uncertainty import over_images

_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#888888"


def saved(figure: Figure, docs: Path, name: str, description: str) -> str:
    """Save a figure beside the page, and return the Markdown that shows it."""
    link = f"figures/papers-{name}.png"
    (docs / link).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(docs / link, dpi=90)
    return f"![{description}]({link})"


def beside_printed(runs: pd.DataFrame, printed: pd.DataFrame) -> Figure:
    figure = Figure((8, 3.6), layout="constrained")
    for axes, score in zip(figure.subplots(1, 2), paper_a.SCORES, strict=True):
        theirs = paper_a.typical(printed, score)
        for k, color, marker in ((paper_a.SHOWN_K, _BLUE, "o"), (runs["k"].max(), _ORANGE, "^")):
            ours = paper_a.typical(paper_a.single_starts(runs, k), score)
            axes.scatter(theirs, ours[theirs.index], 22, color, marker=marker, label=f"k = {k}")
        axes.axline((0, 0), slope=1, color=_GREY, linewidth=1, label="equal")
        axes.set(xlabel=f"printed {score}", ylabel=f"our {score}")
    figure.axes[0].legend()
    return figure


def mse_ratios(runs: pd.DataFrame) -> Figure:
    figure = Figure((9.5, 3.4), layout="constrained")
    panels = figure.subplots(1, len(paper_b.COORDINATES), sharex=True, sharey=True)
    rng = np.random.default_rng(0)
    for axes, (where, title) in zip(panels, paper_b.COORDINATES.items(), strict=True):
        for contrast, color, shift in (("full", _BLUE, -0.18), ("low", _ORANGE, 0.18)):
            part = runs[runs["contrast"] == contrast]
            ratios = np.array([paper_b.mse_ratios(part, where, name) for name in PLAIN_OF])
            heights = np.arange(len(ratios))[:, None] + shift + rng.uniform(-0.1, 0.1, ratios.shape)
            axes.scatter(ratios, heights, 6, color, alpha=0.5, lw=0, label=f"{contrast} contrast")
        axes.axvline(1, color=_GREY, linewidth=1)
        axes.set(title=f"in {title}", xscale="log")
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)),
            major_formatter="{x:g}",
            minor_formatter=NullFormatter(),
        )
    panels[0].set_yticks(range(len(PLAIN_OF)), list(PLAIN_OF))
    panels[0].invert_yaxis()
    figure.supxlabel("MSE, extended / plain (left of the line, the claim holds)", size="medium")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, markerscale=3
    )
    return figure


def gains(runs: pd.DataFrame) -> Figure:
    sets = guide.accuracies(runs)
    names = [name for name in CANDIDATES if name != BASELINE]
    figure = Figure((2.4 + 1.45 * len(sets), 6.2), layout="constrained")
    panels = figure.subplots(1, len(sets), sharey=True)
    for axes, (title, values) in zip(panels, sets.items(), strict=True):
        for height, name in enumerate(names):
            gain = over_images(values[name] - values[BASELINE])
            color = _BLUE if gain.low > 0 else _ORANGE if gain.high < 0 else _GREY
            axes.plot([gain.low, gain.high], [height, height], color=color)
            axes.plot(gain.mean, height, "o", color=color, markersize=4)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_title(title.replace(", ", "\n"), size="medium")
        axes.grid(axis="y", color="#eeeeee")
        axes.tick_params(axis="x", labelsize="small")
    panels[0].set_yticks(range(len(names)), names)
    panels[0].set_ylim(len(names) - 0.4, -0.6)
    figure.supxlabel(f"gain over {BASELINE}, with its 95% interval", size="medium")
    return figure
