"""Splitting touching objects at their necks. The result for an object depends on it alone."""

from collections.abc import Iterator
from functools import partial
from itertools import compress

import numpy as np

from chromaseg.cleanup import Plan
from chromaseg.jit import Floats, Values
from chromaseg.tiles import Array, Window, Windowed, read_window, widen

LONGEST = 512
"""An object longer than this many pixels along any axis is left whole."""
MARGIN = LONGEST + 2
"""How far beyond a window the objects lie that bear on how it is split."""

# A neck is at least this much thinner than the smaller of the two bodies: a share, and pixels.
_NECK_SHARE = 0.04
_NECK_PIXELS = 0.25
# Of a plateau with more points than this, only one in so many is tried.
_PLATEAU, _THINNING = 1 << 16, 17


def _peaks(depth: Floats, inside: Values) -> Values:
    """Return the local maxima, which in a thin volume can be most of a slice."""
    from scipy.ndimage import label, maximum_filter

    highest = (depth == maximum_filter(depth, 3)) & inside
    if len(peaks := np.argwhere(highest)) <= _PLATEAU:
        return peaks
    plateaus = label(highest, np.ones((3,) * depth.ndim))[0][highest]
    narrow = np.bincount(plateaus)[plateaus] <= _PLATEAU
    return peaks[narrow | (np.arange(len(peaks)) % _THINNING == 0)]


def _centers(depth: Floats, inside: Values, pixel: Floats, apart: float) -> list[Values]:
    """Return the deepest points that lie far enough apart, with a neck between each two."""
    from scipy.ndimage import map_coordinates

    peaks = _peaks(depth, inside)
    peaks = peaks[np.argsort(-depth[tuple(peaks.T)], kind="stable")]
    centers, chosen = list(peaks[:1]), peaks.T.copy()  # A thin ring has none.
    for peak in peaks[1:]:
        steps = (chosen[:, : len(centers)] - peak[:, None]) * pixel[:, None]
        distances = np.sqrt((steps * steps).sum(axis=0))
        if distances.min() < apart:
            continue
        nearest, height = centers[distances.argmin()], depth[tuple(peak)]
        line = np.linspace(peak, nearest, 2 * np.abs(peak - nearest).max() + 1)
        dip = height - map_coordinates(depth, line.T, order=1).min()
        if dip > max(_NECK_SHARE * height, _NECK_PIXELS * pixel.min()):
            chosen[:, len(centers)] = peak
            centers.append(peak)
    return centers


def _cuts(
    objects: Values, labels: Values, core: Window, plan: Plan
) -> Iterator[tuple[Window, Values, Values]]:
    """Yield the box of each object near ``core`` that splits, its pixels, and their pieces from 1."""
    from scipy.ndimage import distance_transform_edt, find_objects, gaussian_filter
    from skimage.segmentation import watershed

    sizes, apart, boxes = np.array(plan.pixel), plan.split, find_objects(objects)
    near = widen(core, objects.shape, 1, objects.ndim)[0]
    for number in np.setdiff1d(objects[near][np.isin(labels[near], plan.labels)], 0).tolist():
        view = objects[boxes[number - 1]]
        if max(view.shape) > LONGEST or np.linalg.norm(view.shape * sizes) <= apart:
            continue
        inside = np.pad(view == number, 1)
        depth = gaussian_filter(
            distance_transform_edt(inside, sizes), sizes.min() / sizes, mode="constant"
        )
        centers = _centers(depth, inside, sizes, apart)
        while len(centers) > 1:
            markers = np.zeros(inside.shape, np.int32)
            markers[tuple(np.transpose(centers))] = np.arange(1, len(centers) + 1)
            pieces = watershed(-depth, markers, connectivity=inside.ndim, mask=inside)[inside]
            large = np.bincount(pieces)[1:] >= plan.smallest_object
            if large.all():
                yield boxes[number - 1], view == number, pieces
                break
            centers = list(compress(centers, large))


def split_objects(objects: Values, labels: Values, core: Window, plan: Plan) -> None:
    """Give each further piece of the objects in and beside ``core`` a new number, in place."""
    last = int(objects.max())
    for box, inside, pieces in _cuts(objects, labels, core, plan):
        objects[box][inside] = np.where(pieces > 1, pieces + last - 1, objects[box][inside])
        last += int(pieces.max()) - 1


def _marked(labels: Array, plan: Plan, window: Window) -> Values:
    from skimage.measure import label

    outer, core = widen(window, labels.shape, MARGIN, 2)
    own = read_window(labels, outer)
    marked = own.astype(np.int32)
    for box, inside, pieces in _cuts(label(own, connectivity=2), own, core, plan):
        marked[box][inside] += (pieces - 1) << 8
    return marked[core]


def told_apart(labels: Array, plan: Plan) -> Array:
    """Return a plane of labels in which the pieces of a split object differ above the lowest byte."""
    if not (plan.split and plan.labels):
        return labels
    return Windowed(labels.shape, np.dtype(np.int32), partial(_marked, labels, plan))
