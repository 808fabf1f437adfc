"""Levine–Nazif uniformity and contrast, mean squared error and signal-to-noise ratio."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chromaseg.borders import Borders, Seams, borders, join_seams, merge_borders, seams_of
from chromaseg.image import ChannelAxis, Image, ValueRange
from chromaseg.jit import Values
from chromaseg.labelled import Labelled, read_with_next, with_labels
from chromaseg.pixels import Block, as_pixels
from chromaseg.tally import Tally, merge, tally
from chromaseg.tiles import Array, Window, whole


class Scores(NamedTuple):
    """How well labels describe an image, in the image's own channels."""

    intra: float
    """Levine–Nazif uniformity: the summed variance within regions. Lower is better."""
    inter: float
    """Levine–Nazif contrast between bordering regions. Higher is better."""
    mse: float
    """Mean squared difference from the region's mean, on 0-1. Lower is better."""
    snr: float
    """Signal-to-noise ratio of that approximation in dB. Higher is better."""


HIGHER_IS_BETTER = {"intra": False, "inter": True, "mse": False, "snr": True}


class Summary(NamedTuple):
    """The sums of one or more tiles that scores are made from."""

    tally: Tally
    borders: Borders
    seams: Seams


def summarize(
    labelled: Labelled, window: Window, block: Block, labels: Values, counted: Tally | None = None
) -> Summary:
    """Sum up a tile, given what `read_with_next` returns and, if it is at hand, its tally."""
    values, seams = None, seams_of(labels[whole(block.shape)], window, labelled.pixels.shape)
    if labels.dtype != np.uint8:
        values, places = np.unique(labels, return_inverse=True)
        labels = places.reshape(labels.shape)
    size = int(labels.max()) + 1
    # Places, unlike labels, do not keep 0 for pixels that are left out: count them from 1.
    touching = borders(
        labels if values is None else labels + 1,
        block.shape,
        labelled.pixels.spatial_ndim,
        size + (values is not None),
    )
    counted = counted or tally(
        block, np.ascontiguousarray(labels[whole(block.shape)]), size, labelled.value_range
    )
    if values is not None:
        counted = replace(counted, keys=values[counted.keys])
        touching = replace(touching, pairs=values[touching.pairs - 1])
    return Summary(counted.rows(counted.keys > 0), touching, seams)


def _summarize_tile(labelled: Labelled, window: Window) -> Summary:
    return summarize(labelled, window, *read_with_next(labelled, window))


def combine(parts: Iterable[Summary]) -> Summary:
    tallies, touching = [], []
    waiting: Seams = {}
    for part in parts:
        tallies.append(part.tally)
        touching += [part.borders, *join_seams(waiting, part.seams, part.borders.counts.shape[1])]
    return Summary(merge(tallies), merge_borders(touching), waiting)


def summary_of(labelled: Labelled) -> Summary:
    return combine(labelled.each_tile(partial(_summarize_tile, labelled), "Scoring"))


def scores_from(summary: Summary) -> Scores:
    """Apply the formulas to the sums of a whole image."""
    counted, touching, _ = summary
    if not len(counted.keys):
        raise ValueError("No pixel has a label other than 0, so there is nothing to score.")
    areas, means, total = counted.counts, counted.means, counted.counts.sum()

    first, second = counted.keys.searchsorted(touching.pairs).T
    sums = np.abs(means[first]) + np.abs(means[second])
    contrasts = (np.abs(means[first] - means[second]) / np.where(sums > 0, sums, 1)).mean(axis=1)
    sides, lengths = np.concatenate([first, second]), np.tile(touching.counts.sum(axis=1), 2)
    perimeters = np.bincount(sides, lengths, len(areas))
    contrast = np.bincount(sides, lengths * np.tile(contrasts, 2), len(areas)) / np.maximum(
        perimeters, 1
    )

    noise = float(counted.squares.sum())
    signal = noise + float((areas[:, None] * means**2).sum())
    return Scores(
        intra=float(255 * (counted.squares.mean(axis=1) / areas).sum()),
        inter=float((areas * contrast).sum() / total),
        mse=float(noise / (total * means.shape[1])),
        snr=10 * math.log10(signal / noise) if noise else math.inf,
    )


def score(
    image: Array | Image,
    labels: Array,
    *,
    mask: Array | None = None,
    channel_axis: ChannelAxis = "auto",
    value_range: ValueRange | None = None,
) -> Scores:
    """Score labels from any tool. Pixels labelled 0 take no part.

    The options are those of `chromaseg.segment`. For a time series, give an `Image` with
    ``spatial_ndim=2``, so that frames do not count as touching.

    >>> image = np.uint8([[10, 30, 100, 100], [10, 30, 200, 200]])
    >>> round(score(image, [[1, 1, 2, 2], [1, 1, 2, 2]]).intra, 3)
    10.196
    """
    pixels = as_pixels(image, mask=mask, channel_axis=channel_axis, value_range=value_range)
    return scores_from(summary_of(with_labels(pixels, labels)))
