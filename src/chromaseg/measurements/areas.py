"""Area, fraction, colour and optical density of each class in each region."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from chromaseg.classes import UNCLASSIFIED, PixelClass
from chromaseg.jit import Values
from chromaseg.measurements.subject import Region, Row, Subject, class_labels
from chromaseg.pixels import Block, crop
from chromaseg.tally import Tally, merge, tally
from chromaseg.tiles import Window, absolute

type Areas = list[tuple[int, Region, Tally]]
"""For a frame and a region, a tally by label. Label 0 holds the unclassified pixels."""


def tally_areas(subject: Subject, window: Window, block: Block, labels: Values) -> Areas:
    """Tally one tile."""
    areas: Areas = []
    size = int(class_labels(labels).max()) + 1
    for part, numbers, names in subject.zones(window):
        leading = len(subject.frames)
        for frame, index in subject.frames_in(absolute(part, window)):
            place = (*(p.start + i for p, i in zip(part, index, strict=False)), *part[leading:])
            piece, keys = crop(block, place), np.ascontiguousarray(labels[place])
            zone = piece.valid
            if numbers is not None:
                zone = numbers[index] if zone is None else numbers[index] * zone
            if zone is not None:  # Zone 0 takes the pixels that are in no region.
                kind = np.min_scalar_type((len(names) + 1) * size)
                keys = zone.astype(kind) * kind.type(size) + keys
            slots = size if zone is None else (len(names) + 1) * size
            counted = tally(piece, keys, slots, subject.labelled.value_range, subject.white)
            bounds = counted.keys.searchsorted(
                np.arange(len(names) + 1) * size + (zone is not None) * size
            )
            for name, start, stop in zip(names, bounds, bounds[1:], strict=False):
                own = counted.rows(slice(start, stop))
                areas.append((frame, name, replace(own, keys=own.keys % size)))
    return areas


def area_rows(subject: Subject, tiles: Iterable[Areas]) -> list[Row]:
    """Return a row for every class in every region and frame."""
    parts = defaultdict(list)
    for areas in tiles:
        for frame, region, counted in areas:
            parts[frame, region].append(counted)
    tallies = {place: merge(counted) for place, counted in parts.items()}
    classes = subject.classes(
        np.concatenate([[0], *(counted.keys for counted in tallies.values())])
    )
    return [
        {"region": region, **({"frame": frame} if subject.frames else {}), **row}
        for region in subject.region_names({region for _, region in tallies})
        for frame in range(math.prod(subject.frames))
        for row in _rows(subject, classes, tallies.get((frame, region)))
    ]


def _rows(subject: Subject, classes: list[PixelClass], counted: Tally | None) -> Iterable[Row]:
    counts = (
        dict(zip(counted.keys.tolist(), counted.counts.tolist(), strict=True)) if counted else {}
    )
    total = sum(counts.get(entry.label, 0) for entry in classes if not entry.ignored)
    if subject.model and 0 in counts:
        classes = [*classes, UNCLASSIFIED]
    low, high = subject.labelled.value_range
    for entry in classes:
        pixels = counts.get(entry.label, 0)
        denominator = total if entry.label else total + pixels
        note = ""
        if entry.ignored:
            note = "ignored"
        elif not denominator:
            note = "undefined: " + (
                "all pixels are ignored or unclassified" if counts else "no pixels"
            )
        means = densities = np.full(len(subject.channel_names), np.nan)
        if counted and pixels:
            row = counted.keys.searchsorted(entry.label)
            means, densities = low + (high - low) * counted.means[row], counted.densities[row]
        yield {
            "label": entry.label,
            "class": entry.name,
            "pixels": pixels,
            "area": pixels * math.prod(subject.pixel),
            "unit": subject.unit(subject.spatial_ndim),
            "fraction": math.nan if note else pixels / denominator,
            "note": note,
            **{
                f"mean_{name}": float(v)
                for name, v in zip(subject.channel_names, means, strict=True)
            },
            **{
                f"od_{name}": float(v)
                for name, v in zip(subject.channel_names, densities, strict=True)
            },
        }
