"""What teaching learns from: the painted pixels and a sample of all, under each smoothing."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from chromaseg import spatial
from chromaseg.engine.sampling import sample_indices
from chromaseg.engine.windows import fitting_windows, is_sampled
from chromaseg.image import ValueRange
from chromaseg.jit import Floats, Indices, Values
from chromaseg.parallel import stream
from chromaseg.pixels import Block, Pixels
from chromaseg.spatial import SpatialFeature
from chromaseg.tiles import shape_of, widen

_TILE_VALUES = 1 << 22
_SLIDE_TILE = 128


class Examples(NamedTuple):
    """Some pixels of an image, one in each column."""

    smoothed: dict[float, Floats]
    """The channels on 0-1 under each smoothing."""
    spatial: dict[str, Floats]
    valid: Values

    @property
    def channels(self) -> int:
        return len(next(iter(self.smoothed.values())))

    def columns(self, chosen: Values) -> Examples:
        return Examples(
            {sigma: rows[:, chosen] for sigma, rows in self.smoothed.items()},
            {name: rows[:, chosen] for name, rows in self.spatial.items()},
            self.valid[chosen],
        )

    def colors(self, smoothing: float, features: Sequence[SpatialFeature]) -> Floats:
        """Return the pixels as a model with these settings sees them."""
        parts = (self.spatial[feature.name] for feature in features)
        return np.concatenate([self.smoothed[smoothing], *parts])


def sample_places(pixels: Pixels, read: Block, count: int, seed: int) -> Indices:
    """Return the coordinates of about ``count`` of the pixels that were ``read`` for a fit."""
    indices = sample_indices(read, count, seed)
    places, passed = [], 0
    for window in fitting_windows(pixels, seed)[0]:
        shape = shape_of(window)
        first, last = indices.searchsorted([passed, passed + math.prod(shape)])
        inside = np.transpose(np.unravel_index(indices[first:last] - passed, shape))
        places.append(inside + [part.start for part in window])
        passed += math.prod(shape)
    return np.concatenate(places)


def _read_near(
    pixels: Pixels,
    value_range: ValueRange,
    smoothings: Sequence[float],
    features: Sequence[SpatialFeature],
    places: Indices,
) -> Floats:
    """Return the rows of `Examples` for pixels that lie close together, and last their validity."""
    box = tuple(
        map(slice, places.min(axis=0).tolist(), (places.max(axis=0) + 1).tolist(), strict=True)
    )
    reach = spatial.reach(max(smoothings), features, 1.0)
    window = widen(box, pixels.shape, reach, min(2, len(box)))[0]
    block = pixels.read(window)
    at = tuple((places - [part.start for part in window]).T)
    planes = spatial.planes(block, value_range, pixels.color, smoothings, features, 1.0)
    valid = np.ones(len(places)) if block.valid is None else block.valid[at]
    return np.array([*(plane[at] for plane in planes), valid], float)


def read_examples(
    pixels: Pixels,
    value_range: ValueRange,
    places: Indices,
    smoothings: Sequence[float],
    features: Sequence[SpatialFeature],
) -> Examples:
    """Read the pixels at ``places``, and only as much around them as their features need."""
    side = _SLIDE_TILE if is_sampled(pixels) else math.isqrt(_TILE_VALUES // pixels.channels)
    tiles = places // np.array([1] * places.shape[1] + [side] * 2)[2:]
    tile_of = np.ravel_multi_index(tuple(tiles.T), tiles.max(axis=0) + 1)
    order = np.argsort(tile_of, kind="stable")
    groups = np.split(places[order], np.flatnonzero(np.diff(tile_of[order])) + 1)
    job = partial(_read_near, pixels, value_range, smoothings, features)
    parts = stream(job, groups, "Reading strokes") if pixels.lazy else map(job, groups)
    rows = np.concatenate(list(parts), axis=1)[:, order.argsort()]
    sizes = [pixels.channels] * len(smoothings) + [len(entry.features) for entry in features]
    *blocks, (valid,) = np.split(rows, np.cumsum(sizes))
    return Examples(
        dict(zip(smoothings, blocks, strict=False)),
        dict(zip((entry.name for entry in features), blocks[len(smoothings) :], strict=True)),
        valid > 0,
    )
