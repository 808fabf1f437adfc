"""One image's part in a survey: its sample, and the pixels that stray from all the samples."""

import math
from typing import NamedTuple

import numpy as np

from chromaseg.engine import gamut
from chromaseg.engine.labelling import Labeller, batches, colors_at
from chromaseg.engine.lloyd import nearest
from chromaseg.engine.reduce import Cloud, draw
from chromaseg.engine.sampling import sample_indices
from chromaseg.jit import Bytes, Floats, Indices
from chromaseg.parallel import map_threads
from chromaseg.pool import Member
from chromaseg.space import Space

# A picture is taken to be 8-bit if all its values lie this near to so many different 8-bit levels.
_NEAR_LEVEL = 0.13
_MANY_LEVELS = 32


class Sample(NamedTuple):
    indices: Indices
    colors: Floats
    weight: float


class Check(NamedTuple):
    """What the pixels are checked against."""

    space: Space
    centers: Floats
    common: gamut.Cells
    cost: float
    limit: float
    seed: int
    quota: int
    """The size of each image's sample, which also bounds the strays that are kept."""
    only: Sample | None
    """The sample, if there is just one image. Its labels are then kept."""


class Strays(NamedTuple):
    cloud: Cloud
    cost: float
    sampled: Indices
    """The places in the image's sample that hold strays."""
    cells: Indices
    labels: Bytes | None


def _indices(seed: int, count: int, member: Member) -> Indices:
    return sample_indices(member.prepared, count, seed << 32 | member.number)


def _colors(member: Member, indices: Indices) -> Floats:
    """Return colours to fit on. Those of an 8-bit picture are the same in whatever type it is stored.

    Otherwise rounding, as to 12 bits, could tip the balance between two equally good clusterings.
    """
    colors = colors_at(member.prepared, member.prepared_range, indices)
    if member.prepared.values.dtype == np.uint8 or not len(indices):
        return colors

    def is_on_levels(part: Floats) -> bool:
        return bool(np.abs(255 * part - np.rint(255 * part)).max() <= _NEAR_LEVEL)

    few = colors[:, :: 1 + len(indices) // 256]
    if (
        is_on_levels(few)
        and len(np.unique(np.rint(255 * few))) >= _MANY_LEVELS
        and is_on_levels(colors)
    ):
        return np.rint(255 * colors) / 255
    return colors


def take_sample(seed: int, count: int, member: Member) -> Sample:
    indices = _indices(seed, count, member)
    return Sample(
        indices, _colors(member, indices), member.weight * member.prepared.count / len(indices)
    )


def _places(sampled: Indices, strays: Indices) -> Indices:
    """Return where one rising list holds numbers of the other, searching for the fewer."""
    if len(strays) > len(sampled):
        return (strays.take(strays.searchsorted(sampled), mode="clip") == sampled).nonzero()[0]
    places = sampled.searchsorted(strays)
    return places[sampled.take(places, mode="clip") == strays]


def find_strays(check: Check, member: Member) -> Strays:
    """Label every pixel, and set apart those that are far from the centres or in uncommon cells."""
    block, value_range, space = member.prepared, member.prepared_range, check.space
    sampled = check.only.indices if check.only else _indices(check.seed, check.quota, member)
    known, limit = None, math.inf
    if len(sampled) < block.count:
        known = check.common
        limit = check.limit + 1e-24
    labels, doubtful = Labeller(space, check.centers, value_range, known).draft(block, limit)
    census = np.zeros(check.common.shape, np.uint8)

    def settle(part: slice) -> tuple[Indices, Floats]:
        indices = doubtful[part]
        colors = colors_at(block, value_range, indices)
        found, costs = nearest(colors, check.centers, space.metric, space.settings.p)
        labels.reshape(-1)[indices] = found + 1
        straying = costs > limit
        if known is not None:
            straying |= ~gamut.contains(known, colors, census)
        return indices[straying], costs[straying]

    parts = map_threads(settle, batches(max(1, len(doubtful)), block.channels), "Labelling")
    strays, costs = map(np.concatenate, zip(*parts, strict=True))
    places = _places(sampled, strays)
    weights = np.full(len(strays), member.weight)
    if len(strays) > check.quota:
        chosen, factors = draw(costs + costs.mean() + 1e-300, check.quota)
        strays, weights = strays[chosen], weights[chosen] * factors
    cloud, cells = Cloud(_colors(member, strays), weights), (census > 0).reshape(-1).nonzero()[0]
    return Strays(
        cloud, float(costs.sum()) * member.weight, places, cells, labels if check.only else None
    )
