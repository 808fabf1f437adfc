"""Shapes and Labels layers as masks, regions and strokes on an image's own pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Shapes

from chromaseg.arrays import as_plane, kept_by
from chromaseg.fingerprints import Fingerprint, fingerprint
from chromaseg.jit import Floats, Values
from chromaseg.measurements.subject import Regions
from chromaseg.plugin.source import (
    Layer,
    Source,
    Stack,
    levels_of,
    micrometres,
    source_of,
    to_world,
)
from chromaseg.polygons import Polygon, PolygonMask, named_masks
from chromaseg.tiles import Array, Window, Windowed, is_lazy, read_window, shape_of

_ELLIPSE = np.linspace(0, 2 * np.pi, 720, endpoint=False)[:, None]
_APART = (
    ", so they do not lie on each other. Right-click the image's layer for 'Copy scale and "
    "transforms', copy all, and apply that to the other."
)


def _onto(layer: Layer, source: Source) -> Floats:
    """Return the matrix from a layer's pixels to the image's, on the trailing axes that they share."""
    shared = min(layer.ndim, source.layer.ndim)
    own, image = (to_world(one)[-shared - 1 :, -shared - 1 :] for one in (layer, source.layer))
    lengths, own_lengths = (micrometres(one)[-shared:] for one in (source.layer, layer))
    own_sized, sized = (np.isfinite(one).any() for one in (own_lengths, lengths))
    unplaced = own_sized != sized and np.allclose(own if sized else image, np.eye(shared + 1))
    # A mask that napari has converted to Labels no longer knows its file.
    alike = not isinstance(layer, Shapes) and levels_of(layer)[0].shape[-2:] == source.shape[-2:]
    if (layer.source.path or alike) and unplaced and not np.allclose(own, image):
        raise ValueError(f"Only one of {layer.name} and the image has a pixel size{_APART}")
    units = np.nan_to_num(own_lengths / lengths, nan=1)
    matrix = np.linalg.inv(image) @ np.diag([*units, 1]) @ own
    if (
        source.channel_axis is not None
        and (axis := source.channel_axis - source.layer.ndim + shared) >= 0
    ):
        matrix = np.delete(np.delete(matrix, axis, 0), axis, 1)
    resized = own_sized and sized and not np.allclose(matrix.diagonal(), 1, rtol=0.01)
    if layer.source.path and alike and resized and not matrix[:-1, -1].any():
        raise ValueError(f"{layer.name} has the image's shape but another pixel size{_APART}")
    return matrix


def _without_channels(layer: Layer, source: Source) -> list[int]:
    """List the axes of a layer that `_onto` takes."""
    shared = range(-min(layer.ndim, source.layer.ndim), 0)
    return [axis for axis in shared if axis + source.layer.ndim != source.channel_axis]


def _polygons(layer: Layer, source: Source) -> list[tuple[str, Polygon]]:
    matrix, axes, found = _onto(layer, source), _without_channels(layer, source), []
    names = layer.features["name"] if "name" in layer.features else [None] * len(layer.data)
    for number, (corners, kind, name) in enumerate(
        zip(layer.data, layer.shape_type, names, strict=True), 1
    ):
        if kind == "path" and len(corners) > 2:
            raise ValueError(
                f"Shape {number} of {layer.name} is a path, which has no inside. Draw it as a polygon."
            )
        if kind in ("line", "path"):
            continue
        corners = np.asarray(corners, float)
        if kind == "ellipse":
            across, down = (corners[1] - corners[0]) / 2, (corners[3] - corners[0]) / 2
            corners = corners.mean(axis=0) + across * np.cos(_ELLIPSE) + down * np.sin(_ELLIPSE)
        points = corners[:, axes] @ matrix[:-1, :-1].T + matrix[:-1, -1]
        if np.ptp(points[:, :-2], axis=0).max(initial=0) > 0.5:
            raise ValueError(
                f"Shape {number} of {layer.name} is not in the plane of the image's last two axes."
            )
        plane = tuple(points[0, :-2].round().astype(int).tolist())
        name = name if isinstance(name, str) and name else f"region {number}"
        found.append((name, Polygon([points[:, -2:]], plane)))
    return found


def _resampled(labels: Array, inverse: Floats, window: Window) -> Values:
    """Return the nearest label to each pixel of a window of the image."""
    grid = np.ogrid[window[-len(labels.shape) :]]
    places = [
        np.floor(
            sum(
                (step * axis for step, axis in zip(row, grid, strict=False) if step),
                row[-1] + 0.5 + 1e-6,
            )
        ).astype(int)
        for row in inverse[:-1]
    ]
    clipped = [
        np.clip(place, 0, size - 1) for place, size in zip(places, labels.shape, strict=True)
    ]
    box = tuple(slice(int(place.min()), int(place.max()) + 1) for place in clipped)
    values = read_window(labels, box)[
        tuple(place - part.start for place, part in zip(clipped, box, strict=True))
    ]
    for place, inside in zip(places, clipped, strict=True):
        values = values * (place == inside)
    return np.broadcast_to(values, shape_of(window))


def _own_axes(layer: Layer, source: Source) -> Array:
    """Return a Labels layer's data, less the axes that the image's labels do not have."""
    data, axes = as_plane(levels_of(layer)[0], "labels"), _without_channels(layer, source)
    if len(axes) == layer.ndim:
        return data
    dropped = tuple(axis for axis in range(-layer.ndim, 0) if axis not in axes)
    return np.asarray(data).max(axis=dropped)


def labels_on(layer: Layer, source: Source) -> Array:
    """Return a Labels layer, as it is now, on the image's pixels."""
    data, matrix = _own_axes(layer, source), _onto(layer, source)
    data = data if is_lazy(data) else data.copy()
    if tuple(data.shape) == source.shape and np.allclose(matrix, np.eye(len(matrix)), atol=1e-7):
        return data
    return Windowed(
        source.shape, np.dtype(data.dtype), partial(_resampled, data, np.linalg.inv(matrix))
    )


