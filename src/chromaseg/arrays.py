"""The arrays that users give: numpy, masked, dask, xarray or anything that numpy converts."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chromaseg.axes import letters_for
from chromaseg.image import Image
from chromaseg.tiles import (
    Array,
    Window,
    Windowed,
    as_dask,
    is_dask,
    read_window,
    sliceable,
)


def without_names(array: Any) -> Any:
    """Return the array within an xarray, or anything else as it is."""
    return array.data if hasattr(array, "coords") else array


def _unwrapped(given: Any, name: str) -> Array:
    array = without_names(given)
    if hasattr(getattr(array, "dtype", None), "numpy_dtype"):  # As in tensorstore.
        return Windowed(tuple(array.shape), array.dtype.numpy_dtype, partial(read_window, array))
    if isinstance(array, np.matrix) or not (hasattr(array, "shape") and hasattr(array, "dtype")):
        array = np.asarray(array)
    if np.dtype(array.dtype).kind not in "buif":
        found = array.dtype if array.shape else type(given).__name__
        raise ValueError(
            f"The {name} must be an array of real numbers, not {found}. "
            "To open a file, use chromaseg.read(path)."
        )
    return array


def as_image(given: Any) -> Image:
    """Return an `Image` whose data is a numpy array or a lazy one."""
    image = given if isinstance(given, Image) else Image(given)
    if getattr(image.data, "mode", None) in ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV"):
        raise ValueError('The values of this Pillow image are not colours. Use .convert("RGB").')
    if (data := _unwrapped(image.data, "image")) is image.data:
        return image
    return replace(
        image, data=data, axes=image.axes or letters_for(getattr(image.data, "dims", ()))
    )


def masking(array: Array) -> Any:
    """Return the functions for an array if it is a masked one, of numpy or dask. Otherwise None."""
    if not isinstance(array._meta if is_dask(array) else array, np.ma.MaskedArray):
        return None
    if not is_dask(array):
        return np.ma
    import dask.array as da

    return da.ma


def as_plane(given: Any, name: str) -> Array:
    """Return a mask, labels or the like as an array, with 0 where it is itself masked."""
    image = given if isinstance(given, Image) else Image(given)
    array = _unwrapped(image.data, name)
    if image.mask is not None and image.mask.shape == array.shape:
        array = array * (
            as_dask(image.mask, array.chunks) if is_dask(array) else np.asarray(image.mask)
        )
    return functions.filled(array, 0) if (functions := masking(array)) else array


def checked_plane(given: Any, shape: tuple[int, ...], name: str) -> Array:
    """Like `as_plane`, having checked that there is one value for each pixel."""
    array = as_plane(given, name)
    if tuple(array.shape) != shape:
        raise ValueError(
            f"The {name} has shape {tuple(array.shape)}, but the image's pixels have shape "
            f"{shape}. Give one value for each pixel, without a channel axis."
        )
    return sliceable(array)


def kept_by(masks: Iterable[Array], window: Window) -> NDArray[np.bool_]:
    """Return the pixels of a window that every mask keeps: where none is 0 or NaN."""
    parts = (read_window(mask, window) for mask in masks)
    kept = (np.abs(p) > 0 if p.dtype.kind == "f" else p.astype(bool, copy=False) for p in parts)
    return reduce(np.logical_and, kept)
