"""Cleaning labels up: majority filter, hole filling and a minimum object size.

A tile cannot see beyond its margin, so each step also marks the pixels whose result might depend on
what lies there. The caller widens the margin until none of the tile's own pixels is in doubt.
"""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from chromaseg.image import MICROMETRES, PIXELS
from chromaseg.jit import Bytes, Values

type Mask = NDArray[np.bool_]

MAX_MAJORITY = 50


@dataclass(frozen=True)
class Cleanup:
    """What to do to the labels after clustering, in this order. Zero turns a step off.

    Attributes
    ----------
    majority
        Radius of the square or cube within which each pixel takes the commonest class, in pixels
        of the model's images.
    fill_holes
        Holes up to this area (or volume) join the class around them.
    min_size
        Objects below this area (or volume) join the class that they border most.
    split
        Touching objects are split where their centres lie at least this far apart, but not into
        pieces below ``min_size``. This changes the objects that are measured, and not the labels.
    classes
        The classes that the last three apply to. By default, all that are not ignored.
    unit
        The unit of length of the last three: "px" or "µm".
    """

    majority: int = 0
    fill_holes: float = 0.0
    min_size: float = 0.0
    split: float = 0.0
    classes: tuple[str, ...] = ()
    unit: str = PIXELS

    def __post_init__(self) -> None:
        for name in ("majority", "fill_holes", "min_size", "split"):
            size = getattr(self, name)
            if isinstance(size, bool) or not (
                isinstance(size, Real) and 0 <= float(size) < math.inf
            ):
                raise ValueError(f"{name} must be a size of 0 or more, not {size!r}.")
        if not isinstance(self.majority, Integral) or self.majority > MAX_MAJORITY:
            raise ValueError(
                f"majority is a radius from 0 to {MAX_MAJORITY} pixels, not {self.majority!r}."
            )
        if self.unit not in (PIXELS, MICROMETRES):
            raise ValueError(
                f"The unit of clean-up is {PIXELS!r} or {MICROMETRES!r}, not {self.unit!r}."
            )

    @property
    def has_sizes(self) -> bool:
        return bool(self.fill_holes or self.min_size or self.split)


@dataclass(frozen=True)
class Plan:
    """A `Cleanup` for one image, with its sizes in pixels."""

    majority: tuple[int, ...] = (0, 0)
    """The radius along each spatial axis."""
    largest_hole: int = 0
    smallest_object: int = 0
    labels: tuple[int, ...] = ()
    split: float = 0.0
    pixel: tuple[float, ...] = (1.0, 1.0)
    """The size of a pixel along each spatial axis, in the unit of ``split``."""
    faces: tuple[float, ...] = (1.0, 1.0)
    """How much border lies between two neighbours along each axis, relative to the most."""

    @property
    def changes_labels(self) -> bool:
        return bool(any(self.majority) or self.largest_hole or self.smallest_object > 1)

    @property
    def margin(self) -> int:
        """A margin that usually settles a tile."""
        sizes = self.largest_hole + self.smallest_object
        return max(self.majority) + 1 + (min(sizes + 2, 16 + 2 * math.isqrt(sizes)) if sizes else 0)


def make_plan(
    cleanup: Cleanup,
    labels: tuple[int, ...],
    pixel: tuple[float, ...],
    zooms: tuple[float, ...],
    spacing: tuple[float, ...],
) -> Plan:
    """Convert sizes to pixels, given the size of one pixel in the unit of ``cleanup``.

    ``zooms`` says how many pixels along each axis span a radius of one, and ``spacing`` gives their
    true shape.
    """
    size = math.prod(pixel)
    hole, smallest = (round(area / size, 6) for area in (cleanup.fill_holes, cleanup.min_size))
    # The window's width is the odd number nearest to the same length, and the smaller of two.
    radii = tuple(
        max(0, math.ceil(round((cleanup.majority + 0.5) * zoom, 6)) - 1) for zoom in zooms
    )
    return Plan(
        radii if cleanup.majority else (0,) * len(zooms),
        math.floor(hole),
        math.ceil(smallest),
        labels,
        cleanup.split,
        pixel,
        tuple(min(spacing) / side for side in spacing),
    )


def _neighbourhood(ndim: int, spatial_ndim: int, connectivity: int) -> Mask:
    """Return a structuring element that does not join frames."""
    from scipy.ndimage import generate_binary_structure

    structure = np.zeros((3,) * ndim, bool)
    structure[(1,) * (ndim - spatial_ndim)] = generate_binary_structure(spatial_ndim, connectivity)
    return structure


