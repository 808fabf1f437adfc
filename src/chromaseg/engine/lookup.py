"""Labelling each distinct colour once, where a table of every possible colour is small enough."""

from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.jit import Bytes, Values, kernel
from chromaseg.parallel import map_threads
from chromaseg.pixels import Block, jobs, make_block

_MAX_BITS = 24
_JOB_PIXELS = 1 << 17
_PROBE = 4096
# Each colour must stand for this many pixels. In noise, the table would only miss the cache.
_REPEATS = 4


def pays(block: Block, k: int) -> bool:
    """Whether a table is possible, and quicker than labelling every pixel with ``k`` centres."""
    rows, bits = block.rows, 8 * block.values.itemsize * block.channels
    if (
        rows.dtype.kind != "u"
        or bits > _MAX_BITS
        or len(rows) * (k + 8) < max(1 << bits - 1, 1 << 17)
    ):
        return False
    probe = _codes(block, rows[:: max(1, len(rows) // _PROBE) | 1])
    # As with birthdays, the coincidences among a few pixels tell how many colours there are.
    return (
        2 * (len(probe) - len(np.unique(probe))) * len(rows) >= _REPEATS * len(probe) ** 2
        or bits < _MAX_BITS
    )


@cache
def _encode(stride: int, channels: int, bits: int) -> Callable[[Values, Values], None]:
    def encode(values: Values, codes: Values) -> None:
        # The two lowest bits of every channel go last, so that like colours share a cache line.
        for i in range(len(codes)):
            high = low = 0
            for channel in range(channels):
                value = values[stride * i + channel]
                high, low = high << (bits - 2) | value >> 2, low << 2 | value & 3
            codes[i] = high << 2 * channels | low

    return kernel(encode, stride, channels, bits)


def _codes(block: Block, rows: Values) -> Values:
    codes, values = np.empty(len(rows), np.uint32), make_block(rows, block.channels, None).values
    _encode(rows.shape[1], block.channels, 8 * rows.itemsize)(values.reshape(-1), codes)
    return codes


@kernel
def _claim(codes: Values, table: Bytes, claimed: Values) -> int:
    """Mark the colours that nobody has yet, and list the first pixel of each."""
    count = 0
    for i in range(len(codes)):
        if not table[codes[i]]:
            table[codes[i]], claimed[count] = 1, i
            count += 1
    return count


@kernel
def _look_up(codes: Values, table: Bytes, labels: Bytes) -> None:
    for i in range(len(labels)):
        labels[i] = table[codes[i]]


def label_by_color(block: Block, label_at: Callable[[Values], Bytes], labels: Bytes) -> None:
    """Fill ``labels``, asking ``label_at(pixel indices)`` about one pixel of each colour."""
    rows = block.rows
    table = np.zeros(1 << 8 * rows.itemsize * block.channels, np.uint8)

    def fill(part: slice) -> None:
        # Two threads may both claim a colour. Each then writes the same label after its claim.
        codes = _codes(block, rows[part])
        claimed = np.empty(len(codes), np.intp)
        claimed = claimed[: _claim(codes, table, claimed)]
        table[codes.take(claimed).astype(np.intp)] = label_at(claimed + part.start)

    parts = jobs(len(rows), _JOB_PIXELS)
    map_threads(fill, parts, "Labelling")
    map_threads(
        lambda part: _look_up(_codes(block, rows[part]), table, labels[part]), parts, "Labelling"
    )
