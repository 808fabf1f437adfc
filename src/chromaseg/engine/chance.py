"""Random numbers from a seed."""

import hashlib
import math

import numpy as np

from chromaseg.jit import Floats


def uniform(seed: int, *shape: int) -> Floats:
    """Return numbers from 0 up to 1.

    They come from a hash, which starts several times sooner than numpy's generators and, unlike
    those, is promised never to change.
    """
    stream = hashlib.shake_128(b"%d" % seed).digest(4 * math.prod(shape))
    return np.frombuffer(stream, "<u4").reshape(shape) * 2.0**-32
