"""Choosing the number of clusters."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from chromaseg.engine.kmeans import cluster
from chromaseg.engine.lloyd import nearest
from chromaseg.engine.reduce import Cloud
from chromaseg.image import ChannelAxis, Image, ValueRange
from chromaseg.jit import Floats
from chromaseg.metrics import Metric
from chromaseg.parallel import map_threads
from chromaseg.pixels import Spacing, as_pixels
from chromaseg.pool import Pool, gather
from chromaseg.segmentation import Options
from chromaseg.settings import Settings
from chromaseg.space import fit_space, unfitted_space
from chromaseg.survey import survey
from chromaseg.tiles import Array

MAX_AUTO_K = 12

# A pixel is in doubt if its own centre is over this share of the way to the next nearest.
_DOUBT = 0.6
_FEW = 0.03
# Clusters are one colour if they differ by less than this share of the value range, and of the
# difference between the farthest two. The levels of faint 8-bit noise would otherwise stand apart.
_ALIKE_IN_RANGE = 0.018
_ALIKE_IN_IMAGE = 0.1
# A cluster below this share, such as a hot pixel, makes others alike only within a few stored levels.
_STRAY_SHARE = 1e-3
# That of smoothing in single precision.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class KCurve:
    """The criterion at each k that was tried, and the k that was chosen."""

    k: int
    ks: tuple[int, ...]
    values: tuple[float, ...]
    """From 0 to 1. Higher is better."""
    criterion: str
    """A label for the axis of the values."""
    separated: tuple[int, ...]
    """The ks at which every cluster stands clear of the rest. ``k`` is never below any of them."""


def _two_nearest(points: Floats, centers: Floats, metric: Metric, p: float) -> Floats:
    """Return the distances to each point's two nearest centres, on a scale linear for every metric."""
    own, other = both = np.full((2, points.shape[1]), np.inf)
    for center in centers:
        costs = nearest(points, center[None], metric, p)[1]
        np.minimum(other, np.maximum(own, costs), out=other)
        np.minimum(own, costs, out=own)
    return np.sqrt(both) if metric.center is None else metric.distance(both, p)


def _has_twins(means: Floats, sizes: Floats, level: float) -> bool:
    """Whether two clusters are one colour, in an image whose values are multiples of ``level``."""
    gaps = np.abs(means[:, None] - means).max(axis=2)
    common = sizes > _STRAY_SHARE * sizes.sum()
    alike = min(
        _ALIKE_IN_RANGE,
        _ALIKE_IN_IMAGE * gaps.max(),
        max(_ALIKE_IN_IMAGE * gaps[common][:, common].max(), _ALIKE_IN_RANGE * 255 * level),
    )
    return bool(gaps[np.triu_indices(len(means), 1)].min() < max(alike, _ROUNDING))


def curve_for(pool: Pool) -> KCurve:
    """Cluster the colours of a pool at each k, and rate the outcomes.

    The silhouette alone nearly always prefers 2, and the explained variance always prefers more.
    benchmarks/search_auto_k.py measures their product against other criteria.
    """
    settings = pool.settings
    colors, weights = survey(pool).cloud()
    space = unfitted_space(settings, pool.channels, pool.scale.value_range)
    space, points = fit_space(space, colors, weights)
    metric, p, weighted = space.metric, settings.p, weights * colors

    def centers_for(k: int) -> Floats:
        return cluster(Cloud(points, weights), k, metric, p, settings.seed, settings.starts).centers

    total = np.average(_two_nearest(points, centers_for(1), metric, p)[0] ** 2, weights=weights)
    level = np.diff(np.unique(colors[: pool.channels])).min(initial=1.0)
    too_many = [MAX_AUTO_K + 1]

    def rating(k: int) -> tuple[float, bool] | None:
        """Return the criterion and whether all clusters stand clear, unless there are too many."""
        if k > min(too_many):
            return None
        centers = centers_for(k)
        labels = nearest(points, centers, metric, p)[0].astype(np.intp)
        sizes = np.bincount(labels, weights, k)
        sums = np.transpose([np.bincount(labels, row, k) for row in weighted])
        if not sizes.all() or _has_twins(sums / sizes[:, None], sizes, level):
            too_many.append(k)
            return None
        own, other = _two_nearest(points, centers, metric, p)
        silhouette = np.average(1 - own / np.maximum(other, 1e-300), weights=weights)
        explained = 1 - np.average(own**2, weights=weights) / total
        clear = np.bincount(labels, weights * (own > _DOUBT * other)) < _FEW * sizes
        return float(silhouette * np.sqrt(max(0.0, explained))), bool(clear.all())

    values, separated = {1: 0.0}, []
    for k, rated in enumerate(map_threads(rating, range(2, MAX_AUTO_K + 1), "Choosing k"), 2):
        if rated is None:
            break
        values[k], clear = rated
        separated += [k] * clear
    return KCurve(
        k=max([max(values, key=values.__getitem__), *separated]),
        ks=tuple(values),
        values=tuple(values.values()),
        criterion="silhouette × √(explained variance)",
        separated=tuple(separated),
    )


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
