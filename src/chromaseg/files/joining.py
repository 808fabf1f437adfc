"""Joining the outlines of pieces that were traced in neighbouring blocks."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from chromaseg.files.tracing import Part, Piece, ring_text


def join(pieces: list[Piece]) -> Iterator[Piece]:
    """Merge those of ``pieces``, all of one label, that touch at an edge or a corner."""
    # A hole cannot reach a seam, so the geometry library need only see the shells that do.
    owned = [(n, part) for n, piece in enumerate(pieces) for part in piece.parts if part.on_seam]
    owners = np.array([owner for owner, _ in owned])
    shells = np.array([shapely.Polygon(json.loads(part.shell)) for _, part in owned])
    first, second = owners[shapely.STRtree(shells).query(shells, "intersects")]
    links = coo_array((np.ones(len(first)), (first, second)), (len(pieces),) * 2)
    _, group_of = connected_components(links, directed=False)
    groups = defaultdict(list)
    for index, owner in enumerate(owners):
        groups[group_of[owner]].append(index)
    for group in groups.values():
        members = [pieces[owner] for owner in np.unique(owners[group])]
        parts = _fuse(shells[group], [owned[index][1] for index in group])
        parts += [part for piece in members for part in piece.parts if not part.on_seam]
        yield Piece(members[0].label, sum(piece.pixels for piece in members), parts)


def _fuse(shells: Any, parts: list[Part]) -> list[Part]:
    if len(parts) == 1:
        return parts
    polygons = shapely.get_parts(shapely.orient_polygons(shapely.union_all(shells)))
    points = shapely.points([part.inside for part in parts])
    fused: dict[int, Part] = {}
    for polygon, index in shapely.STRtree(points).query(polygons, "contains").T.tolist():
        if polygon not in fused:
            shell, *holes = (
                ring_text(shapely.get_coordinates(ring).astype(int).ravel().tolist())
                for ring in shapely.get_rings(polygons[polygon])
            )
            fused[polygon] = Part(shell, holes, parts[index].inside, on_seam=False)
        fused[polygon].holes += parts[index].holes
    return list(fused.values())
