"""napari's way to `chromaseg.read`, and the sample image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from chromaseg.files.reading import is_image, open_image, read, with_dask
from chromaseg.image import Image
from chromaseg.tiles import Array, as_dask, is_lazy, strided_pyramid

type LayerData = tuple[Any, dict[str, Any], str]

OPENED = "chromaseg_file"
_COLORMAPS = ("green", "magenta", "cyan", "yellow", "red", "blue")
LONGEST_SINGLE_SCALE = 8192


@dataclass(frozen=True, eq=False)
class Opened:
    """Kept in a layer's metadata: what its file said, for as long as the layer shows ``data``."""

    path: Path
    image: Image
    channel: int | None
    data: Array


def get_reader(
    path: str | Sequence[str],
) -> Callable[[str | Sequence[str]], list[LayerData]] | None:
    """Return `read_layers` if every path is that of an image."""
    return read_layers if all(map(is_image, [path] if isinstance(path, str) else path)) else None


def read_layers(path: str | Sequence[str]) -> list[LayerData]:
    """Return a layer for each colour image, for each channel of any other, and for saved labels."""
    paths = [path] if isinstance(path, str) else path
    return [layer for one in paths for layer in _layers(Path(one).absolute())]


def _layers(path: Path) -> list[LayerData]:
    are_labels = path.name.endswith((".labels.tif", ".labels.zarr"))
    image = with_dask(open_image(path, labels=True)) if are_labels else read(path)
    has_channels = image.channel_axis is not None
    ndim = image.data.ndim - has_channels
    levels = [image.data, *(as_dask(level, image.data.chunksize) for level in image.levels[1:])]
    if len(levels) == 1 and max(image.data.shape[ndim - 2 : ndim]) > LONGEST_SINGLE_SCALE:
        levels = strided_pyramid(image.data, ndim)
    options: dict[str, Any] = {"multiscale": len(levels) > 1}
    if image.axes:
        options["axis_labels"] = tuple(image.axes.lower()[:ndim])
    if image.spacing:
        frames = ndim - len(image.spacing)
        options |= {
            "scale": (1,) * frames + image.spacing,
            "units": ("pixel",) * frames + (image.unit,) * len(image.spacing),
        }
    if are_labels and not has_channels and image.data.dtype.kind in "ui":
        return [
            (levels if len(levels) > 1 else levels[0], {**options, "name": path.name}, "labels")
        ]
    options["rgb"] = bool(image.rgb)
    if image.rgb and image.data.dtype != np.uint8 and not is_lazy(image.data):
        options["contrast_limits"] = image.value_range or (
            0,
            float(np.nanmax(image.data[..., :3])) or 1,
        )

    def layer(shown: list[Array], channel: int | None, **own: Any) -> LayerData:
        metadata = {OPENED: Opened(path, image, channel, shown[0])}
        return (
            shown if len(shown) > 1 else shown[0],
            {**options, "metadata": metadata, **own},
            "image",
        )

    if image.rgb or not has_channels:
        return [layer(levels, None, name=path.name)]
    return [
        layer(
            [level[..., c] for level in levels],
            c,
            name=f"{path.name} [{c + 1}]",
            blending="additive",
            colormap=_COLORMAPS[c % len(_COLORMAPS)],
        )
        for c in range(image.data.shape[-1])
    ]


def sample() -> list[LayerData]:
    """Return colonic glands stained with DAB and haematoxylin, as scikit-image ships them."""
    from skimage.data import immunohistochemistry

    return [(immunohistochemistry(), {"name": "IHC sample", "rgb": True}, "image")]
