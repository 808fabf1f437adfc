"""Means with their uncertainty, and how they are written."""

from typing import NamedTuple

import numpy as np
import pandas as pd

RESAMPLES = 10_000


class Estimate(NamedTuple):
    """A mean over images with its 95% interval."""

    mean: float
    low: float
    high: float

    def __format__(self, style: str) -> str:
        return f"{self.mean:{style}} [{self.low:{style}}, {self.high:{style}}]"


def over_images(values: pd.Series) -> Estimate:
    """Bootstrap the mean over the index level "image", having averaged each image's values."""
    means = values.groupby("image").mean().dropna().to_numpy()
    resampled = np.random.default_rng(0).choice(means, (RESAMPLES, len(means))).mean(axis=1)
    return Estimate(means.mean(), *np.percentile(resampled, [2.5, 97.5]))


def over_seeds(values: pd.Series, style: str) -> str:
    """Write the mean of a value for each seed, with the least and the greatest."""
    return f"{values.mean():{style}} ({values.min():{style}}–{values.max():{style}})"


def rank_correlation(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """Return Spearman's correlation of each row with its like. It is NaN if either is constant."""
    both = first.notna() & second.notna()
    x, y = (frame[both].rank(axis=1) for frame in (first, second))
    x, y = (frame.sub(frame.mean(axis=1), axis=0) for frame in (x, y))
    return (x * y).sum(axis=1) / np.sqrt((x**2).sum(axis=1) * (y**2).sum(axis=1))
