"""Reducing the images of a fit to weighted colours, without losing rare ones.

A sample stands for the common colours. Every pixel is then checked against a Euclidean clustering
of that sample, and the strays, which are far from its centres or in cells that it hardly met,
stand for themselves. For plain Euclidean settings that pass has already labelled the image.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from chromaseg.engine import gamut
from chromaseg.engine.kmeans import Clustering, cluster
from chromaseg.engine.labelling import Labeller, batches, colors_at
from chromaseg.engine.reduce import Cloud, draw
from chromaseg.engine.sampling import sample_indices
from chromaseg.engine.steps import nearest
from chromaseg.jit import Bytes, Floats, Indices
from chromaseg.pool import Member, Pool
from chromaseg.settings import Settings
from chromaseg.space import Space

# A pixel is a stray if, as part of the sample, it would make up this share of the whole cost.
_STRAY_SHARE = 1e-3
# The first clustering stands if the sample misjudged the cost of the strays by less than this share
# of the whole, or if they cost too little to be worth a centre.
_MISJUDGED_SHARE = 0.01
_FEWEST_SAMPLES = 16
# A picture is taken to be 8-bit if all its values lie this near to so many different 8-bit levels.
_NEAR_LEVEL = 0.13
_MANY_LEVELS = 32
_MAX_VALUES = 1 << 22


class _Sample(NamedTuple):
    indices: Indices
    colors: Floats
    weight: float


class _Strays(NamedTuple):
    cloud: Cloud
    cost: float
    sampled: Indices
    """The places in the image's sample that hold strays."""
    cells: Indices
    labels: Bytes | None


@dataclass(frozen=True, eq=False)
class Survey:
    """What a look at every pixel found."""

    samples: list[_Sample]
    strays: list[_Strays]
    seen: gamut.Cells
    clustering: Clustering
    """The Euclidean clustering of the sample."""
    holds: bool
    """Whether that clustering is also right for the strays."""
    labels: Bytes | None
    """Its labels, for a pool of one image."""

    def cloud(self) -> Cloud:
        """Return the weighted colours of all the images."""
        parts = [strays.cloud for strays in self.strays]
        for sample, strays in zip(self.samples, self.strays, strict=True):
            colors = (
                np.delete(sample.colors, strays.sampled, axis=1)
                if len(strays.sampled)
                else sample.colors
            )
            parts.append(Cloud(colors, np.full(colors.shape[1], sample.weight)))
        return _joined(parts)


def _joined(parts: list[Cloud]) -> Cloud:
    if len(parts) == 1:
        return parts[0]
    points, weights = zip(*parts, strict=True)
    return Cloud(np.ascontiguousarray(np.concatenate(points, axis=1)), np.concatenate(weights))


def _indices(seed: int, count: int, member: Member) -> Indices:
    return sample_indices(member.prepared, count, np.random.default_rng([seed, member.number]))


