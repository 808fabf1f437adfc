"""One image's part in a survey: its sample, and the pixels that stray from all the samples."""

from typing import NamedTuple

import numpy as np

from chromaseg.engine import gamut
from chromaseg.engine.colors import batches, colors_at
from chromaseg.engine.labelling import Labeller
from chromaseg.engine.reduce import Cloud, draw
from chromaseg.engine.sampling import sample_indices
from chromaseg.jit import Bytes, Floats, Indices
from chromaseg.members import Member
from chromaseg.parallel import map_threads
from chromaseg.pool import Pool
from chromaseg.space import Space

# A picture is taken to be 8-bit if all its values lie this near to so many different 8-bit levels.
_NEAR_LEVEL = 0.13
_MANY_LEVELS = 32
# More strays than this in one image would only cost time and memory: the sample knows them well.
MOST_STRAYS = 600_000
# A cost as small as this sets no pixel apart.
ROUNDING = 1e-24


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
    quota: int
    """The size of the pool's sample, which also bounds the strays that are kept."""
    sampled: dict[int, Indices]
    """The indices of each image's sample, by its number."""
    keep_labels: bool


class Strays(NamedTuple):
    cloud: Cloud
    cost: float
    cells: Indices
    labels: Bytes | None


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
    indices = sample_indices(member.prepared, member.quota(count), seed << 32 | member.number)
    return Sample(
        indices if member.places is None else member.places[indices],
        _colors(member, indices),
        member.weight * member.prepared.count / len(indices),
    )


def _places(sampled: Indices, strays: Indices) -> Indices:
    """Return where one rising list holds numbers of the other, searching for the fewer."""
    if len(strays) > len(sampled):
        return (strays.take(strays.searchsorted(sampled), mode="clip") == sampled).nonzero()[0]
    places = sampled.searchsorted(strays)
    return places[sampled.take(places, mode="clip") == strays]


def raised(limit: float, costs: Floats, weights: Floats, pool: Pool) -> float:
    """Raise a limit if too many pixels exceed it, as where tissue is a small part of the glass."""
    over, most = costs > limit, weights.sum() * MOST_STRAYS * len(pool.entries) / pool.count
    costs, weights = costs[over], weights[over]
    if weights.sum() <= most:
        return limit
    order = np.argsort(-costs, kind="stable")
    # A little higher, since one colour may hold many pixels.
    return 1.05 * float(costs[order[weights[order].cumsum()[:-1].searchsorted(most)]])


def set_apart(
    labeller: Labeller, quota: int, keep_labels: bool, member: Member
) -> tuple[Strays, Indices]:
    """Label every pixel, and return those that the labeller would give 0, with their flat indices.

    Of more than the image's part of ``quota``, the cloud holds a weighted draw that favours the costly.
    """
    block, known = member.prepared, labeller.known
    labels, doubtful = labeller.draft(block)
    census = np.zeros((gamut.groups(block.channels), gamut.CELLS), np.uint8)

    def settle(part: slice) -> tuple[Indices, Floats]:
        indices = doubtful[part]
        colors = colors_at(block, member.prepared_range, indices)
        found, costs = labeller.nearest(colors)
        labels.reshape(-1)[indices] = found + 1
        straying = costs > labeller.limit
        if known is not None:
            straying |= ~gamut.contains(known, colors, census)
        return indices[straying], costs[straying]

    parts = map_threads(settle, batches(max(1, len(doubtful)), block.channels), "Labelling")
    kept = indices = np.concatenate([indices for indices, _ in parts])
    costs = np.concatenate([costs for _, costs in parts])
    weights = np.full(len(kept), member.weight)
    if len(indices) > (quota := member.quota(quota)):
        chosen, factors = draw(costs + costs.mean() + 1e-300, quota)
        kept, weights = indices[chosen], weights[chosen] * factors
    cloud, cells = Cloud(_colors(member, kept), weights), (census > 0).reshape(-1).nonzero()[0]
    return Strays(
        cloud, float(costs.sum()) * member.weight, cells, labels if keep_labels else None
    ), indices


def find_strays(check: Check, member: Member) -> tuple[Strays, Indices]:
    """Return the pixels that are far from the centres or in uncommon cells.

    The indices are the places in the image's sample that hold such strays.
    """
    sampled = check.sampled[member.number]
    bounds = (check.common, check.limit + ROUNDING) if len(sampled) < member.prepared.count else ()
    labeller = Labeller(check.space, check.centers, member.prepared_range, *bounds)
    strays, indices = set_apart(labeller, check.quota, check.keep_labels, member)
    return strays, _places(sampled, indices)
