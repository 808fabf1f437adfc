"""Regions and masks from GeoJSON files and label images."""

from dataclasses import replace
from pathlib import Path

from chromaseg.arrays import as_plane, checked_plane
from chromaseg.files import FilePath
from chromaseg.files.reading import open_image, with_dask
from chromaseg.polygons import Polygon, PolygonMask, named_masks
from chromaseg.tiles import Array

OTHER_REGIONS = (".roi", ".zip", ".xml", ".csv", ".jpg", ".jpeg")
"""Those of ImageJ, ImageScope, ASAP and napari, and masks whose values compression has changed."""
REGION_FORMATS = (
    "Export the areas from QuPath as .geojson, or save a mask or label image as PNG or TIFF (in "
    "ImageJ, with Edit > Selection > Create Mask)."
)


def is_geojson(path: FilePath) -> bool:
    return Path(path).suffix.lower() in (".geojson", ".json")


def _places(
    path: FilePath, planes: list[tuple[int, int]], stack: tuple[int, ...]
) -> list[tuple[int, ...]]:
    """Return where QuPath's time points and slices lie in a stack. () stands for every plane."""
    used = [axis for axis in (0, 1) if any(plane[axis] for plane in planes)]
    if not used or (not stack and len(set(planes)) == 1):
        return [()] * len(planes)
    axes = used if len(stack) == 1 else [0, 1]
    places = [tuple(plane[axis] for axis in axes) for plane in planes]
    if len(axes) != len(stack) or not all(
        0 <= index < size for place in places for index, size in zip(place, stack, strict=True)
    ):
        raise ValueError(
            f"{path} has annotations on slices or time points that the image does not have. "
            "Check that they belong to it."
        )
    return places


def _areas(path: FilePath, shape: tuple[int, ...]) -> list[tuple[str, bool, Polygon]]:
    """Return each annotation's name, whether it is one to ignore, and its area."""
    from chromaseg.files.geojson import read_geojson

    annotations = read_geojson(path)
    places = _places(path, [found.plane for found in annotations], shape[:-2])
    taken = {found.name or found.classification for found in annotations}

    def unnamed(number: int) -> str:
        return f"{'unnamed ' * (f'region {number}' in taken)}region {number}"

    return [
        (
            found.name or found.classification or unnamed(number),
            found.classification.lower().startswith("ignore"),
            Polygon(found.rings, place),
        )
        for number, (found, place) in enumerate(zip(annotations, places, strict=True), 1)
    ]


def read_label_image(path: FilePath, shape: tuple[int, ...]) -> Array:
    """Read a grey image that has a number for each pixel of another."""
    if Path(path).suffix.lower() in OTHER_REGIONS:
        raise ValueError(f"{path} cannot serve as labels or regions. {REGION_FORMATS}")
    image = with_dask(open_image(Path(path), labels=True))
    data = image.data
    if image.channel_axis is not None:  # Drawing programs save a grey mask as RGB or RGBA.
        if not image.rgb or not (data[..., 1:3] == data[..., :1]).all():
            raise ValueError(
                f"{path} is in colour. Give a grey image with a number for each region."
            )
        data = data[..., 0] * (data[..., 3] > 0 if data.shape[-1] == 4 else True)
    data = as_plane(replace(image, data=data), "label image")
    checked_plane(data, shape, f"label image {path}")
    return data


def read_regions(
    path: FilePath, shape: tuple[int, ...]
) -> tuple[Array, Array | dict[str, Array] | None]:
    """Return the ``mask`` and the ``regions`` that a file marks on pixels of the given shape.

    In a label image each value but 0 is a region. In GeoJSON from QuPath each name is, or failing
    that each classification; annotations of the class "Ignore*" are cut out of the mask.
    """
    if not is_geojson(path):
        labels = read_label_image(path, shape)
        return labels, labels
    if not (areas := _areas(path, shape)):
        raise ValueError(f"{path} holds no region. Draw at least one.")
    named = [(name, area) for name, ignored, area in areas if not ignored]
    mask = PolygonMask(
        shape, [area for _, area in named], [area for _, ignored, area in areas if ignored]
    )
    return mask, named_masks(shape, named) or None


def read_exclusions(path: FilePath, shape: tuple[int, ...]) -> Array:
    """Return a ``mask`` that is False wherever a GeoJSON file or a label image marks anything."""
    if is_geojson(path):
        return PolygonMask(shape, exclude=[area for _, _, area in _areas(path, shape)])
    return read_label_image(path, shape) == 0
