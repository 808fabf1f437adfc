"""Splitting touching objects at their necks. The result for an object depends on it alone."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from chromaseg.cleanup import Plan
from chromaseg.engine.lookup import renumber
from chromaseg.jit import Indices, Values
from chromaseg.measurements.necks import centers_among, peaks_of
from chromaseg.parallel import map_threads
from chromaseg.tiles import Array, Window, Windowed, read_window, shape_of, widen

LONGEST = 512
"""An object longer than this many pixels along any axis is left whole."""
MARGIN = LONGEST + 2
"""How far beyond a window the objects lie that bear on how it is split."""

# A filter takes longer to call than to run on one object, so objects are laid one below the other
# on sheets of about this many pixels. The gap keeps the blur of each from the edge of the next.
_SHEET_PIXELS, _GAP = 1 << 16, 5

Boxes = dict[int, Window]
"""The bounds of objects, by their numbers."""
type _Cut = tuple[Window, tuple[Indices, ...], Values]
"""The box of an object, the pixels there of all but its first piece, and their pieces from 1."""


def _candidates(objects: Values, labels: Values, core: Window, plan: Plan) -> Boxes:
    """Return the objects near ``core`` that are of a class and a size to be split."""
    from scipy.ndimage import find_objects

    boxes, near = find_objects(objects), widen(core, objects.shape, 1, objects.ndim)[0]
    classes = np.zeros(len(boxes) + 1, labels.dtype)
    classes[objects[near]] = labels[near]
    numbers = np.flatnonzero(np.isin(classes[1:], plan.labels))
    shapes = np.reshape([shape_of(boxes[number]) for number in numbers], (-1, objects.ndim))
    fitting = (shapes <= LONGEST).all(1) & (np.linalg.norm(shapes * plan.pixel, 2, 1) > plan.split)
    narrowest_first = numbers[fitting][shapes[fitting, 1:].max(1).argsort()].tolist()
    return {number + 1: boxes[number] for number in narrowest_first}


def _sheets(boxes: Boxes) -> Iterator[Boxes]:
    sheet, height, widths = Boxes(), 0, list[int]()
    for number, box in boxes.items():
        own, *across = shape_of(box)
        widths = list(map(max, across, widths or across, strict=True))
        if sheet and (height + own) * math.prod(widths) > _SHEET_PIXELS:
            yield sheet
            sheet, height, widths = {}, 0, across
        sheet[number], height = box, height + own + _GAP
    if sheet:
        yield sheet


def _pieces(inside: Values, tops: Indices, plan: Plan) -> Values:
    """Number the pieces of each object on a sheet from 0. ``tops`` are the objects' first rows."""
    from scipy.ndimage import distance_transform_edt, gaussian_filter
    from skimage.segmentation import watershed

    sizes = np.array(plan.pixel, float)
    # The last digits of a distance can depend on where an object lies.
    depth = distance_transform_edt(inside, sizes).astype(np.float32)
    depth = gaussian_filter(depth, sizes.min() / sizes, output=float, mode="constant")
    peaks = peaks_of(depth, inside)
    owners = tops.searchsorted(peaks[:, 0], "right")
    kept, pieces = (
        centers_among(peaks, owners, depth, sizes, plan.split),
        np.zeros(inside.shape, np.int32),
    )
    while len(kept := kept[np.bincount(owners[kept])[owners[kept]] > 1]):
        own, places, order = owners[kept], tuple(peaks[kept].T), np.arange(len(kept))
        markers, basins = np.zeros(inside.shape, np.int32), -depth
        markers[places] = order + 1
        # Which of two equal centres floods first would otherwise depend on the other objects.
        basins[places] *= 1 + 1e-13 * (own.searchsorted(own, "right") - order)
        found = watershed(basins, markers, connectivity=inside.ndim, mask=inside)
        large = np.bincount(found[inside])[1:] >= plan.smallest_object
        again = np.isin(own, own[~large])
        pieces += np.append(0, (order - own.searchsorted(own)) * ~again).take(found)
        kept = kept[again & large]
    return pieces


def _cut_sheet(objects: Values, plan: Plan, sheet: Boxes) -> list[_Cut]:
    shapes = np.array([shape_of(box) for box in sheet.values()])
    corners = np.ones_like(shapes)
    corners[1:, 0] += (shapes[:-1, 0] + _GAP).cumsum()
    ends = corners + shapes
    places = [
        tuple(map(slice, *pair, strict=True))
        for pair in zip(corners.tolist(), ends.tolist(), strict=True)
    ]
    inside = np.zeros(ends.max(axis=0) + 1, bool)
    for (number, box), place in zip(sheet.items(), places, strict=True):
        inside[place] = objects[box] == number
    pieces = _pieces(inside, corners[:, 0], plan)
    return [
        (box, further, pieces[place][further])
        for box, place in zip(sheet.values(), places, strict=True)
        if len((further := pieces[place].nonzero())[0])
    ]


def _cuts(objects: Values, labels: Values, core: Window, plan: Plan) -> Iterator[_Cut]:
    """Split the objects near ``core``."""
    sheets = list(_sheets(_candidates(objects, labels, core, plan)))
    return chain(*map_threads(partial(_cut_sheet, objects, plan), sheets, "Splitting objects"))


def split_objects(objects: Values, labels: Values, core: Window, plan: Plan) -> None:
    """Give each further piece of the objects in and beside ``core`` a new number, in place."""
    last = int(objects.max())
    for box, further, pieces in _cuts(objects, labels, core, plan):
        objects[box][further] = pieces + last
        last += int(pieces.max())


def _marked(labels: Array, plan: Plan, window: Window) -> Values:
    from skimage.measure import label

    outer, core = widen(window, labels.shape, MARGIN, 2)
    own = read_window(labels, outer)
    marked = own.astype(np.int32)
    wanted = np.arange(256, dtype=np.uint8) * np.isin(np.arange(256), plan.labels)
    objects = label(renumber(own.copy(), wanted), connectivity=2)
    for box, further, pieces in _cuts(objects, own, core, plan):
        marked[box][further] += pieces << 8
    return marked[core]


def told_apart(labels: Array, plan: Plan) -> Array:
    """Return a plane of labels in which the pieces of a split object differ above the lowest byte."""
    if not (plan.split and plan.labels):
        return labels
    return Windowed(labels.shape, np.dtype(np.int32), partial(_marked, labels, plan))
