"""`segment` and `fit`: the way in from a script, the widget and the command."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, Literal, TypedDict, Unpack

from chromaseg.fingerprints import Fingerprint, image_fingerprint
from chromaseg.fitting import Fit, fit_pool
from chromaseg.image import ChannelAxis, Image, ValueRange
from chromaseg.members import Source
from chromaseg.model import Model, check_model
from chromaseg.notes import warn
from chromaseg.parallel import meanwhile
from chromaseg.pixels import Pixels, Spacing, as_pixels
from chromaseg.pool import Skip, gather
from chromaseg.result import Result, applied, make_result
from chromaseg.settings import Settings
from chromaseg.tiles import Array

type K = int | Literal["auto"]

_LARGE_BYTES = 1 << 22


class Options(TypedDict, total=False):
    """The settings besides k, whose defaults are those of `Settings`."""

    metric: str
    representation: str | None
    p: float
    standardize: bool
    smoothing: float
    features: int | Sequence[str] | None
    white: float | Sequence[float] | None
    starts: int | None
    seed: int


def segment(
    image: Array | Image,
    k: K = Settings.k,
    *,
    model: Model | None = None,
    mask: Array | None = None,
    channel_axis: ChannelAxis = "auto",
    value_range: ValueRange | None = None,
    spacing: Spacing | None = None,
    **options: Unpack[Options],
) -> Result:
    """Cluster the pixels of an image by k-means, and label each with its nearest centre.

    Parameters
    ----------
    image : array or Image
        Grey, RGB, RGBA or up to 512 channels; a plane, a volume or a series; numpy or dask.
        Transparent, NaN and infinite pixels are left out. It is never changed.
    k : int from 1 to 255, or "auto"
        The number of clusters.
    model : Model, optional
        Apply this model instead of fitting one. No other setting may then be given.
    mask : array, optional
        True where pixels take part. It has no channel axis.
    channel_axis : int or None
        The axis of the channels, or None for grey. Needed only where the shape is ambiguous.
    value_range : (low, high), optional
        The values of black and full scale. By default they follow from the type and the data.
    spacing : float or one for each spatial axis, optional
        The size of a pixel in micrometres.
    metric : str, default "euclidean"
        A name in `chromaseg.METRICS`.
    representation : str, optional
        Names in `chromaseg.REPRESENTATIONS` and `chromaseg.SPATIAL_FEATURES`, joined by "+".
        By default "lab" for the CIE differences, "rgb" for colour, and otherwise "channels".
    p : float from 1 to 16, default 5
        The exponent of "minkowski".
    standardize : bool, default False
        Divide each feature by its standard deviation.
    smoothing : float, default 0
        The sigma in pixels of a Gaussian that is applied to each plane first.
    features : int or list of names, optional
        Keep this many features, those with the highest coefficient of variation, or those named.
    white : value or one for each channel, optional
        The incident light for optical density, in the image's values. By default full scale.
    starts : int, optional
        The number of k-means++ starts. By default 2 to 51, according to k and the settings. With
        more than one, and k above 8, the best is improved by moving centres between clusters.
    seed : int, default 0
        The same image and seed give the same result on any number of threads.

    Returns
    -------
    Result
        With ``labels`` (1 to k from dark to light, 0 for left out), ``scores`` and ``model``.

    Examples
    --------
    >>> import numpy as np
    >>> segment(np.uint8([[200, 0, 10, 210]]), k=2).labels
    array([[2, 1, 1, 2]], dtype=uint8)
    """
    if model is None:
        pixels = as_pixels(
            image, mask=mask, channel_axis=channel_axis, value_range=value_range, spacing=spacing
        )
        # A fit begins on one core, which leaves another free for the checksums of a large image.
        large = not pixels.lazy and pixels.source.nbytes > _LARGE_BYTES
        image_print = (
            meanwhile(image_fingerprint, pixels) if large else partial(image_fingerprint, pixels)
        )
        result = result_of(fit_sources([pixels], k, options), pixels, image_print())
    else:
        check_given(model, k, options)
        pixels = model.check(image, mask, channel_axis, value_range, spacing)
        result = applied(model, pixels, value_range)
    warn(result.notes)
    return result


def check_given(model: Model, k: K, options: Options) -> None:
    """Refuse what is not a model, and any setting that is given beside one."""
    check_model(model)
    if options or k != Settings.k:
        raise ValueError("A model brings its own settings. Give either a model or settings.")


def one_for_each(given: Any, images: int, what: str) -> list[Any]:
    """Return a list with an entry for each image as it is, or repeat anything else."""
    if not isinstance(given, list | tuple):
        return [given] * images
    if len(given) != images:
        raise ValueError(f"There are {images} images and {len(given)} {what}s. Give one for each.")
    return list(given)


def result_of(fitted: Fit, pixels: Pixels, image_print: Fingerprint | None = None) -> Result:
    """Label the image that a model has just been fitted on."""
    model, notes, labels = fitted
    # A slide is fitted on part of its pixels, so the rest may hold colours that were not seen.
    application = model.bind(pixels, model.value_range, unclassified=pixels.lazy)
    return make_result(model, application, None if pixels.lazy else labels, notes, image_print)


def fit(
    images: Array | Image | Iterable[Array | Image | Callable[[], Array | Image]],
    k: K = Settings.k,
    *,
    mask: Array | Sequence[Array | None] | None = None,
    channel_axis: ChannelAxis = "auto",
    value_range: ValueRange | None = None,
    spacing: Spacing | None = None,
    **options: Unpack[Options],
) -> Model:
    """Fit one model on the pooled pixels of one image or several.

    An entry of ``images`` may be a function that returns the image, such as
    ``partial(chromaseg.read, path)``: it is then in memory only while it is looked at.
    ``mask`` is one mask for all, or a list with one for each. The rest is as in `segment`.
    """
    alone = isinstance(images, Image | str | PathLike) or any(
        hasattr(images, name) for name in ("shape", "__array__", "__array_interface__")
    )
    entries = [images] if alone else list(images)  # type: ignore[arg-type]
    masks = one_for_each(mask, len(entries), "mask")
    layout = {"channel_axis": channel_axis, "value_range": value_range, "spacing": spacing}
    sources = [
        partial(_opened, entry, mask=own, **layout)
        for entry, own in zip(entries, masks, strict=True)
    ]
    fitted = fit_sources(
        sources if any(map(callable, entries)) else [source() for source in sources], k, options
    )
    warn(fitted.notes)
    return fitted.model


def _opened(entry: Any, **layout: Any) -> Pixels:
    return as_pixels(entry() if callable(entry) else entry, **layout)


def fit_sources(
    sources: Sequence[Source],
    k: K,
    options: Options,
    skip: Skip | None = None,
    names: Sequence[str] = (),
) -> Fit:
    """Fit on checked images, choosing k first if that is asked for."""
    given: dict[str, Any] = {**options}
    if isinstance(k, str) and k == "auto":
        from chromaseg.search.auto_k import MAX_AUTO_K, curve_for

        pool = gather(sources, Settings(MAX_AUTO_K, **given), skip)
        return fit_pool(replace(pool, settings=replace(pool.settings, k=curve_for(pool).k)), names)
    return fit_pool(gather(sources, Settings(k, **given), skip), names)
