"""Joining the outlines of pieces that were traced in neighbouring blocks.

The shells that reach a seam are taken apart into straight runs. Those on both sides of a seam cancel,
and the rest link up into rings. A hole cannot reach a seam, so it stays as it is.
"""

from collections import defaultdict

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from chromaseg.files.tracing import Piece, ring_text
from chromaseg.jit import Indices, Values, kernel

# Steps in (x, y), each a right turn from the one before.
_STEPS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]], np.int8)


def _runs(shells: list[Values], side: int) -> tuple[Values, Values, Values, Indices]:
    """Return the start, end, heading and shell of each run. On a seam, a run is one pixel long."""
    starts = np.concatenate([shell[:-1] for shell in shells])
    dx, dy = (np.concatenate([shell[1:] for shell in shells]) - starts).T
    headings = ((dx == 0) + 2 * (dx + dy < 0)).astype(np.uint8)
    owners = np.arange(len(shells)).repeat([len(shell) - 1 for shell in shells])
    lengths = abs(dx + dy)
    counts = np.where(np.where(dx == 0, starts[:, 0], starts[:, 1]) % side, 1, lengths)
    passed = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    starts, headings, owners, lengths = (
        each.repeat(counts, axis=0) for each in (starts, headings, owners, lengths // counts)
    )
    steps = _STEPS[headings] * lengths[:, None]
    starts += steps * passed[:, None]
    return starts, starts + steps, headings, owners


def _places(points: Values) -> Values:
    """Return numbers that put points in reading order, and leave two bits for a heading."""
    return points[:, 1].astype(np.int64) << 32 | points[:, 0].astype(np.int64) << 2


def _groups(count: int, pairs: Values) -> Indices:
    links = coo_array((np.ones(len(pairs), bool), pairs.T), (count, count))
    groups: Indices = connected_components(links, directed=False)[1]
    return groups


@kernel
def _walk(order: Indices, after: Indices, headings: Values, path: Indices, stops: Indices) -> int:
    """List the runs that begin at each ring's corners, closing it, and return the count of rings."""
    used = count = 0
    for first in order:
        if after[first] < 0:
            continue
        run, heading = first, -1
        while after[run] >= 0:
            if headings[run] != heading:
                path[used], heading = run, headings[run]
                used += 1
            after[run], run = -1, after[run]
        path[used] = first
        used += 1
        stops[count] = used
        count += 1
    return count


def _fuse(shells: list[Values], side: int) -> tuple[dict[int, list[str]], Indices, Values]:
    """Return the rings of each fused part, shell first, each shell's part, and pairs that touch."""
    starts, ends, headings, owners = _runs(shells, side)
    middles = _places(starts) + _places(ends)
    order = middles.argsort()
    same = np.flatnonzero(np.diff(middles[order]) == 0)
    twins = np.stack([order[same], order[same + 1]], axis=1)
    part_of = _groups(len(shells), owners[twins])
    kept = np.delete(np.arange(len(owners)), twins)

    # Where two runs arrive at a corner, each turns left, unless that leads to another part.
    arriving = kept[(_places(ends) + (headings + 3) % 4)[kept].argsort()]
    leaving = kept[(_places(starts) + headings)[kept].argsort()]
    apart = np.flatnonzero(part_of[owners[arriving]] != part_of[owners[leaving]]).reshape(-1, 2)
    after = np.empty_like(owners)
    after[arriving], after[arriving[apart]] = leaving, leaving[apart[:, ::-1]]

    path, stops = np.empty(2 * len(kept), np.intp), np.empty_like(kept)
    rings, start = defaultdict(list), 0
    for stop in stops[: _walk(leaving, after, headings, path, stops)].tolist():
        rings[part_of[owners[path[start]]]].append(ring_text(starts[path[start:stop]]))
        start = stop
    return rings, part_of, owners[np.concatenate([twins, leaving[apart]])]


def join(pieces: list[Piece], side: int) -> list[Piece]:
    """Merge those of ``pieces``, all of one label and from blocks of ``side``, that touch."""
    cut = [part for piece in pieces for part in piece.cut]
    owners = np.arange(len(pieces)).repeat([len(piece.cut) for piece in pieces])
    rings, part_of, touching = _fuse([shell for shell, _ in cut], side)
    group_of = _groups(len(pieces), owners[touching])
    joined = [Piece(pieces[0].label, 0, [], []) for _ in range(group_of.max() + 1)]
    for piece, group in zip(pieces, group_of, strict=True):
        joined[group].pixels += piece.pixels
        joined[group].parts += piece.parts
    for (_, holes), part in zip(cut, part_of, strict=True):
        rings[part] += holes
    for part, shell in enumerate(np.unique(part_of, return_index=True)[1]):
        joined[group_of[owners[shell]]].parts.append(rings[part])
    return joined
