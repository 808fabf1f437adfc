"""Writing labels as an OME-Zarr 0.4 label image."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import zarr
from imagecodecs import blosc_encode
from yaozarrs import v04

from chromaseg.files.label_info import LabelInfo
from chromaseg.files.pyramid import STEP, Labels, Pyramid, Tile

# Blosc is the usual choice: some readers lack zlib, and others gzip.
_BLOSC: Any = {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 0}
_FRAME_AXES = [{"name": "t", "type": "time"}, {"name": "frame", "type": "frame"}]


def compress(labels: Labels) -> bytes:
    level, name = _BLOSC["clevel"], _BLOSC["cname"]
    return bytes(blosc_encode(labels.tobytes(), level, compressor=name, shuffle=0, numthreads=1))


def check_replaceable(path: Path) -> None:
    """Refuse to replace a folder that holds anything but labels, such as the image itself."""
    attributes = path / ".zattrs"
    is_labels = attributes.is_file() and b'"image-label"' in attributes.read_bytes()
    if path.is_dir() and any(path.iterdir()) and not is_labels:
        raise ValueError(f"{path} is a folder that holds more than labels. Choose another name.")


def write_pyramid(path: Path, pyramid: Pyramid, tiles: Iterable[Tile], info: LabelInfo) -> None:
    """Write the folder, with a chunk for each tile."""
    if info.frames > len(_FRAME_AXES):
        raise ValueError("OME-Zarr holds at most two axes of frames. Write a TIFF instead.")
    group = zarr.create_group(path, zarr_format=2, attributes=_attributes(pyramid, info))
    for level in range(pyramid.levels):
        group.create_array(
            str(level),
            shape=pyramid.level_shape(level),
            chunks=(1,) * (len(pyramid.shape) - 2) + pyramid.tile,
            dtype="uint8",
            fill_value=0,
            compressors=_BLOSC,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
    for tile in tiles:
        chunk = path.joinpath(str(tile.level), *map(str, tile.place))
        chunk.parent.mkdir(parents=True, exist_ok=True)
        chunk.write_bytes(tile.data)


def _attributes(pyramid: Pyramid, info: LabelInfo) -> dict[str, Any]:
    unit = {"unit": "micrometer"} if info.sizes else {}
    space = [{"name": axis.lower(), "type": "space", **unit} for axis in info.space]
    datasets = []
    for level in range(pyramid.levels):
        sizes = [
            info.sizes.get(axis, 1) * (1 if axis == "Z" else STEP**level) for axis in info.space
        ]
        scale = {"type": "scale", "scale": [1] * info.frames + sizes}
        datasets.append({"path": str(level), "coordinateTransformations": [scale]})
    multiscale = v04.Multiscale.model_validate(
        {
            "name": "labels",
            "type": "nearest",
            "axes": _FRAME_AXES[: info.frames] + space,
            "datasets": datasets,
        }
    )
    colors = [{"label-value": n, "rgba": [*color, 255]} for n, color in enumerate(info.colors, 1)]
    return {
        "multiscales": [multiscale.model_dump(mode="json", exclude_none=True)],
        "image-label": {"version": "0.4", **({"colors": colors} if colors else {})},
    }
