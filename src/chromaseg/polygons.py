"""Regions drawn as polygons, as masks that cost only as much as the window that is read."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from chromaseg.jit import Floats, Values
from chromaseg.tiles import Array, Window, Windowed, around, shape_of, within


@dataclass(frozen=True, eq=False)
class Polygon:
    """An area in a plane. A pixel is inside if its centre is within an odd number of the rings.

    A centre that lies on the outline is inside at the top and left, so polygons that share an edge
    share no pixel.
    """

    rings: Sequence[Floats]
    """Each has shape (n, 2): rows and columns, with pixel centres at whole numbers."""
    plane: tuple[int | None, ...] = ()
    """Its place along each axis before the last two. None, or no entry, stands for every place."""

    def __post_init__(self) -> None:
        if not len(self.rings) or any(np.shape(ring)[1:] != (2,) for ring in self.rings):
            raise ValueError("A Polygon takes a list of rings, each an (n, 2) array of vertices.")
        rings = [np.asarray(ring, float) for ring in self.rings]
        if not all(ring.size and np.isfinite(ring).all() for ring in rings):
            raise ValueError("Each ring of a Polygon needs vertices, and all must be finite.")
        object.__setattr__(self, "rings", rings)

    @cached_property
    def box(self) -> Floats:
        """Its first row and column, and those after its last."""
        corners = np.concatenate(self.rings)
        return np.floor([corners.min(axis=0), corners.max(axis=0) + 1])

    @cached_property
    def _edges(self) -> tuple[Floats, Floats]:
        """The upper and the lower end of each edge."""
        # Rounding undoes the error of a trip through world coordinates.
        starts = np.concatenate(self.rings).round(6)
        ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in self.rings]).round(6)
        downward = starts[:, :1] < ends[:, :1]
        return np.where(downward, starts, ends), np.where(downward, ends, starts)

    def span(self, window: Window) -> Window | None:
        """Return the part of a window that the polygon may cover, or None."""
        places = (None,) * (len(window) - 2 - len(self.plane)) + self.plane
        ends = [(0, math.inf) if place is None else (place, place + 1) for place in places]
        ends += self.box.T.tolist()
        span = tuple(
            slice(int(max(part.start, low)), int(min(part.stop, high)))
            for part, (low, high) in zip(window, ends, strict=True)
        )
        return span if min(shape_of(span)) > 0 else None

    def fill(self, rows: slice, columns: slice) -> Values:
        """Return which pixels of a 2-D window are inside."""
        upper, lower = self._edges
        met = np.flatnonzero((upper[:, 0] < rows.stop) & (lower[:, 0] > rows.start))
        upper, lower = upper[met], lower[met]
        first, stop = (
            np.ceil(end[:, 0]).clip(rows.start, rows.stop).astype(int) for end in (upper, lower)
        )
        counts = stop - first
        edge = np.repeat(np.arange(len(counts)), counts)
        row = np.arange(len(edge)) + (stop - counts.cumsum())[edge]
        (y0, x0), (y1, x1) = upper[edge].T, lower[edge].T
        column = np.ceil(x0 + (row - y0) * (x1 - x0) / (y1 - y0)).clip(columns.start, columns.stop)
        crossings = np.zeros((rows.stop - rows.start, columns.stop - columns.start + 1), bool)
        np.logical_xor.at(crossings, (row - rows.start, column.astype(int) - columns.start), True)
        return np.logical_xor.accumulate(crossings[:, :-1], axis=1)

    def scaled(self, factors: Sequence[float]) -> Polygon:
        """Return the polygon on a grid with ``factors`` times as many pixels along each axis."""
        places = zip(self.plane, factors[-2 - len(self.plane) : -2], strict=True)
        plane = tuple(None if place is None else int(place * factor) for place, factor in places)
        return Polygon(
            [(ring + 0.5) * factors[-2:] - 0.5 for ring in map(np.asarray, self.rings)], plane
        )


def meeting(boxes: Floats, window: Window) -> list[int]:
    """List those of an array of `Polygon.box` that meet a window."""
    starts, stops = np.transpose([(part.start, part.stop) for part in window[-2:]])
    return np.flatnonzero(((boxes[:, 0] < stops) & (boxes[:, 1] > starts)).all(axis=1)).tolist()


def box_of(mask: Array) -> Floats:
    """Return a `Polygon.box` around all that any mask may keep."""
    if not (isinstance(mask, PolygonMask) and mask.include):
        return np.array([[0, 0], [math.inf, math.inf]])
    boxes = np.array([one.box for one in mask.include])
    return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])


@dataclass(frozen=True, eq=False)
class PolygonMask:
    """A lazy mask: inside any polygon of ``include``, if there are any, and none of ``exclude``."""

    shape: tuple[int, ...]
    include: Sequence[Polygon] = ()
    exclude: Sequence[Polygon] = ()

    dtype = np.dtype(bool)

    @cached_property
    def _boxes(self) -> Floats:
        return np.reshape([one.box for one in (*self.include, *self.exclude)], (-1, 2, 2))

    def _near(self, window: Window) -> Iterator[tuple[Polygon, bool, Window]]:
        """Yield the polygons that reach a window, whether each is included, and its `span`."""
        for index in meeting(self._boxes, window):
            included = index < len(self.include)
            polygon = self.include[index] if included else self.exclude[index - len(self.include)]
            if span := polygon.span(window):
                yield polygon, included, span

    def _fetch(self, window: Window) -> Values:
        mask = np.full(shape_of(window), not self.include)
        for polygon, included, span in self._near(window):
            np.copyto(mask[within(span, window)], included, where=polygon.fill(*span[-2:]))
        return mask

    def __getitem__(self, key: Window) -> Values:
        return Windowed(self.shape, self.dtype, self._fetch)[key]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Values:
        return np.asarray(self[()], dtype)

    def span(self, window: Window) -> Window | None:
        """Return the part of a window outside which the mask is False, or None for all of it."""
        if not self.include:
            return window
        return around(span for _, included, span in self._near(window) if included) or None

    def share_inside(self) -> float:
        """Return how much of the boxes around the included polygons lies on the plane, of what could."""
        boxes, plane = self._boxes[: len(self.include)], self.shape[-2:]
        whole, inside = (
            np.diff(one, axis=1).prod(axis=2).sum() for one in (boxes, boxes.clip(0, plane))
        )
        return float(inside / min(whole, math.prod(plane))) if whole else 1.0

    def resized(
        self, shape: tuple[int, ...], factors: Sequence[float] | None = None
    ) -> PolygonMask:
        """Return the mask for the same image on a grid of another shape."""
        factors = factors or [new / old for new, old in zip(shape, self.shape, strict=True)]
        include, exclude = (
            [one.scaled(factors) for one in part] for part in (self.include, self.exclude)
        )
        return PolygonMask(shape, include, exclude)

    def touched_cells(self, side: int) -> Values:
        """Return, for squares of ``side`` pixels, whether each may hold some of the mask."""
        grid = (*self.shape[:-2], *(-(-size // side) for size in self.shape[-2:]))
        coarse = replace(self, exclude=()).resized(grid, [1.0] * (len(grid) - 2) + [1 / side] * 2)
        cells = np.asarray(coarse)
        for polygon in coarse.include:
            planes = (slice(None) if at is None else slice(at, at + 1) for at in polygon.plane)
            own = cells[..., *planes, :, :]
            for ring in polygon.rings:  # Walk the outline, for parts too thin to cover a centre.
                closed = np.concatenate([ring, ring[:1]])
                along = np.concatenate([[0], np.hypot(*np.diff(closed, axis=0).T).cumsum()])
                steps = np.linspace(0, along[-1], int(4 * along[-1]) + 2)
                row, column = (
                    np.interp(steps, along, closed[:, a]).round().clip(0, grid[a - 2] - 1)
                    for a in (0, 1)
                )
                own[..., row.astype(int), column.astype(int)] = True
        return cells


def named_masks(
    shape: tuple[int, ...], polygons: Sequence[tuple[str, Polygon]]
) -> dict[str, PolygonMask]:
    """Return a mask for each name. Polygons of one name are one region."""
    groups: dict[str, list[Polygon]] = {}
    for name, polygon in polygons:
        groups.setdefault(name, []).append(polygon)
    return {name: PolygonMask(shape, group) for name, group in groups.items()}