def _colors(member: Member, indices: Indices) -> Floats:
    """Return colours to fit on. Those of an 8-bit picture are the same in whatever type it is stored.

    Otherwise rounding, as to 12 bits, could tip the balance between two equally good clusterings.
    """
    colors = colors_at(member.prepared, member.prepared_range, indices)
    if member.prepared.values.dtype == np.uint8 or not len(indices):
        return colors
    for part in colors[:, :: 1 + len(indices) // 256], colors:
        levels = np.rint(255 * part)
        if np.abs(255 * part - levels).max() > _NEAR_LEVEL or (
            part is not colors and len(np.unique(levels)) < _MANY_LEVELS
        ):
            return colors
    return levels / 255


def _sample(seed: int, count: int, member: Member) -> _Sample:
    indices = _indices(seed, count, member)
    colors = _colors(member, indices)
    return _Sample(indices, colors, member.weight * member.prepared.count / len(indices))


class _Check(NamedTuple):
    space: Space
    centers: Floats
    common: gamut.Cells
    cost: float
    seed: int
    quota: int
    """The size of each image's sample, which also bounds the strays that are kept."""
    only: _Sample | None


def _costs(space: Space, centers: Floats, colors: Floats) -> tuple[Bytes, Floats]:
    return nearest(colors, centers, space.metric, space.settings.p)


def _find_strays(check: _Check, member: Member) -> _Strays:
    block, value_range = member.prepared, member.prepared_range
    sampled = check.only.indices if check.only else _indices(check.seed, check.quota, member)
    known, limit = None, math.inf
    if len(sampled) < block.count:
        known = check.common
        limit = _STRAY_SHARE * check.cost * len(sampled) / (member.weight * block.count) + 1e-24
    labels, strays = Labeller(check.space, check.centers, value_range, known, limit).label(block)
    costs, census = np.empty(len(strays)), np.zeros(check.common.shape, np.uint8)
    for part in batches(len(strays), block.channels):
        colors = colors_at(block, value_range, strays[part])
        found, costs[part] = _costs(check.space, check.centers, colors)
        labels.reshape(-1)[strays[part]] = found + 1
        gamut.cells_of(colors, census)
    places = sampled.searchsorted(strays).clip(max=len(sampled) - 1)
    places = places[sampled[places] == strays]
    weights = np.full(len(strays), member.weight)
    if len(strays) > check.quota:
        chosen, factors = draw(costs + costs.mean() + 1e-300, check.quota)
        strays, weights = strays[chosen], weights[chosen] * factors
    cloud = Cloud(_colors(member, strays), weights)
    return _Strays(
        cloud,
        costs.sum() * member.weight,
        places,
        np.flatnonzero(census > 0),
        labels if check.only else None,
    )


def _cheapest_merger(centers: Floats, sizes: Floats) -> float:
    """Return what it would cost to free a centre by merging two clusters, if no other moved."""
    first, second = np.triu_indices(len(centers), 1)
    apart = ((centers[first] - centers[second]) ** 2).sum(axis=1)
    return float((apart / (1 / sizes[first] + 1 / sizes[second])).min(initial=math.inf))


def survey(pool: Pool, order: Callable[[Clustering], Clustering] | None = None) -> Survey:
    """Survey a pool.

    Give ``order`` if the Euclidean clustering is the one that is wanted. It is then made with full
    care, and ``order`` numbers its clusters before any pixel is labelled.
    """
    plain = order is not None
    settings = pool.settings
    channels = settings.prepared_channels(pool.channels)
    total = 16_000 + 256 * min(settings.k, 128)
    if plain:  # More clusters need more pixels, and a larger image leaves time for them.
        total = max(24_000, min(settings.k, 8) * (6000 if pool.count < 1 << 20 else 12_000))
    count = max(32, min(total, _MAX_VALUES // channels) // len(pool.entries))
    samples = list(pool.each(partial(_sample, settings.seed, count), "Sampling"))
    cloud = _joined(
        [Cloud(sample.colors, np.full(len(sample.indices), sample.weight)) for sample in samples]
    )

    space = Space(Settings(representation="channels"), channels)
    rng = np.random.default_rng(settings.seed)
    k, starts = (settings.k, settings.starts) if plain else (min(settings.k, 8), 1)
    clustering = cluster(cloud, k, space.metric, settings.p, rng, starts)
    clustering = order(clustering) if order else clustering
    centers, _, (points, weights) = clustering
    labels, costs = _costs(space, centers, points)
    cost, sizes = (
        float(np.einsum("n,n", costs, weights)),
        np.bincount(labels, weights, len(centers)),
    )

    census = gamut.census(cloud.points)
    check = _Check(
        space, centers, census > 1, cost, settings.seed, count, samples[0] if pool.only else None
    )
    strays = list(pool.each(partial(_find_strays, check), "Looking for rare colours"))
    seen, actual, estimate = census > 0, 0.0, 0.0
    for sample, found in zip(samples, strays, strict=True):
        seen.reshape(-1)[found.cells] = True
        actual += found.cost
        estimate += (
            _costs(space, centers, sample.colors.take(found.sampled, axis=1))[1].sum()
            * sample.weight
        )
    holds = not any(len(found.cloud.weights) for found in strays) or (
        len(centers) == k
        and sizes.min() >= _FEWEST_SAMPLES * max(sample.weight for sample in samples)
        and (
            abs(actual - estimate) <= _MISJUDGED_SHARE * cost
            or actual < _cheapest_merger(centers, sizes) / 3
        )
    )
    return Survey(samples, strays, seen, clustering, holds, strays[0].labels)
