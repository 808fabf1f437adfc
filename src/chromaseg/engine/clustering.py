"""What a set of centres makes of a cloud."""

import math
from typing import NamedTuple

import numpy as np

from chromaseg.engine.lloyd import nearest
from chromaseg.engine.reduce import Cloud
from chromaseg.jit import Bytes, Floats
from chromaseg.metrics import Metric


class Clustering(NamedTuple):
    """Centres of shape (k, features), with estimates of each cluster's weight and total cost."""

    centers: Floats
    sizes: Floats
    costs: Floats
    squares: Floats
    """The weighted sums of the squared costs."""


def described(
    cloud: Cloud, centers: Floats, metric: Metric, p: float
) -> tuple[Clustering, Bytes, Floats]:
    """Return the clustering, with each point's label and weighted cost."""
    labels, costs = nearest(cloud.points, centers, metric, p)
    weighted = costs * cloud.weights
    sums = (
        np.bincount(labels, part, len(centers))
        for part in (cloud.weights, weighted, weighted * costs)
    )
    return Clustering(centers, *sums), labels, weighted


def merging_costs(centers: Floats, sizes: Floats) -> Floats:
    """Return how much joining each two clusters would add to their squared distances (Ward)."""
    room = 1 / np.maximum(sizes, 1e-300)
    costs = ((centers[:, None] - centers) ** 2).sum(axis=2) / (room[:, None] + room)
    np.fill_diagonal(costs, math.inf)
    return costs