def _neither(included: Array | None, excluded: Array, window: Window) -> Values:
    kept = ~kept_by([excluded], window)
    return kept if included is None else kept & kept_by([included], window)


@dataclass(frozen=True, eq=False)
class Selection:
    """The part of an image that counts, and the regions that it is reported by."""

    mask: Array | None = None
    regions: Regions | None = None
    layers: tuple[Layer | None, Layer | None] = (None, None)
    """Those to include and to exclude."""
    state: Any = (None, None)
    """Equal for selections that are the same."""


def _state(layer: Layer | None, source: Source) -> Any:
    if layer is None:
        return None
    if isinstance(layer, Shapes):
        return [
            (name, polygon.plane, polygon.rings[0].tobytes())
            for name, polygon in _polygons(layer, source)
        ]
    return id(layer.data), fingerprint(levels_of(layer)[0]), _onto(layer, source).tobytes()


def state_of(source: Source, include: Layer | None, exclude: Layer | None) -> Any:
    """Return the `Selection.state` of these layers."""
    return _state(include, source), _state(exclude, source)


def selection_of(
    source: Source, include: Layer | None = None, exclude: Layer | None = None
) -> Selection:
    """Take the regions from their layers, on the GUI thread."""
    shape = source.shape
    mask: Array | None = None
    regions: Regions | None = None
    if isinstance(include, Shapes):
        if not (named := _polygons(include, source)):
            raise ValueError(
                f"{include.name} is empty. Draw a rectangle, ellipse or polygon in it, or choose none."
            )
        regions, mask = named_masks(shape, named), PolygonMask(shape, [area for _, area in named])
    elif include is not None:
        mask = regions = labels_on(include, source)
    if exclude is not None:
        holes = (
            [polygon for _, polygon in _polygons(exclude, source)]
            if isinstance(exclude, Shapes)
            else None
        )
        if holes is not None and (mask is None or isinstance(mask, PolygonMask)):
            mask = PolygonMask(shape, mask.include if mask else (), holes)
        elif holes != []:
            excluded = PolygonMask(shape, holes) if holes else labels_on(exclude, source)
            mask = Windowed(shape, np.dtype(bool), partial(_neither, mask, excluded))
    return Selection(mask, regions, (include, exclude), state_of(source, include, exclude))


def layer_regions(
    layers: Layer | Sequence[Layer],
    include: Layer | None = None,
    exclude: Layer | None = None,
    stack: Stack = "auto",
) -> tuple[Array | None, Regions | None]:
    """Return the ``mask`` and ``regions`` that Shapes or Labels layers mark on an image layer."""
    selection = selection_of(source_of(layers, stack), include, exclude)
    return selection.mask, selection.regions


def strokes_on(strokes: Sequence[Layer], source: Source) -> dict[int, Values]:
    """Return the image coordinates of each painted label."""
    found: dict[int, list[Values]] = {}
    for layer in strokes:
        data, matrix = np.asarray(_own_axes(layer, source)), _onto(layer, source)
        if data.ndim != len(source.shape):
            raise ValueError(
                f"{layer.name} has fewer axes than the image. Paint on a new strokes layer."
            )
        places = np.transpose(np.unravel_index(np.flatnonzero(data.reshape(-1) != 0), data.shape))
        labels = data[tuple(places.T)]
        points = (places @ matrix[:-1, :-1].T + matrix[:-1, -1]).round().astype(int)
        inside = ((points >= 0) & (points < source.shape)).all(axis=1)
        for label in np.unique(labels[inside]).tolist():
            found.setdefault(label, []).append(points[inside & (labels == label)])
    return {label: np.concatenate(points) for label, points in found.items()}


def strokes_print(strokes: Sequence[Layer]) -> Fingerprint:
    return fingerprint(*(levels_of(layer)[0] for layer in strokes))


def layer_strokes(
    layers: Layer | Sequence[Layer], strokes: Sequence[Layer], stack: Stack = "auto"
) -> dict[int, Values]:
    """Return what is painted in Labels layers as the scribbles for `chromaseg.teach`."""
    return strokes_on(strokes, source_of(layers, stack))
