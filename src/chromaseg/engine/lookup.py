"""Labelling each distinct colour once, where a table of every possible colour is small enough."""

from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.jit import Bytes, Values, kernel
from chromaseg.parallel import map_threads
from chromaseg.pixels import Block, jobs

_MAX_BITS = 24
_JOB_PIXELS = 1 << 18
_PROBE = 4096
# Each colour must stand for this many pixels. In noise, the table would only miss the cache.
_REPEATS = 4


def _probe(block: Block) -> Values:
    return np.arange(0, len(block.rows), len(block.rows) // _PROBE | 1)


def pays(block: Block, k: int) -> bool:
    """Whether a table is possible, and quicker than labelling every pixel with ``k`` centres."""
    rows, bits = block.rows, 8 * block.values.itemsize * block.channels
    if rows.dtype.kind != "u" or bits > _MAX_BITS or len(rows) * (k + 8) < 1 << max(bits + 1, 18):
        return False
    if bits < _MAX_BITS:
        return True
    # As with birthdays, the coincidences among a few pixels tell how many colours there are.
    codes = np.sort(_codes(block, rows[_probe(block)]))
    return 2 * int((codes[1:] == codes[:-1]).sum()) * len(rows) >= _REPEATS * len(codes) ** 2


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
    codes, values = np.empty(len(rows), np.uint32), rows.reshape(-1)
    values.flags.writeable = False  # As a block's are, or it would be compiled a second time.
    _encode(rows.shape[1], block.channels, 8 * rows.itemsize)(values, codes)
    return codes


@kernel
def _look_up(codes: Values, table: Bytes, labels: Bytes) -> None:
    for i in range(len(labels)):
        labels[i] = table[codes[i]]


def label_by_color(block: Block, label_at: Callable[[Values], Bytes], labels: Bytes) -> None:
    """Fill ``labels``, asking ``label_at(pixel indices)`` only about colours without a label yet."""
    rows, first = block.rows, _probe(block)
    table = np.zeros(1 << 8 * rows.itemsize * block.channels, np.uint8)
    table[_codes(block, rows[first])] = label_at(first)

    def fill(part: slice) -> None:
        # Two threads may both ask about a colour. They then write the same label.
        codes, own = _codes(block, rows[part]), labels[part]
        _look_up(codes, table, own)
        if not own.min():
            new = (own == 0).nonzero()[0]
            own[new] = table[codes[new].astype(np.intp)] = label_at(new + part.start)

    map_threads(fill, jobs(len(rows), min(_JOB_PIXELS, max(1 << 15, len(rows) // 32))), "Labelling")


def renumber(labels: Bytes, table: Bytes) -> Bytes:
    """Replace each label by its entry in a table, in place."""
    flat = labels.reshape(-1)
    map_threads(lambda part: _look_up(flat[part], table, flat[part]), jobs(len(flat)), "Labelling")
    return labels
