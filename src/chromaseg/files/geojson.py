"""Exchanging outlines with QuPath, whose coordinates are (x, y) with pixel corners at integers."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from chromaseg import parallel
from chromaseg.files import FilePath
from chromaseg.files.atomic import atomic
from chromaseg.files.label_info import Color, color_bytes
from chromaseg.files.limits import blame
from chromaseg.tiles import Array, Window, cut_edges, read_window, tile_grid

if TYPE_CHECKING:
    from chromaseg.files.tracing import Piece

# Outlines of noisy labels take hundreds of bytes a pixel while they are traced.
TRACED_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Annotation:
    """An area drawn in QuPath. ``name`` and ``classification`` are empty where it has none.

    ``rings`` are (n, 2) arrays of (row, column) with pixel centres at integers. The area is
    their even-odd fill. The first point is not repeated at the end. ``plane`` is its
    time point and slice, from 0.
    """

    name: str
    classification: str
    rings: list[NDArray[np.float64]]
    plane: tuple[int, int]


def write_geojson(
    path: FilePath,
    labels: Array,
    names: Mapping[int, str],
    colors: Mapping[int, Color],
    speckled: bool = True,
) -> None:
    """Write an annotation for each 8-connected piece of the labels that ``names`` lists.

    ``labels`` is 2-D, numpy or lazy. The label is the lowest byte, and higher ones only keep pieces
    apart. ``colors`` maps labels to (r, g, b) on 0-1. Labels that are not ``speckled`` are traced
    in larger blocks, which have less margin to make and fewer seams to join.
    """
    classes = {
        int(label): json.dumps({"name": name, "color": color_bytes(colors[label])})
        for label, name in names.items()
    }
    with atomic(path) as temporary, temporary.open("w", encoding="ascii") as file:
        file.write('{"type":"FeatureCollection","features":[')
        side = TRACED_SIDE * (1 if speckled else 2)
        for index, features in enumerate(filter(None, _features(labels, classes, side))):
            file.write((",\n" if index else "\n") + features)
        file.write("\n]}\n")


def _features(labels: Array, classes: dict[int, str], side: int) -> Iterator[str]:
    cut: dict[int, list[Piece]] = defaultdict(list)
    windows = tile_grid(labels.shape, side)
    job = partial(_trace_window, labels, classes)
    for features, pieces in parallel.stream(job, windows, "Tracing outlines"):
        yield features
        for piece in pieces:
            cut[piece.label].append(piece)
    for pieces in cut.values():
        from chromaseg.files.joining import join

        yield from (_feature(piece, classes) for piece in join(pieces, side))


def _trace_window(
    labels: Array, classes: dict[int, str], window: Window
) -> tuple[str, list[Piece]]:
    """Return the features that end within the window, and the pieces that may go on."""
    from chromaseg.files.tracing import trace

    block = read_window(labels, window)
    block = block * np.isin(np.arange(256), list(classes))[block & 255]
    rows, columns = window
    seams = cut_edges(window, labels.shape, 2)
    features, cut = [], []
    for piece in trace(block, (rows.start, columns.start), seams):
        if piece.cut:
            cut.append(piece)
        else:
            features.append(_feature(piece, classes))
    return ",\n".join(features), cut


def _feature(piece: Piece, classes: dict[int, str]) -> str:
    polygons = ",".join(f"[{','.join(rings)}]" for rings in piece.parts)
    kind = "Polygon"
    if len(piece.parts) > 1:
        kind, polygons = "MultiPolygon", f"[{polygons}]"
    return (
        f'{{"type":"Feature","geometry":{{"type":"{kind}","coordinates":{polygons}}},'
        f'"properties":{{"objectType":"annotation","classification":{classes[piece.label & 255]},'
        f'"measurements":{{"Pixels":{piece.pixels}}}}}}}'
    )


def read_geojson(path: FilePath) -> list[Annotation]:
    """Read the areas in a FeatureCollection, a list of features or a single feature.

    QuPath's cells and other detections count only in a file that holds nothing else.
    """
    content = Path(path).read_bytes()
    with blame(path):
        document = json.loads(content)
        if isinstance(document, dict):
            is_collection = document.get("type") == "FeatureCollection"
            document = document.get("features") if is_collection else [document]
        if not isinstance(document, list):
            raise ValueError("it holds no GeoJSON features.")
    numbered = [(n, one) for n, outer in enumerate(document, 1) for one in _unnested(outer)]
    annotations = []
    drawn = [(number, feature) for number, feature in numbered if not _is_detection(feature)]
    for number, feature in drawn or numbered:
        with blame(f"{path}, feature {number}"):
            annotations.append(_annotation(feature))
    return annotations


def _unnested(feature: Any) -> Iterator[Any]:
    yield feature
    match feature:
        case {"properties": {"childObjects": list(children)}}:
            for child in children:
                yield from _unnested(child)


def _is_detection(feature: Any) -> bool:
    match feature:
        case {"properties": {"objectType": kind}} | {"properties": {"object_type": kind}}:
            return kind in ("detection", "cell", "tile")
        case {"id": kind}:
            return kind in ("PathDetectionObject", "PathCellObject", "PathTileObject")
    return False


def _annotation(feature: Any) -> Annotation:
    geometry = feature.get("geometry", feature) if isinstance(feature, dict) else None
    if not isinstance(geometry, dict) or "type" not in geometry:
        raise ValueError("it has no geometry.")
    if geometry["type"] not in ("Polygon", "MultiPolygon"):
        raise ValueError(f"a {geometry['type']} is not an area. Export only polygons.")
    polygons = geometry.get("coordinates") or []
    if geometry["type"] == "Polygon":
        polygons = [polygons]
    rings = [_ring(ring) for polygon in polygons for ring in polygon]
    if not rings:
        raise ValueError("it has no coordinates.")
    properties = feature.get("properties") or {}
    kind = properties.get("classification") or ""
    if isinstance(kind, dict):
        # A derived class such as "Tumor: Positive" is stored as a list of names.
        kind = kind.get("name") or ": ".join(kind.get("names", ()))
    plane = geometry.get("plane") or {}
    place = int(plane.get("t", 0)), int(plane.get("z", 0))
    return Annotation(str(properties.get("name") or ""), str(kind), rings, place)


def _ring(positions: Any) -> NDArray[np.float64]:
    points = np.array(positions, float)
    if points.ndim != 2 or len(points) < 3 or points.shape[1] < 2 or not np.isfinite(points).all():
        raise ValueError("a ring needs three or more finite [x, y] positions.")
    if (points[0] == points[-1]).all():
        points = points[:-1]
    return points[:, 1::-1] - 0.5
