"""Reading OME-Zarr 0.4 and 0.5."""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from yaozarrs import v04, v05
from zarr.errors import ContainsArrayError, GroupNotFoundError

from chromaseg.files.arranging import arrange, is_side_image, larger_overview, separate_images
from chromaseg.files.calibration import micrometres
from chromaseg.files.limits import blame, check_memory, check_pixels
from chromaseg.image import Image
from chromaseg.tiles import Window, Windowed

_RGB = ["FF0000", "00FF00", "0000FF"]


def read_ome_zarr(path: Path) -> Image:
    """Open the first image of an OME-Zarr folder, without reading its pixels."""
    path = path.resolve()
    try:
        group = zarr.open_group(path, mode="r")
    except ContainsArrayError, GroupNotFoundError:
        raise ValueError("it is a folder, but not that of an OME-Zarr image.") from None
    attributes: Any = group.attrs.asdict()
    version = v05 if "ome" in attributes else v04
    attributes = attributes.get("ome", attributes)
    described = attributes if version is v05 else (attributes.get("multiscales") or [{}])[0]
    if (stated := str(described.get("version", "0.4"))) not in ("0.4", "0.5"):
        raise ValueError(f"OME-Zarr {stated} is not supported. Write it as version 0.4 or 0.5.")
    if "bioformats2raw.layout" in attributes and "plate" not in attributes:
        numbers = sorted((one.name for one in path.iterdir() if one.name.isdecimal()), key=int)
        proper = [number for number in numbers if not _is_beside(path / number)] or ["0"]
        image, notes = read_ome_zarr(path / proper[0]), separate_images(path, len(proper))
        if proper[0] != "0":
            notes += larger_overview(path, read_ome_zarr(path / "0").data, image.data)
        return replace(image, notes=notes)
    if not attributes.get("multiscales"):
        raise ValueError("it is not an OME-Zarr image. For a plate, give the folder of one field.")
    # The validator's advice, such as on the spelling of a time unit, is for the file's writer.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Warning: .*SHOULD")
        pyramid = version.Multiscale.model_validate(attributes["multiscales"][0])
    axes = _letters(pyramid.axes)

    levels = []
    for number, dataset in enumerate(pyramid.datasets):
        array = group[dataset.path]
        if not isinstance(array, zarr.Array) or array.ndim != len(axes):
            raise ValueError(f"level {number} is not an array with the axes {axes}.")
        check_pixels(tuple(n for n, c in zip(array.shape, axes, strict=True) if c != "C"))
        check_memory(math.prod(array.chunks) * array.dtype.itemsize)
        fetch = _Chunks(array, f"{path}, level {number}")
        levels.append(Windowed(array.shape, array.dtype, fetch, array.chunks))

    steps = [
        *pyramid.datasets[0].coordinateTransformations,
        *(pyramid.coordinateTransformations or []),
    ]
    scale = np.prod([step.scale for step in steps if step.type == "scale"], axis=0)
    sizes = {
        letter: micrometres(size, axis.unit)
        for letter, size, axis in zip(axes, scale, pyramid.axes, strict=True)
    }
    channels = attributes.get("omero", {}).get("channels", [])
    colours = [str(one.get("color")).upper() for one in channels]
    three = "C" in axes and levels[0].shape[axes.index("C")] == 3
    rgb = three and colours == _RGB and levels[0].dtype == np.uint8
    return arrange(
        levels, axes, rgb=rgb, sizes=sizes, names=[str(one.get("label") or "") for one in channels]
    )


def _is_beside(series: Path) -> bool:
    with suppress(ValueError), blame(series):
        attributes: Any = zarr.open_group(series, mode="r").attrs.asdict()
        return is_side_image(attributes.get("ome", attributes)["multiscales"][0]["name"])
    return False


def _letters(axes: list[Any]) -> str:
    names = [axis.name.upper() for axis in axes if axis.type == "space"]
    usual = "ZYX"[-len(names) :]
    space = iter(names if sorted(names) == sorted(usual) else usual)
    others = {"time": "T", "channel": "C"}
    return "".join(next(space) if a.type == "space" else others.get(a.type, "Q") for a in axes)


@dataclass(frozen=True, eq=False)
class _Chunks:
    array: Any
    place: str

    def __call__(self, window: Window) -> NDArray[Any]:
        spans = ", ".join(f"{part.start}:{part.stop}" for part in window)
        with blame(f"{self.place}, window [{spans}]"):
            return self.array[window]
