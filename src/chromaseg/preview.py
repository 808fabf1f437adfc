"""Small pictures of an image and its labels, put together from tiles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from chromaseg.classes import UNCLASSIFIED, PixelClass
from chromaseg.jit import Bytes, Values
from chromaseg.labelled import Labelled
from chromaseg.pixels import Block
from chromaseg.tiles import Window


class Patch(NamedTuple):
    """The part of a preview that one tile holds."""

    corner: tuple[int, int]
    values: Values
    labels: Bytes
    unclassified: Values


@dataclass(frozen=True)
class Preview:
    """An RGB picture of the middle plane, and each pixel's place in ``classes``, from 1."""

    picture: Bytes
    places: Bytes
    classes: Sequence[PixelClass]

    def painted(self) -> Bytes:
        """Return the labels in their classes' colours, and white where there is none."""
        colors = [(1.0, 1.0, 1.0), *(entry.rgb for entry in self.classes)]
        return (255 * np.array(colors)).astype(np.uint8)[self.places]

    def reduced(self, side: int) -> Preview:
        step = -(-max(self.places.shape) // side)
        return Preview(self.picture[::step, ::step], self.places[::step, ::step], self.classes)


def patch_of(
    labelled: Labelled, side: int, window: Window, block: Block, labels: Bytes
) -> Patch | None:
    """Pick the pixels of a tile that a preview of at most ``side`` pixels shows."""
    shape = labelled.pixels.shape
    step = -(-max(shape[-2:]) // side)
    if not all(
        part.start <= size // 2 < part.stop for part, size in zip(window[:-2], shape, strict=False)
    ):
        return None
    plane = (size // 2 - part.start for part, size in zip(window[:-2], shape, strict=False))
    picks = (*plane, *(slice(-part.start % step, None, step) for part in window[-2:]))
    row, column = (-(-part.start // step) for part in window[-2:])
    unclassified = labels[picks] == 0
    if block.valid is not None:
        unclassified &= block.valid[picks]
    values = block.values[picks][..., : block.channels]
    if block.channels > 3:
        values = values.mean(axis=-1, keepdims=True)
    return Patch((row, column), values.copy(), labels[picks].copy(), unclassified)


def assemble(
    labelled: Labelled, patches: Iterable[Patch | None], classes: Sequence[PixelClass]
) -> Preview:
    """Put the patches of all the tiles together."""
    found = [patch for patch in patches if patch and patch.labels.size]
    shape = np.max([np.add(patch.corner, patch.labels.shape) for patch in found], axis=0)
    values, labels, unclassified = wholes = [
        np.empty((*shape, *part.shape[2:]), part.dtype) for part in found[0][1:]
    ]
    for (row, column), *parts in found:
        for array, part in zip(wholes, parts, strict=True):
            array[row : row + part.shape[0], column : column + part.shape[1]] = part
    table = np.zeros(256, np.uint8)
    table[[entry.label for entry in classes]] = np.arange(1, len(classes) + 1)
    places = table.take(labels)
    if unclassified.any() and len(classes) < 255:
        classes = [*classes, UNCLASSIFIED]
        places[unclassified] = len(classes)
    return Preview(_displayed(labelled, values), places, classes)


def _displayed(labelled: Labelled, values: Values) -> Bytes:
    """Colour is shown as it is. Other channels are stretched, as a viewer would."""
    if labelled.pixels.color and values.dtype == np.uint8:
        return values
    low, high = np.array(labelled.value_range)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        values = np.nan_to_num(values, nan=low, posinf=high, neginf=low)
    if not labelled.pixels.color:
        low, high = np.percentile(values, [0.1, 99.9], axis=(0, 1))
    scaled = np.subtract(values, low, dtype=float)
    scaled *= 255
    scaled /= np.where(high > low, high - low, 1)
    shown = scaled.clip(0, 255, out=scaled).astype(np.uint8)
    return shown if shown.shape[-1] == 3 else shown[..., [-1, 0, -1]]


def _read_patch(labelled: Labelled, side: int, window: Window) -> Patch | None:
    return patch_of(labelled, side, window, *labelled.read(window))


def preview_of(labelled: Labelled, classes: Sequence[PixelClass], side: int) -> Preview:
    """Read an image through, and return its preview."""
    if len(labelled.pixels.shape) < 2:
        raise ValueError("A picture needs an image with at least two axes.")
    return assemble(
        labelled, labelled.each_tile(partial(_read_patch, labelled, side), "Drawing"), classes
    )
