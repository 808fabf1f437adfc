"""Which regions each object belongs to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chromaseg.jit import Indices, Values
from chromaseg.measurements.subject import Region
from chromaseg.tiles import Window


class Overlaps(NamedTuple):
    """How many pixels of objects, numbered from 1, lie in regions."""

    names: list[Region]
    rows: Indices
    """Shape (3, n): objects, places in ``names`` or -1 for all regions together, and pixels."""


def _summed(rows: Indices) -> Indices:
    """Return one row for each object and place, in order of those."""
    rows = rows[:, np.lexsort(rows[1::-1])]
    starts = np.flatnonzero(np.diff(rows[:2], prepend=-2).any(axis=0))
    return np.vstack([rows[:2, starts], np.add.reduceat(rows[2], starts)])


def _runs(objects: Values, zones: Values, first: int) -> Indices:
    """List the runs of pixels of one object in one zone. Zone 1 has the place ``first``."""
    objects, zones = objects.reshape(-1), zones.reshape(-1)
    begins = np.concatenate([[True], (objects[1:] != objects[:-1]) | (zones[1:] != zones[:-1])])
    starts = np.flatnonzero(begins)
    rows = np.array([objects[starts], zones[starts], np.diff(starts, append=len(zones))], np.intp)
    return rows[:, rows[:2].all(axis=0)] + np.array([[0], [first - 1], [0]])


def overlaps(
    zones: Sequence[tuple[Window, Values | None, list[Region]]],
    frame: tuple[int, ...],
    objects: Values,
    counts: Indices,
) -> Overlaps:
    """Count the pixels of a frame's objects in each of a tile's `Subject.zones`."""
    names, rows, covered = list[Region](), [], np.zeros(objects.shape, bool)
    for part, numbers, own in zones:
        if numbers is None:
            every = np.flatnonzero(counts)
            return Overlaps(own, np.array([every, 0 * every, counts[every]]))
        if all(side.start <= at < side.stop for side, at in zip(part, frame, strict=False)):
            zone = numbers[tuple(at - side.start for side, at in zip(part, frame, strict=False))]
            rows.append(_runs(objects[part[len(frame) :]], zone, len(names)))
            covered[part[len(frame) :]] |= zone > 0
            names += own
    return Overlaps(names, _summed(np.hstack([*rows, _runs(objects, covered, -1)])))


def joined_overlaps(
    parts: Sequence[Overlaps], numbers: Sequence[Values], names: list[Region]
) -> Overlaps:
    """Add up the overlaps of pieces, given the object that each piece of each part belongs to."""
    place_of, rows = {name: place for place, name in enumerate(names)}, []
    for (own, (pieces, places, pixels)), objects in zip(parts, numbers, strict=True):
        table = np.array([*(place_of[name] for name in own), -1])
        rows.append([objects[pieces], table[places], pixels])
    return Overlaps(names, _summed(np.hstack(rows)))


def members(found: Overlaps, sizes: Indices) -> list[Indices]:
    """Return the objects, from 0, of each region.

    An object belongs to each region that holds most of it. One that is cut more evenly belongs to the
    first region with the largest part, unless most of it lies outside them all.
    """
    numbers, places, pixels = found.rows
    outside = numbers[(places < 0) & (2 * pixels < sizes[numbers - 1])]
    numbers, places, pixels = found.rows[:, (places >= 0) & ~np.isin(numbers, outside)]
    objects = numbers - 1
    kept = 2 * pixels > sizes[objects]
    shared = 2 * np.bincount(objects, pixels * ~kept, len(sizes)) >= sizes
    # A region around the whole object has no say in that.
    shared[objects[kept & (pixels < sizes[objects])]] = False
    rivals = np.flatnonzero(~kept & shared[objects])
    rivals = rivals[np.argsort(-pixels[rivals], kind="stable")]
    kept[rivals[np.unique(objects[rivals], return_index=True)[1]]] = True
    order = np.flatnonzero(kept)[places[kept].argsort(kind="stable")]
    return np.split(objects[order], places[order].searchsorted(range(len(found.names))))[1:]
