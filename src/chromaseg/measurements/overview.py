"""Scores, areas and a preview, all from one pass over the pixels."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from chromaseg.jit import Bytes
from chromaseg.labelled import read_with_next
from chromaseg.measurements.areas import Areas, tally_areas
from chromaseg.measurements.subject import Subject
from chromaseg.preview import Patch, patch_of
from chromaseg.scores import Summary, combine, summarize
from chromaseg.tally import merge
from chromaseg.tiles import Window, absolute, shape_of, whole


class Overview(NamedTuple):
    """The sums of some tiles. They depend on the labels, and not on the names of the classes."""

    summary: Summary
    areas: Areas
    patches: list[Patch]


def joined(parts: Iterable[Overview]) -> Overview:
    summaries, areas, patches = zip(*parts, strict=True)
    return Overview(
        combine(summaries),
        [a for part in areas for a in part],
        [p for part in patches for p in part],
    )


def _tile(subject: Subject, side: int, window: Window) -> tuple[Bytes, Overview]:
    block, extended = read_with_next(subject.labelled, window)
    labels = np.ascontiguousarray(extended[whole(block.shape)])
    patch = patch_of(subject.labelled, side, window, block, labels) if side else None
    areas = tally_areas(subject, window, block, labels)
    counted = merge([part for _, _, part in areas]) if areas and subject.regions is None else None
    return labels, Overview(
        summarize(subject.labelled, window, block, extended, counted),
        areas,
        [patch] if patch else [],
    )


def look(subject: Subject, side: int, window: Window) -> tuple[Bytes, Overview]:
    """Label a window and sum it up, with a preview of at most ``side`` pixels.

    A lazy window is taken in smaller tiles if its pixels are large.
    """
    tiles = subject.labelled.grid(shape_of(window))
    if len(tiles) == 1 or not subject.labelled.lazy:
        return _tile(subject, side, window)
    labels, parts = np.empty(shape_of(window), np.uint8), []
    for tile in tiles:
        labels[tile], part = _tile(subject, side, absolute(tile, window))
        parts.append(part)
    return labels, joined(parts)


def _sums(subject: Subject, window: Window) -> Overview:
    return _tile(subject, 0, window)[1]


def overview_of(subject: Subject) -> Overview:
    """Sum up a whole image, without a preview."""
    return joined(subject.labelled.each_tile(partial(_sums, subject), "Measuring"))
