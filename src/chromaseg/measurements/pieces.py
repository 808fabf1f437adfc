"""Objects, found tile by tile as pieces and then joined across the seams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from chromaseg.engine.lookup import renumber
from chromaseg.jit import Floats, Indices, Values, kernel
from chromaseg.measurements.belonging import Overlaps, joined_overlaps, overlaps
from chromaseg.measurements.splitting import MARGIN, split_objects
from chromaseg.measurements.subject import Region, Subject, class_labels
from chromaseg.pixels import Block, crop, make_block
from chromaseg.tally import Tally, merge, sum_by, tally
from chromaseg.tiles import Window, widen

DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
"""The lines along which crossings of an outline are counted, for Crofton's perimeter."""


@dataclass(frozen=True, eq=False)
class Pieces:
    """Sums for connected sets of pixels of one class. Positions are (z, y, x), in pixels."""

    labels: Values
    frames: Indices
    firsts: Indices
    """The flat index in its frame of each piece's first pixel."""
    counts: Indices
    centroids: Floats
    scatters: Floats
    """Shape (n, 3, 3): sums of products of offsets from the centroid."""
    crossings: Indices
    on_edge: Values
    colors: Tally
    """Keyed by the piece's place in these arrays."""
    regions: Overlaps
    seams: Indices
    """Shape (2, n): the flat index in the image of each pixel on a seam, and its piece."""


@kernel
def _sum_pieces(
    objects: Values,
    core: Indices,
    counts: Indices,
    firsts: Indices,
    sums: Floats,
    crossings: Indices,
) -> None:
    """Sum offsets from each piece's first pixel over the core. ``objects`` has a margin all round."""
    for z in range(core[0, 0], core[0, 1]):
        for y in range(core[1, 0], core[1, 1]):
            for x in range(core[2, 0], core[2, 1]):
                piece = objects[z, y, x]
                if not piece:
                    continue
                if not counts[piece]:
                    firsts[piece, 0], firsts[piece, 1], firsts[piece, 2] = z, y, x
                counts[piece] += 1
                offset = z - firsts[piece, 0], y - firsts[piece, 1], x - firsts[piece, 2]
                for a in range(3):
                    sums[piece, a, 3] += offset[a]
                    for b in range(3):
                        sums[piece, a, b] += offset[a] * offset[b]
                for line, (dy, dx) in enumerate(DIRECTIONS):
                    crossings[piece, line] += objects[z, y + dy, x + dx] != piece
                    crossings[piece, line] += objects[z, y - dy, x - dx] != piece


def _colors(subject: Subject, block: Block, objects: Values, size: int) -> Tally:
    """Tally the pixels of objects. Where they are few, it pays to pick them out first."""
    if 0 < np.count_nonzero(inside := objects.reshape(-1) > 0) < len(inside) / 2:
        block = make_block(block.rows.compress(inside, axis=0), block.channels, None)
        objects = objects.compress(inside)
    return tally(block, objects, size, subject.labelled.value_range, subject.white)


def _on_edge(
    objects: Values, size: int, valid: Values | None, window: Window, space: tuple[int, ...]
) -> Values:
    """Return which objects in a window touch the image's edge, or pixels that are left out."""
    from scipy.ndimage import binary_dilation

    touching = np.zeros(size, bool)
    for axis, (part, length) in enumerate(zip(window, space, strict=True)):
        ends = [0] * (part.start == 0) + [-1] * (part.stop == length)
        touching[objects.take(np.array(ends, int), axis)] = True
    if valid is not None:
        touching[objects[binary_dilation(~valid)]] = True
    return touching


