"""How well labels agree with reference labels: Dice, adjusted Rand index, variation of information."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chromaseg.arrays import checked_plane
from chromaseg.jit import Values
from chromaseg.labelled import Labelled, with_labels
from chromaseg.tiles import Array, Window

_LABELS = 256


class Agreement(NamedTuple):
    """Scores against a reference. Higher is better, except for ``vi``."""

    dice: float
    ari: float
    vi: float


def _count(reference: Labelled, labelled: Labelled, window: Window) -> tuple[Values, Values]:
    """Return each pair of a reference value and a label as one number, and its pixels."""
    codes = reference.read(window)[1].astype(np.int64) * _LABELS + labelled.read(window)[1]
    if codes.max() >= _LABELS**2:
        return np.unique(codes, return_counts=True)
    counts = np.bincount(codes.reshape(-1))
    return counts.nonzero()[0], counts[counts > 0]


def overlaps(labelled: Labelled, reference: Array) -> Values:
    """Count the pixels of each reference class (rows) that have each label (columns).

    Reference pixels of 0 are left out, unless there is only one other value: that is a mask, and
    0 is its background.
    """
    pixels = replace(labelled.pixels, masks=())  # A class that a mask hides is still a class.
    given = with_labels(
        pixels, checked_plane(reference, pixels.shape, "reference"), labelled.value_range
    )
    tiled = replace(labelled, lazy=labelled.lazy or given.lazy)
    parts = tiled.each_tile(partial(_count, given, labelled), "Comparing with the reference")
    codes, counts = map(np.concatenate, zip(*parts, strict=True))
    truth, labels = np.divmod(codes, _LABELS)
    kept = labels > 0
    if len(np.unique(truth[truth > 0])) != 1:
        kept &= truth > 0
    if not kept.any():
        raise ValueError("The reference labels none of the segmented pixels. Paint some, from 1.")
    rows, columns = (np.unique(part[kept], return_inverse=True)[1] for part in (truth, labels))
    table = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(table, (rows, columns), counts[kept])
    return table


def _entropy(counts: Values) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def _pairs(counts: Values) -> float:
    return float((counts * (counts - 1)).sum() / 2)


def agreement(table: Values) -> Agreement:
    """Score a table of `overlaps`.

    For Dice each cluster joins the reference class that holds most of its pixels, and the classes
    count equally. The variation of information is in bits.
    """
    classes, clusters = table.sum(axis=1), table.sum(axis=0)
    owners = table.argmax(axis=0)
    shared, found = (np.bincount(owners, n, len(classes)) for n in (table.max(axis=0), clusters))
    by_chance = _pairs(classes) * _pairs(clusters) / max(1.0, _pairs(table.sum(keepdims=True)))
    room = (_pairs(classes) + _pairs(clusters)) / 2 - by_chance
    return Agreement(
        dice=float((2 * shared / (classes + found)).mean()),
        ari=(_pairs(table) - by_chance) / room if room else 1.0,
        vi=max(0.0, 2 * _entropy(table) - _entropy(classes) - _entropy(clusters)),
    )
