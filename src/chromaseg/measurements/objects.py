"""Size, shape, colour and position of each object, and how far it is from other classes."""

import math
from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chromaseg.classes import PixelClass, checked_names, chosen, listed
from chromaseg.jit import Floats, Values
from chromaseg.measurements.belonging import members
from chromaseg.measurements.pieces import DIRECTIONS, Pieces, find_pieces, join
from chromaseg.measurements.subject import Row, Subject

if TYPE_CHECKING:
    import pandas as pd


class Objects(NamedTuple):
    """The objects of an image."""

    table: "pd.DataFrame"
    image: Values | None
    """Each pixel's object number; None for a lazy image."""
    labels: frozenset[int]
    """The labels whose objects were looked for."""


def _wanted(subject: Subject, names: Collection[str] | None) -> Values:
    """Return, for each label, whether its objects are to be found."""
    classes = subject.classes(np.arange(256))
    if names is not None:
        names = listed(names)
        known = subject.model.class_names if subject.model else ["label 1", "label 2", "…"]
        checked_names(set(names) - {entry.name for entry in classes}, known)
    return np.isin(np.arange(256), [entry.label for entry in chosen(classes, names)])


def find_objects(
    subject: Subject, classes: Collection[str] | None = None, distances: bool = True
) -> Objects:
    """Find and measure the objects of the named classes, or of all that are not ignored."""
    import pandas as pd

    if subject.spatial_ndim < 2:
        raise ValueError("Objects need an image with at least two axes.")
    wanted = _wanted(subject, classes)
    tiles = subject.labelled.each_tile(partial(find_pieces, subject, wanted), "Finding objects")
    parts, images = zip(*(found for tile in tiles for found in tile), strict=True)
    names = subject.region_names({name for part in parts for name in part.regions.names})
    objects, numbers = join(parts, names)
    image = None
    if not subject.labelled.lazy:
        image = np.reshape(
            [own[image] for own, image in zip(numbers, images, strict=True)],
            subject.labelled.pixels.shape,
        )

    known = [entry for entry in subject.classes(np.unique(objects.labels)) if wanted[entry.label]]
    table = pd.DataFrame(_columns(subject, objects, known, distances))
    rows = members(objects.regions, objects.counts)
    table = table.take(np.concatenate([np.empty(0, int), *rows])).reset_index(drop=True)
    table.insert(0, "region", pd.Series(names).repeat([len(one) for one in rows]).to_numpy())
    return Objects(table, image, frozenset(np.flatnonzero(wanted).tolist()))


def _columns(subject: Subject, objects: Pieces, classes: list[PixelClass], distances: bool) -> Row:
    ndim, pixel = subject.spatial_ndim, np.array(subject.pixel)
    areas, positions = objects.counts * pixel.prod(), objects.centroids[:, -ndim:] * pixel
    covariances = (
        objects.scatters[:, -ndim:, -ndim:] * np.outer(pixel, pixel) / objects.counts[:, None, None]
    )
    variances = np.linalg.eigvalsh(covariances).clip(0)
    names = np.full(256, "", object)
    names[[entry.label for entry in classes]] = [entry.name for entry in classes]
    columns = {
        **({"frame": objects.frames} if subject.frames else {}),
        "object": np.arange(1, len(areas) + 1),
        "label": objects.labels.astype(int),
        "class": names[objects.labels],
        "pixels": objects.counts,
        "area": areas,
        "unit": subject.unit(ndim),
        "diameter": (2 * ndim * areas / math.pi) ** (1 / ndim),
        # The axes of the ellipse or ellipsoid with the same second moments.
        "major_axis": 2 * np.sqrt((ndim + 2) * variances[:, -1]),
        "minor_axis": 2 * np.sqrt((ndim + 2) * variances[:, 0]),
    }
    if ndim == 2:
        perimeters = objects.crossings @ _crofton_weights(pixel)
        flatness = np.divide(
            variances[:, 0], variances[:, 1], out=np.ones(len(areas)), where=variances[:, 1] > 0
        )
        columns |= {
            "eccentricity": np.sqrt(1 - flatness),
            "perimeter": perimeters,
            "circularity": np.minimum(4 * math.pi * areas / perimeters**2, 1),
        }
    letters = (subject.labelled.pixels.image.axes or "").upper()
    axes = "zxy" if -1 < letters.find("X") < letters.find("Y") else "zyx"
    columns |= dict(zip(axes[-ndim:], positions.T, strict=True))
    low, high = subject.labelled.value_range
    for prefix, values in (
        ("mean", low + (high - low) * objects.colors.means),
        ("od", objects.colors.densities),
    ):
        columns |= {
            f"{prefix}_{name}": column
            for name, column in zip(subject.channel_names, values.T, strict=True)
        }
    for entry in classes if distances and len(classes) > 1 else ():
        columns[f"distance_to_{entry.name}"] = _distances(objects, positions, entry.label)
    return columns | {"on_edge": objects.on_edge}


def _crofton_weights(pixel: Floats) -> Floats:
    """Return the length of outline that one crossing in each direction stands for."""
    steps = np.array(DIRECTIONS) * pixel
    diagonal = math.atan2(*pixel)
    angles = np.array([diagonal, math.pi / 2 - diagonal, math.pi / 4, math.pi / 4])
    return angles * pixel.prod() / np.hypot(*steps.T) / 2


def _distances(objects: Pieces, positions: Floats, label: int) -> Floats:
    """Return the distance between centroids from other objects to the nearest with a label."""
    from scipy.spatial import KDTree

    distances = np.full(len(positions), np.nan)
    for frame in np.split(np.arange(len(positions)), np.flatnonzero(np.diff(objects.frames)) + 1):
        targets = objects.labels[frame] == label
        if targets.any():
            tree, others = KDTree(positions[frame[targets]]), frame[~targets]
            distances[others] = tree.query(positions[others])[0]
    return distances


def add_counts(subject: Subject, rows: list[Row], objects: Objects) -> None:
    """Add the number of objects, their density and their mean area to rows of classes."""
    place = ["region", "frame"] if subject.frames else ["region"]
    sizes = objects.table.groupby([*place, "label"])["area"].agg(["size", "mean"]).to_dict("index")
    counted: dict[tuple[object, ...], float] = {}
    for row in rows:
        key = tuple(row[name] for name in place)
        counted[key] = counted.get(key, 0) + (
            row["area"] if row["label"] and not row["note"] else 0
        )
    per = 1000.0**subject.spatial_ndim if subject.spacing else 1e6
    unit = "per " + (
        subject.unit(subject.spatial_ndim).replace("µ", "m") if subject.spacing else "megapixel"
    )
    for row in rows:
        key = tuple(row[name] for name in place)
        found = sizes.get((*key, row["label"]), {"size": 0, "mean": math.nan})
        count = found["size"] if row["label"] in objects.labels else math.nan
        density = count * per / counted[key] if counted[key] else math.nan
        row.update(
            objects=count, density=density, density_unit=unit, mean_object_area=found["mean"]
        )