def _box_sums(mask: Mask, radii: tuple[int, ...]) -> Values:
    """Count the marked pixels within a radius along each of the last axes. Twice that fits the type."""
    sums: Values = mask.astype(np.min_scalar_type(2 * math.prod(2 * r + 1 for r in radii) + 1))
    for axis, radius in enumerate(radii, mask.ndim - len(radii)):
        lines = sums.swapaxes(0, axis)
        size, radius = len(lines), min(radius, len(lines) - 1)
        runs = np.zeros_like(lines, shape=(size + 2 * radius, *lines.shape[1:]))
        runs[radius : radius + size] = lines
        # Runs of 1, 2, 4 … pixels, of which those in the width's binary form make it up.
        done = length = 1
        lines[:] = runs[:size]
        while 2 * length <= 2 * radius:
            runs, length = runs[:-length] + runs[length:], 2 * length
            if 2 * radius & length:
                lines += runs[done : done + size]
                done += length
    return sums


def _majority(labels: Bytes, radii: tuple[int, ...]) -> Bytes:
    """A pixel keeps its class in a tie, and pixels labelled 0 neither vote nor change."""
    result, most = labels.copy(), np.zeros((), np.uint8)
    for label in range(1, int(labels.max()) + 1):
        if (own := labels == label).any():
            votes = _box_sums(own, radii) * 2 + own
            result += (votes > most) * (label - result)
            most = np.maximum(most, votes)
    return result * (labels > 0)


def _small_parts(
    mask: Mask, doubt: Mask | None, limit: int, spatial_ndim: int, connectivity: int
) -> tuple[Values, Mask, Mask | None]:
    """Label the parts of a mask. Returns them, which have at most ``limit`` pixels, and new doubt."""
    from scipy.ndimage import label

    structure = _neighbourhood(mask.ndim, spatial_ndim, connectivity)
    parts, count = label(mask if doubt is None else mask & ~doubt, structure)
    small = np.bincount(parts.reshape(-1), minlength=count + 1) <= limit
    small[0] = False
    if doubt is not None:
        unsure = np.zeros_like(small)
        unsure[parts[_box_sums(doubt, (1,) * spatial_ndim) > 0]] = True
        doubt = doubt | (small & unsure)[parts]
    return parts, small, doubt


def _fill_holes(labels: Bytes, label: int, doubt: Mask | None, plan: Plan) -> Mask | None:
    spatial_ndim = len(plan.pixel)
    parts, small, doubt = _small_parts(labels != label, doubt, plan.largest_hole, spatial_ndim, 1)
    for axis in range(labels.ndim)[-spatial_ndim:]:  # What reaches the edge is not enclosed.
        small[parts.take([0, -1], axis)] = False
    labels[small[parts] & (labels > 0)] = label
    return doubt


def _absorb_small(labels: Bytes, label: int, doubt: Mask | None, plan: Plan) -> Mask | None:
    spatial_ndim = len(plan.pixel)
    parts, small, doubt = _small_parts(
        labels == label, doubt, plan.smallest_object - 1, spatial_ndim, spatial_ndim
    )
    places = np.nonzero(small[parts])
    owners, contacts = parts[places].astype(np.int64), []
    for axis in range(labels.ndim)[-spatial_ndim:]:
        for step in (-1, 1):
            beside = np.clip(places[axis] + step, 0, labels.shape[axis] - 1)
            other = labels[(*places[:axis], beside, *places[axis + 1 :])]
            contacts.append((owners << 8 | other)[(other != label) & (other > 0)])
    contact, which = np.unique(np.concatenate(contacts), return_inverse=True)
    faces = np.repeat(np.repeat(plan.faces, 2), list(map(len, contacts)))
    lengths = np.bincount(which, faces).round(6)
    # An object with no classified neighbour has nothing to join, and stays.
    successor = np.full(len(small), label, np.uint8)
    contact = contact[np.lexsort((-lengths, contact >> 8))]
    owner, longest = np.unique(contact >> 8, return_index=True)
    successor[owner] = contact[longest] & 255
    labels[places] = successor[owners]
    return doubt


def clean(labels: Bytes, plan: Plan, doubt: Mask | None = None) -> tuple[Bytes, Mask | None]:
    """Return cleaned labels. ``doubt`` marks the edges where a tile was cut out, and is returned grown."""
    labels = _majority(labels, plan.majority) if any(plan.majority) else labels.copy()
    if any(plan.majority) and doubt is not None:
        doubt = _box_sums(doubt, plan.majority) > 0
    for label in plan.labels if plan.largest_hole else ():
        doubt = _fill_holes(labels, label, doubt, plan)
    for label in plan.labels if plan.smallest_object > 1 else ():
        doubt = _absorb_small(labels, label, doubt, plan)
    return labels, doubt
