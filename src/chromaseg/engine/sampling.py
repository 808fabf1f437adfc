"""Choosing pixels from across a block."""

import numpy as np

from chromaseg.engine.chance import uniform
from chromaseg.jit import Indices
from chromaseg.parallel import map_threads
from chromaseg.pixels import Block, jobs


def spread_out(total: int, count: int, seed: int) -> Indices:
    """Return about ``count`` rising indices below ``total``: one at random from each equal run."""
    return np.arange(total) if total < 2 * count else one_in_each(round(total / count), total, seed)


def one_in_each(step: int, total: int, seed: int) -> Indices:
    """Return an index at random from each run of ``step``, as far as they are below ``total``."""
    # The offsets repeat after a prime number of runs, which is far quicker than drawing them all.
    # If it divided the image's width, the same columns would be drawn again and again.
    runs = next(prime for prime in (509, 503, 499, 491, 487, 479, 467, 463) if total % prime)
    pattern = np.arange(0, runs * step, step) + (uniform(seed, runs) * step).astype(np.intp)
    indices = (np.arange(0, total, runs * step)[:, None] + pattern).reshape(-1)
    return indices[: indices.searchsorted(total)]


def sample_indices(block: Block, count: int, seed: int) -> Indices:
    """Return the flat indices of about ``count`` pixels that take part."""
    if block.valid is None:
        return spread_out(len(block.rows), count, seed)
    valid, total = block.valid.reshape(-1), block.count
    if total > 0.99 * len(valid):  # A few missing pixels pass their turn to a neighbour.
        indices = spread_out(len(valid), count, seed)
        if len(indices) < len(valid):
            indices -= ~valid[indices] & (indices > 0)
        return indices[valid[indices]]
    if total > max(len(valid) // 16, 8 * count):  # It is quicker to draw more and drop the misses.
        indices = spread_out(len(valid), count * len(valid) // total, seed)
        return indices[valid[indices]]
    ranks, parts = spread_out(total, count, seed), jobs(len(valid))
    passed = np.cumsum([0, *(np.count_nonzero(valid[part]) for part in parts)])
    bounds = ranks.searchsorted(passed)

    def pick(job: int) -> Indices:
        own = ranks[bounds[job] : bounds[job + 1]] - passed[job]
        return valid[parts[job]].nonzero()[0][own] + parts[job].start

    return np.concatenate(map_threads(pick, range(len(parts)), "Sampling"))
