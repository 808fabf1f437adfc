"""Labelling each distinct colour once, where a table of every possible colour is small enough."""

from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.jit import Bytes, Values, helper, kernel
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


@helper
def _code(values: Values, first: int, channels: int, bits: int) -> np.uint32:
    code = 0
    for channel in range(channels):
        code = code << bits | values[np.uint64(first + channel)]
    return np.uint32(code)


@cache
def _kernels(
    stride: int, channels: int, bits: int
) -> tuple[Callable[..., int], Callable[..., None]]:
    def claim(values: Values, table: Bytes, codes: Values, indices: Values) -> int:
        count = 0
        for i in range(len(codes)):
            code = _code(values, stride * i, channels, bits)
            if not table[code]:
                table[code] = 1
                codes[count], indices[count] = code, i
                count += 1
        return count

    def look_up(values: Values, table: Bytes, labels: Bytes) -> None:
        for i in range(len(labels)):
            labels[i] = table[_code(values, stride * i, channels, bits)]

    return kernel(claim, stride, channels, bits), kernel(look_up, stride, channels, bits)


def label_by_color(block: Block, label_at: Callable[[Values], Bytes], labels: Bytes) -> None:
    """Fill ``labels``, asking ``label_at(pixel indices)`` about one pixel of each colour."""
    rows, bits = block.rows, 8 * block.values.itemsize
    claim, look_up = _kernels(rows.shape[1], block.channels, bits)
    table = np.zeros(1 << bits * block.channels, np.uint8)

    def fill(part: slice) -> None:
        # Two threads may both claim a colour. Each then writes the same label after its claim.
        size = part.stop - part.start
        codes, indices = np.empty(size, np.intp), np.empty(size, np.intp)
        count = claim(rows[part].reshape(-1), table, codes, indices)
        table[codes[:count]] = label_at(indices[:count] + part.start)

    parts = jobs(len(rows), _JOB_PIXELS)
    map_threads(fill, parts, "Labelling")
    map_threads(
        lambda part: look_up(rows[part].reshape(-1), table, labels[part]), parts, "Labelling"
    )
