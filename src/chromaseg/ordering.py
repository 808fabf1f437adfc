"""Numbering clusters from dark to light: by the sample if that is certain, or else by every pixel."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chromaseg.engine.chance import uniform
from chromaseg.engine.labelling import Labeller
from chromaseg.engine.lloyd import nearest
from chromaseg.engine.lookup import renumber
from chromaseg.engine.reduce import Cloud
from chromaseg.jit import Bytes, Floats
from chromaseg.members import Member
from chromaseg.pool import Pool
from chromaseg.representations import luminance
from chromaseg.space import Space
from chromaseg.tally import Tally, merge, tally

# Two mean luminances are told apart by the sample if they differ by this many standard errors,
# and by more than merging colours in cells can shift them.
_STANDARD_ERRORS = 4
_BINNING_ERROR = 0.002
# Where this share of the pixels ties, sorting the centres changes their clusters. If sorting again
# does not settle that, as when the tied colour is lighter than both, a nudge breaks the ties.
_MANY_TIES, _NUDGES = 0.005, (0, 1e-12, 0)


class Ranked(NamedTuple):
    centers: Floats
    colors: Floats
    shares: Floats
    certain: bool


def ranked_by(
    pool: Pool, centers: Floats, colors: Floats, sizes: Floats, variances: Floats, samples: int
) -> Ranked:
    """Order clusters by their mean ``colors``, given the variance of luminance within each."""
    light = luminance(colors.T, pool.color)
    order, shares = light.argsort(kind="stable"), sizes / sizes.sum()
    light, errors = light[order], (variances / (shares * samples))[order]
    doubt = _STANDARD_ERRORS * np.sqrt(errors[1:] + errors[:-1]) + _BINNING_ERROR
    return Ranked(
        centers[order], colors[order], shares[order], bool((light[1:] - light[:-1] > doubt).all())
    )


def _described(
    pool: Pool, space: Space, colors: Cloud, points: Floats, centers: Floats
) -> tuple[Ranked, Floats]:
    weights = colors.weights
    found, costs = nearest(points, centers, space.metric, space.settings.p)
    labels, own = found.astype(np.intp), colors.points[: pool.channels]
    light, sizes = luminance(own, pool.color), np.bincount(labels, weights, len(centers))
    sums = [np.bincount(labels, row * weights, len(centers)) for row in (*own, light, light**2)]
    used = sizes > 0
    means = np.array(sums)[:, used] / sizes[used]
    variances = np.maximum(means[-1] - means[-2] ** 2, 0)
    return ranked_by(pool, centers[used], means[:-2].T, sizes[used], variances, len(weights)), costs


def _order_matters(space: Space, cloud: Cloud, one: Floats, other: Floats) -> bool:
    """Whether many points tie, and so go to another centre when those are in another order."""
    points, weights = cloud.every(1 + len(cloud.weights) // 1000)
    first, second = (
        own[nearest(points, own, space.metric, space.settings.p)[0]] for own in (one, other)
    )
    return bool(weights[(first != second).any(axis=1)].sum() > _MANY_TIES * weights.sum())


def ranked_by_sample(
    pool: Pool, space: Space, colors: Cloud, points: Floats, centers: Floats
) -> tuple[Ranked, Floats]:
    """Order clusters by weighted colours, which have these points. Also returns the cost of each."""
    settings, cloud = pool.settings, Cloud(points, colors.weights)
    ranked, costs = _described(pool, space, colors, points, centers)
    for nudge in _NUDGES if settings.by_medians else ():
        if not _order_matters(space, cloud, centers, ranked.centers):
            break
        movable = (ranked.centers != 0) | (not space.metric.relative)
        centers = ranked.centers + nudge * movable * uniform(settings.seed, *movable.shape)
        ranked, costs = _described(pool, space, colors, points, centers)
    return ranked, costs


def _tally(space: Space, centers: Floats, labels: Bytes | None, member: Member) -> Tally:
    if labels is None:
        labels = Labeller(space, centers, member.prepared_range).label(member.prepared)
    counted = tally(member.raw, labels, len(centers) + 1, member.raw_range)
    counted = counted.rows(counted.keys > 0)
    return replace(counted, counts=np.ceil(counted.counts * member.weight).astype(np.int64))


def ranked_exactly(
    pool: Pool, space: Space, centers: Floats, labels: Bytes | None
) -> tuple[Ranked, Bytes | None]:
    """Order clusters by the luminance of all their pixels."""
    doubtful = None
    if (only := pool.only) and labels is None:
        labeller = Labeller(space, centers, only.prepared_range)
        if labeller.screens(only.prepared):
            labels, doubtful = labeller.draft(only.prepared)
            labeller.settled(only.prepared, labels, doubtful)
        else:
            labels = labeller.label(only.prepared)
    exact = merge(list(pool.each(partial(_tally, space, centers, labels), "Ordering")))
    if len(exact.keys) > 1 and not (exact.squares.any() or np.ptp(exact.means, axis=0).any()):
        # The image is one colour, in which only the rounding of a filter has made differences.
        return Ranked(centers[exact.keys[:1] - 1], exact.means[:1], np.ones(1), True), None
    exact = exact.rows(np.argsort(luminance(exact.means.T, pool.color), kind="stable"))
    ranked = Ranked(centers[exact.keys - 1], exact.means, exact.counts / exact.counts.sum(), True)
    if np.array_equal(exact.keys - 1, range(len(centers))):
        return ranked, labels
    if not only or labels is None or doubtful is None:
        return ranked, None
    # A tie goes to the first centre, so the new order can change more than the numbers there.
    table = np.zeros(256, np.uint8)
    table[exact.keys] = range(1, len(exact.keys) + 1)
    labeller = replace(labeller, centers=ranked.centers)
    return ranked, labeller.settled(only.prepared, renumber(labels, table), doubtful)
