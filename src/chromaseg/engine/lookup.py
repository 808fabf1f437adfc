"""Labelling each distinct colour once, where a table of every possible colour is small enough."""

from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.jit import Bytes, Values, kernel
from chromaseg.parallel import map_threads
from chromaseg.pixels import Block, jobs

_MAX_BITS = 24
# Below this many pixels, setting the table up costs more than it saves.
_WORTHWHILE = 1 << 14
_JOB_PIXELS = 1 << 17


def suits(block: Block) -> bool:
    values = block.values
    small = values.dtype.kind == "u" and 8 * values.itemsize * block.channels <= _MAX_BITS
    return small and len(block.rows) >= _WORTHWHILE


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
    rows, bits = block.rows, 8 * block.values.itemsize
    table = np.zeros(1 << bits * block.channels, np.uint8)

    def codes_of(part: slice) -> Values:
        codes = np.empty(part.stop - part.start, np.uint32)
        _encode(rows.shape[1], block.channels, bits)(rows[part].reshape(-1), codes)
        return codes

    def fill(part: slice) -> None:
        # Two threads may both claim a colour. Each then writes the same label after its claim.
        codes = codes_of(part)
        claimed = np.empty(len(codes), np.intp)
        claimed = claimed[: _claim(codes, table, claimed)]
        table[codes.take(claimed).astype(np.intp)] = label_at(claimed + part.start)

    parts = jobs(len(rows), _JOB_PIXELS)
    map_threads(fill, parts, "Labelling")
    map_threads(lambda part: _look_up(codes_of(part), table, labels[part]), parts, "Labelling")