def find_pieces(
    subject: Subject, chosen: Values, window: Window
) -> list[tuple[Pieces, Values | None]]:
    """Return the pieces in each frame of a tile, and their image unless the subject is lazy.

    ``chosen`` says for each label whether its objects are wanted.
    """
    from skimage.measure import label

    pixels, ndim = subject.labelled.pixels, subject.spatial_ndim
    plan = subject.model.plan(pixels) if subject.model and subject.model.cleanup.split else None
    outer, inner = widen(window, pixels.shape, MARGIN if plan else 1, ndim)
    block, labels = subject.labelled.read(outer)
    labels = renumber(class_labels(labels).copy(), chosen * np.arange(256, dtype=np.uint8))
    # The first tile is never passed over, since `join` needs at least one part.
    if any(part.start for part in window) and not labels.any():
        return []
    core, space = inner[-ndim:], pixels.shape[-ndim:]
    origin = np.array([0] * (3 - ndim) + [part.start for part in outer[-ndim:]])
    zones, found = list(subject.zones(window)), []
    for frame, index in subject.frames_in(window):
        objects = label(labels[index], connectivity=ndim).astype(np.int32, copy=False)
        if plan:
            split_objects(objects, labels[index], core, plan)
        size = int(objects.max()) + 1
        counts, firsts, crossings = (np.zeros((size, *rest), np.intp) for rest in ((), (3,), (4,)))
        sums = np.zeros((size, 3, 4))
        bounds = np.array([(0, 1)] * (3 - ndim) + [(part.start, part.stop) for part in core])
        padded = np.pad(
            objects.reshape((1,) * (3 - ndim) + objects.shape), ((0, 0), (1, 1), (1, 1))
        )
        _sum_pieces(padded, bounds + np.array([[0], [1], [1]]), counts, firsts, sums, crossings)
        firsts = np.where(counts[:, None], firsts - [0, 1, 1], bounds[:, 0])
        shift = sums[..., 3] / np.maximum(counts, 1)[:, None]
        own = np.ascontiguousarray(objects[core])
        valid = None if block.valid is None else block.valid[index]
        pieces = Pieces(
            labels=labels[index][tuple(firsts.T[-ndim:])],
            frames=np.full(size, frame),
            firsts=np.where(
                counts,
                np.ravel_multi_index(tuple((firsts + origin).T[-ndim:]), space),
                math.prod(space),
            ),
            counts=counts,
            centroids=origin + firsts + shift,
            scatters=sums[..., :3] - shift[:, :, None] * sums[:, None, :, 3],
            crossings=crossings,
            on_edge=_on_edge(objects, size, valid, outer[-ndim:], space),
            colors=_colors(subject, crop(block, (*index, *core)), own, size),
            regions=overlaps(zones, index, own, counts),
            seams=_seams(objects, core, origin[-ndim:], frame, space),
        )
        found.append((pieces, None if subject.labelled.lazy else own))
    return found


def _seams(
    objects: Values, core: Window, origin: Indices, frame: int, space: tuple[int, ...]
) -> Indices:
    """List the pixels that a tile shares: its first along each axis, and those just after its last."""
    shared = [slice(part.start, part.stop + 1) for part in core]
    seams = [np.empty((2, 0), np.intp)]
    for axis, part in enumerate(core):
        for place in (part.start, part.stop):
            if 0 < origin[axis] + place < space[axis]:
                face = (*shared[:axis], slice(place, place + 1), *shared[axis + 1 :])
                where = np.nonzero(objects[face])
                corner = origin + np.array([side.start for side in face])
                flat = np.ravel_multi_index(tuple(np.add(where, corner[:, None])), space)
                seams.append(np.array([frame * math.prod(space) + flat, objects[face][where]]))
    return np.concatenate(seams, axis=1)


def join(parts: Sequence[Pieces], regions: list[Region]) -> tuple[Pieces, list[Values]]:
    """Join pieces into whole objects, in the order of their first pixels.

    Also returns, for each part, the number from 1 of the object that each piece belongs to.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offsets = np.cumsum([0, *(len(part.counts) for part in parts)])
    placed = list(zip(parts, offsets, strict=False))

    def every(name: str) -> Values:
        return np.concatenate([getattr(part, name) for part in parts])

    pixel, piece = np.concatenate(
        [part.seams + np.array([[0], [at]]) for part, at in placed], axis=1
    )
    order = np.argsort(pixel, kind="stable")
    same = np.flatnonzero(np.diff(pixel[order]) == 0)
    links = coo_array(
        (np.ones(len(same), bool), (piece[order[same]], piece[order[same + 1]])), (offsets[-1],) * 2
    )
    group = connected_components(links, directed=False)[1]

    counts, frames, firsts = every("counts"), every("frames"), every("firsts")
    order = np.lexsort((firsts, frames))
    order = order[counts[order] > 0]
    heads = order[np.sort(np.unique(group[order], return_index=True)[1])]
    numbers = np.zeros(group.max() + 1, np.int32)
    numbers[group[heads]] = np.arange(1, len(heads) + 1)
    numbers = numbers[group]

    summed = partial(sum_by, numbers, len(heads) + 1)
    totals, centroids = summed(counts), every("centroids")
    middles = summed(centroids * counts[:, None]) / np.maximum(totals, 1)[:, None]
    away = centroids - middles[numbers]
    scatters = summed(
        every("scatters") + counts[:, None, None] * away[:, :, None] * away[:, None, :]
    )
    colors = merge(
        [replace(part.colors, keys=numbers[part.colors.keys + at]) for part, at in placed]
    )
    renumbered = np.split(numbers, offsets[1:-1])
    whole = Pieces(
        labels=every("labels")[heads],
        frames=frames[heads],
        firsts=firsts[heads],
        counts=totals[1:],
        centroids=middles[1:],
        scatters=scatters[1:],
        crossings=summed(every("crossings"))[1:],
        on_edge=summed(every("on_edge"))[1:],
        colors=colors.rows(colors.keys > 0),
        regions=joined_overlaps([part.regions for part in parts], renumbered, regions),
        seams=np.empty((2, 0), np.intp),
    )
    return whole, renumbered
