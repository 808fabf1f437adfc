"""From a pool of images to a model, with its clusters numbered from dark to light."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chromaseg.classes import cluster_class
from chromaseg.engine.kmeans import Clustering, cluster
from chromaseg.engine.labelling import Labeller
from chromaseg.engine.reduce import Cloud
from chromaseg.engine.steps import nearest
from chromaseg.jit import Bytes, Floats
from chromaseg.model import Model
from chromaseg.pool import Member, Pool
from chromaseg.representations import luminance
from chromaseg.space import Space, fit_space, unfitted_space
from chromaseg.survey import survey
from chromaseg.tally import Tally, merge, tally

# Two mean luminances are told apart by the sample if they differ by this many standard errors,
# and by more than merging colours in cells can shift them.
_STANDARD_ERRORS = 4
_BINNING_ERROR = 0.006


class Fit(NamedTuple):
    """A model, what the user should be told, and the labels if fitting happened to make them."""

    model: Model
    notes: tuple[str, ...]
    labels: Bytes | None


class _Ranked(NamedTuple):
    centers: Floats
    colors: Floats
    shares: Floats
    certain: bool


def _rank(
    pool: Pool, space: Space, centers: Floats, cloud: Cloud, colors: Floats, samples: int
) -> _Ranked:
    """Order centres by the luminance of their points, whose ``colors`` rest on so many ``samples``."""
    labels = nearest(cloud.points, centers, space.metric, space.settings.p)[0]
    light = luminance(colors[: pool.channels], pool.color)
    rows = [
        cloud.weights,
        *(colors[: pool.channels] * cloud.weights),
        light * cloud.weights,
        light * light * cloud.weights,
    ]
    sums = np.array([np.bincount(labels, row, len(centers)) for row in rows]).T
    used = sums[:, 0].nonzero()[0]
    order = used[(sums[used, -2] / sums[used, 0]).argsort(kind="stable")]
    means, shares = sums[order, 1:] / sums[order, :1], sums[order, 0] / sums[:, 0].sum()
    errors = np.maximum(means[:, -1] - means[:, -2] ** 2, 0) / (shares * samples)
    doubt = _STANDARD_ERRORS * np.sqrt(errors[1:] + errors[:-1]) + _BINNING_ERROR
    certain = bool((means[1:, -2] - means[:-1, -2] > doubt).all())
    return _Ranked(centers[order], means[:, :-2], shares, certain)


def _labels(space: Space, centers: Floats, member: Member) -> Bytes:
    return Labeller(space, centers, member.prepared_range).label(member.prepared)[0]


def _tally(space: Space, centers: Floats, labels: Bytes | None, member: Member) -> Tally:
    labels = _labels(space, centers, member) if labels is None else labels
    counted = tally(member.raw, labels, len(centers) + 1, member.raw_range)
    counted = counted.rows(counted.keys > 0)
    return replace(counted, counts=np.ceil(counted.counts * member.weight).astype(np.int64))


def fit_pool(pool: Pool) -> Fit:
    """Fit a model on a pool of images."""
    settings = pool.settings
    space = unfitted_space(settings, pool.channels, pool.scale.value_range)
    ranks: list[_Ranked] = []

    def order(clustering: Clustering) -> Clustering:
        centers, _, cloud = clustering
        ranks.append(_rank(pool, space, centers, cloud, cloud.points, min(pool.count, 1 << 15)))
        return clustering._replace(centers=ranks[0].centers)

    found = survey(pool, order if space.plain else None)
    if space.plain and found.holds:
        ranked, labels = ranks[0], found.labels
    else:
        colors, weights = found.cloud()
        space, points = fit_space(space, colors, weights)
        cloud, rng = Cloud(points, weights), np.random.default_rng(settings.seed)
        centers = cluster(cloud, settings.k, space.metric, settings.p, rng, settings.starts).centers
        ranked, labels = _rank(pool, space, centers, cloud, colors, len(weights)), None

    centers, colors, shares, certain = ranked
    if not certain or settings.smoothing:
        if pool.only and labels is None:
            labels = _labels(space, centers, pool.only)
        exact = merge(list(pool.each(partial(_tally, space, centers, labels), "Ordering")))
        exact = exact.rows(np.argsort(luminance(exact.means.T, pool.color), kind="stable"))
        if not np.array_equal(exact.keys - 1, range(len(centers))):
            centers, labels = centers[exact.keys - 1], None
        colors, shares = exact.means, exact.counts / exact.counts.sum()

    k, notes = len(centers), pool.notes
    if k < settings.k:
        notes += (
            f"Found {k} {'class' if k == 1 else 'classes'}, not {settings.k}: there are only that many "
            f"distinct colours under {settings.metric} in {settings.representation}.",
        )
    classes = tuple(cluster_class(number) for number in range(1, k + 1))
    model = Model(
        space, pool.scale, pool.color, pool.spacing, centers, colors, shares, found.seen, classes
    )
    return Fit(model, notes, labels)
