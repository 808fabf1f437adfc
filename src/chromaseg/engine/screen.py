"""A quick pass for Euclidean distance on an image's own channels.

It settles only the pixels that rounding cannot get wrong, and leaves the rest to the exact path.
Like `gamut`, it takes the channels in groups of three.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from chromaseg.engine.gamut import CELLS, INNER, Cells, groups
from chromaseg.engine.judges import judge_for
from chromaseg.image import ValueRange
from chromaseg.jit import Bytes, Floats, Values, kernel
from chromaseg.lanes import WIDTH, all_listed, full, load_triples, store, take

# Cells are looked up this many pixels later, so that the processor never has to wait for them.
_LAG = 256


@cache
def _screen(judge: Callable[..., Any], packed: int) -> Callable[..., int]:
    """``packed`` is the number of values to a pixel if they make one group, and otherwise 0."""

    def screen(
        rows: Values,
        values: Values,
        setup: Values,
        planes: Values,
        known: Bytes,
        labels: Bytes,
        unsure: Values,
        scores: Values,
    ) -> int:
        """``values`` is ``rows`` made flat. ``scores`` and the end of ``unsure`` are scratch space."""
        (n, stride), last, count = rows.shape, 0 if packed else len(planes) - 1, 0
        places, cells = unsure[n : n + WIDTH], unsure[n + WIDTH :]
        for i in range(0, n + _LAG, WIDTH):
            own, fine = i & (_LAG - 1), 1
            for group in range(last + 1 if i >= _LAG else 0):
                fine &= all_listed(known, group * CELLS, cells, group * _LAG + own)
            for lane in range(0 if fine else min(WIDTH, n + _LAG - i)):
                unsure[count], fine = i - _LAG + lane, 1
                for group in range(last + 1):
                    fine &= known[group * CELLS + cells[group * _LAG + own + lane]]
                count += 1 - fine
            if i >= n:
                continue
            for lane in range(WIDTH if not packed and (i == 0 or i + WIDTH > n) else 0):
                places[lane] = lane * stride if i + lane < n else 0

            so_far = full(np.float32(0))
            for group in range(last + 1):
                if packed:
                    red, green, blue = load_triples(values, packed * i, packed)
                else:
                    first, end = stride * i + 3 * group, stride * (i + 1) - 1
                    red = take(values, first, places, 0)
                    green = take(values, min(first + 1, end), places, 0)
                    blue = take(values, min(first + 2, end), places, 0)
                label, cell, so_far = judge(
                    red, green, blue, group, last, so_far, setup, planes, scores
                )
                store(cells, group * _LAG + own, cell)
                store(labels, i, label)
        return count

    return kernel(screen, judge, packed)


def make_screen(
    dtype: np.dtype, centers: Floats, value_range: ValueRange, known: Cells | None, limit: float
) -> Callable[[Values, Bytes], Values] | None:
    """Return a function that labels rows of pixels from 1, and returns those it is unsure of.

    It is sure only of pixels in ``known`` cells that cost less than ``limit``, or next to nothing.
    There is none if rounding could hide such a cost.
    """
    if not (found := judge_for(dtype, centers, value_range, limit)):
        return None
    judge, setup, planes = found
    count = groups(centers.shape[1])
    table = (np.tile(INNER, count) if known is None else INNER & known).reshape(-1).view(np.uint8)

    def run(rows: Values, labels: Bytes) -> Values:
        unsure = np.empty(len(labels) + WIDTH + count * _LAG, np.uint32)
        screen = _screen(judge, rows.shape[1] if count == 1 else 0)
        scores = np.empty((len(centers), WIDTH), np.float32)
        found = screen(rows, rows.reshape(-1), setup, planes, table, labels, unsure, scores)
        return unsure[:found].astype(np.intp)

    return run
