"""Checksums that show whether arrays have been edited."""

import numpy as np
import xxhash

from chromaseg.parallel import map_threads
from chromaseg.pixels import Pixels, jobs
from chromaseg.tiles import Array, is_dask, is_lazy

type Fingerprint = list[int]

_HASH_BYTES = 1 << 22


def fingerprint(*arrays: Array) -> Fingerprint:
    """Return checksums of those arrays that are in memory, far quicker than they could be copied."""
    parts = []
    for array in arrays:
        if is_dask(array):  # It takes another name when it is written to.
            parts.append(np.frombuffer(array.name.encode(), np.uint8))
        elif not is_lazy(array):
            flat = np.asarray(array).ravel("K").view(np.uint8)
            parts += [flat[part] for part in jobs(len(flat), _HASH_BYTES)]
    if sum(map(len, parts)) < _HASH_BYTES:
        return [xxhash.xxh3_64_intdigest(part.data) for part in parts]
    return map_threads(lambda part: xxhash.xxh3_64_intdigest(part.data), parts, "Checking")


def image_fingerprint(pixels: Pixels) -> Fingerprint:
    return fingerprint(pixels.source, *pixels.masks)
