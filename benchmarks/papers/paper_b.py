"""Paper B: the tables for its three claims."""

import numpy as np
import pandas as pd

from .data import PHOTOGRAPHS
from .page import table
from .runs import PAPER_B, PLAIN_OF
from .uncertainty import over_images, over_seeds

COORDINATES = {"rgb": "RGB", "space": "the plain space", "features": "own features"}


def sensitivity(rows: pd.DataFrame, experiment: str) -> str:
    lines = []
    chosen = rows[rows["experiment"] == experiment]
    for (metric, name), seeds in chosen.groupby(["metric", "representation"], sort=False):
        compared = {
            "pairs above plain": f"{seeds['larger'].mean():.0%}",
            "ratio to plain": over_seeds(seeds["ratio"], ".2f"),
            "allowing for 9 features": f"{seeds['per feature'].mean():.2f}",
            "allowing for scale": over_seeds(seeds["per scale"], ".2f"),
        }
        lines.append(
            {"metric": metric, "representation": name, "median": f"{seeds['median'].mean():.2f}"}
            | (compared if name in PLAIN_OF else dict.fromkeys(compared, ""))
        )
    return table(lines)


def wide(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return a column of the runs for each representation, by image and k."""
    named = runs.assign(image=runs["kind"] + "/" + runs["image"])
    return named.pivot(index=["image", "k"], columns="representation", values=column)


def gains(runs: pd.DataFrame, column: str, name: str) -> pd.Series:
    """Return a column for an extended representation, less that for its plain one."""
    values = wide(runs, column)
    return values[name] - values[PLAIN_OF[name]]


def mse_ratios(runs: pd.DataFrame, where: str, name: str) -> pd.Series:
    values = wide(runs, f"mse {where}")
    return values[name] / values[PLAIN_OF[name]]


def errors(runs: pd.DataFrame, where: str) -> str:
    """Compare MSE and SNR in one set of coordinates, extended against plain."""
    rows = []
    sets = runs.assign(images=np.where(runs["kind"] == PHOTOGRAPHS, PHOTOGRAPHS, "stains"))
    for name in PLAIN_OF:
        for (images, contrast), part in sets.groupby(["images", "contrast"]):
            ratios, snr = mse_ratios(part, where, name), gains(part, f"snr {where}", name)
            rows.append(
                {"representation": name, "images": images, "contrast": contrast}
                | {
                    "lower MSE": f"{(ratios < 1).sum()} of {len(ratios)}",
                    "median MSE ratio": f"{ratios.median():.2f}",
                    "higher SNR": f"{(snr > 0).sum()} of {len(snr)}",
                    "SNR gain, dB": f"{over_images(snr):+.2f}",
                }
            )
    return table(rows)


def accuracy(runs: pd.DataFrame, measure: str) -> str:
    """Give the plain representations' accuracy, and what extending them adds."""
    rows = []
    for (kind, contrast), part in runs.dropna(subset=measure).groupby(["kind", "contrast"]):
        row = {"images": f"{kind} ({part['image'].nunique()})", "contrast": contrast}
        for name in PAPER_B:
            if name in PLAIN_OF:
                row[f"gain of {name}"] = f"{over_images(gains(part, measure, name)):+.3f}"
            else:
                row[name] = f"{wide(part, measure)[name].mean():.2f}"
        rows.append(row)
    return table(rows)
