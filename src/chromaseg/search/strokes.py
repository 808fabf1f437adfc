"""Painted pixels: where they are, which stroke each belongs to, and which are left out together."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np

from chromaseg.arrays import checked_plane
from chromaseg.jit import Indices, Values
from chromaseg.parallel import stream
from chromaseg.tiles import Array, Window, is_lazy, read_window, tile_grid

type Scribbles = Array | Mapping[int, Array]
"""Labels with 0 for unpainted, or the (n, ndim) coordinates of each label's pixels."""

FOLDS = 4
MAX_LABEL = 255
# Bounds on the painted pixels of one class: while finding its strokes, and while learning.
_TRACED = 1 << 19
_LEARNED = 600
# Paint in touching cells of this many pixels a side is one stroke.
_CELL = 3


class Strokes(NamedTuple):
    """Painted pixels, one in each row."""

    places: Indices
    """Coordinates, with shape (n, ndim)."""
    labels: Indices
    strokes: Indices
    """The number of the pixel's stroke among those of its class."""

    def rows(self, chosen: Values) -> Strokes:
        return Strokes(*(column[chosen] for column in self))


def _at_most(count: int, rows: Values) -> Values:
    return rows if len(rows) <= count else rows[np.linspace(0, len(rows) - 1, count).astype(int)]


def _checked_label(label: object) -> int:
    if not isinstance(label, Integral | float) or label not in range(1, MAX_LABEL + 1):
        raise ValueError(
            f"Strokes must be painted with whole numbers from 1 to {MAX_LABEL}, not {label!r}. "
            "0 is unpainted."
        )
    return int(label)


def _painted_in(scribbles: Array, limit: int, window: Window) -> dict[int, Indices]:
    values = read_window(scribbles, window)
    painted = np.flatnonzero(values != 0)
    labels, corner = values.reshape(-1)[painted], [part.start for part in window]
    return {
        _checked_label(label): corner
        + np.transpose(np.unravel_index(_at_most(limit, painted[labels == label]), values.shape))
        for label in np.unique(labels).tolist()
    }


def _from_array(scribbles: Array, shape: tuple[int, ...]) -> dict[int, Indices]:
    scribbles = checked_plane(scribbles, shape, "scribbles array")
    windows = tile_grid(shape)
    job = partial(_painted_in, scribbles, max(_LEARNED, _TRACED // len(windows)))
    parts = list(
        stream(job, windows, "Finding strokes") if is_lazy(scribbles) else map(job, windows)
    )
    return {
        label: np.concatenate([part[label] for part in parts if label in part])
        for label in set().union(*parts)
    }


def _checked_places(given: Array, shape: tuple[int, ...]) -> Indices:
    places = np.asarray(given)
    if places.ndim != 2 or places.shape[1] != len(shape) or places.dtype.kind not in "uif":
        raise ValueError(
            f"The coordinates of strokes must be numbers of shape (n, {len(shape)}), not "
            f"{places.shape}. Give one row for each pixel, without a channel axis."
        )
    places = np.rint(places)
    if not ((places >= 0) & (places < shape)).all():
        raise ValueError(
            f"A stroke lies outside the image, whose pixels have shape {shape}. "
            "Give coordinates at full resolution."
        )
    return places.astype(np.intp)


def _distinct(places: Indices) -> tuple[Indices, Indices]:
    """Return the distinct rows in order, and where each row stands among them."""
    codes = np.ravel_multi_index(tuple(places.T), places.max(axis=0) + 1)
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return places[first], inverse


def _trace(places: Indices) -> Indices:
    """Number the connected strokes that pixels form."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    cells, cell_of = _distinct(places // np.array([1] * places.shape[1] + [_CELL] * 2)[2:])
    pairs = KDTree(cells).query_pairs(1, p=np.inf, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(len(cells),) * 2)
    return connected_components(graph, directed=False)[1][cell_of].astype(np.intp)


def read_strokes(scribbles: Scribbles, shape: tuple[int, ...]) -> Strokes:
    """Check scribbles, and return a bounded number of each class's pixels."""
    if isinstance(scribbles, Mapping):
        painted = {
            _checked_label(label): _checked_places(places, shape)
            for label, places in scribbles.items()
            if np.size(places)
        }
    else:
        painted = _from_array(scribbles, shape)
    if len(painted) < 2:
        raise ValueError(
            f"{'Only one class is' if painted else 'No strokes are'} painted. Paint a few strokes "
            "on each of at least two classes, with a label for each. The background is a class too."
        )
    parts = []
    for label in sorted(painted):
        places = _at_most(_TRACED, _distinct(painted[label])[0])
        strokes = _trace(places)
        # A long stroke gives up pixels first, so that a small one that corrects it still counts.
        sizes = np.bincount(strokes)
        ends = np.cumsum(1 / np.sqrt(sizes[strokes]))
        marks = np.linspace(ends[0], ends[-1], _LEARNED)
        kept = np.unique(ends.searchsorted(marks)) if len(places) > _LEARNED else slice(None)
        parts.append((places[kept], np.full(len(places), label)[kept], strokes[kept]))
    return Strokes(*map(np.concatenate, zip(*parts, strict=True)))


class Split(NamedTuple):
    """How painted pixels are left out."""

    strokes: Indices
    """The stroke of each pixel, numbered across the classes."""
    folds: Indices
    """Its fold, or -1 if it is all the paint of its class, and so cannot be left out."""
    cut: list[int]
    """The labels that have only one stroke, whose parts stand in for strokes."""


def split_strokes(painted: Strokes) -> Split:
    """Deal whole strokes into folds, so that no pixel is judged by its neighbours."""
    numbers, folds = np.empty((2, len(painted.labels)), np.intp)
    cut, passed = [], 0
    for label in np.unique(painted.labels).tolist():
        own = painted.labels == label
        strokes = np.unique(painted.strokes[own], return_inverse=True)[1]
        if not strokes.any():
            places = painted.places[own]
            along = places[:, np.ptp(places, axis=0).argmax()].argsort(kind="stable").argsort()
            strokes = along * min(FOLDS, len(along)) // len(along)
            cut.append(label)
        numbers[own] = strokes + passed
        folds[own] = numbers[own] % FOLDS if strokes.any() else -1
        passed += int(strokes.max()) + 1
    return Split(numbers, folds, cut)
