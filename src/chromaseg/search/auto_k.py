"""Choosing the number of clusters."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from chromaseg.engine.kmeans import cluster
from chromaseg.engine.reduce import Cloud
from chromaseg.engine.steps import nearest
from chromaseg.image import ChannelAxis, Image, ValueRange
from chromaseg.pixels import Spacing, as_pixels
from chromaseg.pool import Pool, gather
from chromaseg.progress import report
from chromaseg.segmentation import Options
from chromaseg.settings import Settings
from chromaseg.space import fit_space, unfitted_space
from chromaseg.survey import survey
from chromaseg.tiles import Array

MAX_AUTO_K = 12


@dataclass(frozen=True)
class KCurve:
    """The criterion at each k that was tried, and the k at which it is highest."""

    k: int
    ks: tuple[int, ...]
    values: tuple[float, ...]
    criterion: str
    """A label for the axis of the values."""


def curve_for(pool: Pool) -> KCurve:
    """Cluster the colours of a pool at each k, and rate the outcomes."""
    settings = pool.settings
    colors, weights = survey(pool).cloud()
    space = unfitted_space(settings, pool.channels, pool.scale.value_range)
    space, points = fit_space(space, colors, weights)
    ks, values = [1], [0.0]
    for k in range(2, MAX_AUTO_K + 1):
        report("Choosing k", k - 2, MAX_AUTO_K - 1)
        rng = np.random.default_rng(settings.seed)
        centers, cloud = cluster(Cloud(points, weights), k, space.metric, settings.p, rng)
        if len(centers) < k:
            break
        costs = nearest(cloud.points, centers[:, None].copy(), space.metric, settings.p)[1]
        own, other = np.sort(space.metric.distance(costs, settings.p), axis=0)[:2]
        ks.append(k)
        values.append(float(np.average(1 - own / other, weights=cloud.weights)))
    return KCurve(ks[int(np.argmax(values))], tuple(ks), tuple(values), "silhouette")


def choose_k(
    image: Array | Image,
    *,
    mask: Array | None = None,
    channel_axis: ChannelAxis = "auto",
    value_range: ValueRange | None = None,
    spacing: Spacing | None = None,
    **options: Unpack[Options],
) -> KCurve:
    """Return the k that ``segment(image, "auto")`` uses with these options, and its curve.

    >>> choose_k(np.uint8([[0, 0, 100, 100, 200, 200]])).k
    3
    """
    pixels = as_pixels(
        image, mask=mask, channel_axis=channel_axis, value_range=value_range, spacing=spacing
    )
    given: dict[str, Any] = {**options}
    return curve_for(gather([pixels], Settings(MAX_AUTO_K, **given)))
