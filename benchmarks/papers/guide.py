"""The evidence for the guide: every metric and representation against the default."""

import pandas as pd

from .data import PHOTOGRAPHS
from .page import table
from .people import TITLES
from .runs import BASELINE, CANDIDATES
from .uncertainty import over_images

RECOMMENDED = ("euclidean hsv-cone", "mahalanobis lab")


def accuracies(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return for each set of images a row for each image and a column for each configuration."""
    sets = {}
    for kind, part in runs.groupby("kind", sort=False):
        for measure in ("pri", "covering") if kind == PHOTOGRAPHS else ("dice",):
            values = part.pivot_table(measure, "image", "configuration")
            sets[f"{kind} ({len(values)}), {TITLES[measure]}"] = values[list(CANDIDATES)]
    return sets


def held_out_gains(values: pd.DataFrame) -> pd.Series:
    """Return each image's gain from the configuration that is best on all the other images."""
    chosen = (values.sum() - values).idxmax(axis=1)
    own = pd.Series({image: values.loc[image, name] for image, name in chosen.items()})
    return (own - values[BASELINE]).rename_axis("image")


def leaders(runs: pd.DataFrame) -> str:
    rows = []
    for title, values in accuracies(runs).items():
        means = values.mean()
        rows.append(
            {
                "images": title,
                BASELINE: f"{means[BASELINE]:.2f}",
                **{
                    f"gain of {name}": f"{over_images(values[name] - values[BASELINE]):+.3f}"
                    for name in RECOMMENDED
                },
                "the best": f"{means.idxmax()} {means.max():.2f}",
                "gain of the best, held out": f"{over_images(held_out_gains(values)):+.3f}",
            }
        )
    return table(rows)
