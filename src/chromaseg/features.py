"""The features of an image's pixels, as arrays and as a ranking."""

from typing import TYPE_CHECKING

import numpy as np

from chromaseg.engine.colors import batches, colors_at
from chromaseg.image import ChannelAxis, Image, ValueRange
from chromaseg.jit import Floats
from chromaseg.parallel import map_threads
from chromaseg.pixels import as_pixels
from chromaseg.pool import Pool, gather
from chromaseg.settings import Settings
from chromaseg.space import fit_space, unfitted_space, variation
from chromaseg.survey import survey
from chromaseg.tiles import Array, whole
from chromaseg.view import View

if TYPE_CHECKING:
    import pandas as pd


def represent(
    image: Array | Image,
    representation: str | None = None,
    *,
    mask: Array | None = None,
    channel_axis: ChannelAxis = "auto",
    value_range: ValueRange | None = None,
    standardize: bool = False,
    smoothing: float = 0.0,
    white: tuple[float, ...] | None = None,
) -> Floats:
    """Return every pixel's features on the last axis, in memory, with NaN where it is left out.

    Hue is not turned. The options are those of `chromaseg.segment`.

    >>> represent(np.uint8([[[255, 0, 0]]]), "hsv")
    array([[[0., 1., 1.]]])
    """
    pixels = as_pixels(image, mask=mask, channel_axis=channel_axis, value_range=value_range)
    pool = gather(
        [pixels], Settings(representation=representation, smoothing=smoothing, white=white)
    )
    space = unfitted_space(pool.settings, pool.channels, pool.scale.value_range)
    view = View(pixels, pool.scale.value_range, pool.settings)
    block = (
        pool.only.prepared
        if pool.only and not pixels.lazy
        else view.read(whole(pixels.shape)).prepared
    )
    indices = block.indices()
    features = np.full((len(block.rows), len(space.feature_names)), np.nan)

    def fill(part: slice) -> None:
        colors = colors_at(block, view.prepared_range, indices[part])
        features[indices[part]] = space.features(colors).T

    map_threads(fill, batches(len(indices), block.channels), "Converting")
    if standardize:
        spread = np.nanstd(features, axis=0)
        features /= np.where(spread > 1e-10, spread, 1)
    return features.reshape(*pixels.shape, -1)


def rank_features(
    image: Array | Image,
    representation: str | None = None,
    *,
    mask: Array | None = None,
    channel_axis: ChannelAxis = "auto",
    value_range: ValueRange | None = None,
    smoothing: float = 0.0,
) -> "pd.DataFrame":
    """Rank features by coefficient of variation, as ``segment(..., features=n)`` does.

    Returns the columns ``feature`` and ``cv``, highest first.
    """
    pixels = as_pixels(image, mask=mask, channel_axis=channel_axis, value_range=value_range)
    return ranking(gather([pixels], Settings(representation=representation, smoothing=smoothing)))


def ranking(pool: Pool) -> "pd.DataFrame":
    """Rank the features of a pool whose settings leave them as they are."""
    import pandas as pd

    colors, weights = survey(pool).cloud()
    space, points = fit_space(
        unfitted_space(pool.settings, pool.channels, pool.scale.value_range), colors, weights
    )
    table = pd.DataFrame({"feature": space.feature_names, "cv": variation(points, weights)})
    return table.sort_values("cv", ascending=False, kind="stable", ignore_index=True)
