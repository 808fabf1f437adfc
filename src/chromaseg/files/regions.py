"""Regions and masks from GeoJSON files and label images."""

from pathlib import Path

from chromaseg.files import FilePath
from chromaseg.files.reading import read
from chromaseg.pixels import checked_plane
from chromaseg.polygons import Polygon, PolygonMask, named_masks
from chromaseg.tiles import Array


def _is_geojson(path: FilePath) -> bool:
    return Path(path).suffix.lower() in (".geojson", ".json")


def _areas(path: FilePath) -> list[tuple[str, bool, Polygon]]:
    """Return each annotation's name, whether it is one to ignore, and its area."""
    from chromaseg.files.geojson import read_geojson

    return [
        (
            found.name or found.classification or f"region {number}",
            found.classification.lower().startswith("ignore"),
            Polygon(found.rings),
        )
        for number, found in enumerate(read_geojson(path), 1)
    ]


def read_label_image(path: FilePath, shape: tuple[int, ...]) -> Array:
    """Read a grey image that has a number for each pixel of another."""
    image = read(path)
    data = image.data
    if image.channel_axis is not None:  # Drawing programs save a grey mask as RGB or RGBA.
        if not image.rgb or not (data[..., 1:3] == data[..., :1]).all():
            raise ValueError(
                f"{path} is in colour. Give a grey image with a number for each region."
            )
        data = data[..., 0] * (data[..., 3] > 0 if data.shape[-1] == 4 else True)
    if image.mask is not None and not image.levels:
        data = data * image.mask
    checked_plane(data, shape, f"label image {path}")
    return data


def read_regions(
    path: FilePath, shape: tuple[int, ...]
) -> tuple[Array, Array | dict[str, Array] | None]:
    """Return the ``mask`` and the ``regions`` that a file marks on pixels of the given shape.

    In a label image each value but 0 is a region. In GeoJSON from QuPath each name is, or failing
    that each classification; annotations of the class "Ignore*" are cut out of the mask.
    """
    if not _is_geojson(path):
        labels = read_label_image(path, shape)
        return labels, labels
    if not (areas := _areas(path)):
        raise ValueError(f"{path} holds no region. Draw at least one.")
    named = [(name, area) for name, ignored, area in areas if not ignored]
    mask = PolygonMask(
        shape, [area for _, area in named], [area for _, ignored, area in areas if ignored]
    )
    return mask, named_masks(shape, named) or None


def read_exclusions(path: FilePath, shape: tuple[int, ...]) -> Array:
    """Return a ``mask`` that is False wherever a GeoJSON file or a label image marks anything."""
    if _is_geojson(path):
        return PolygonMask(shape, exclude=[area for _, _, area in _areas(path)])
    return read_label_image(path, shape) == 0
