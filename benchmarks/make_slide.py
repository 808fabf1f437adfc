"""Write a JPEG-tiled, pyramidal, calibrated slide of any size by repeating real tissue.

Usage: python benchmarks/make_slide.py OUT.tif SIDE
"""

import argparse
import math
import os
from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import tifffile

from chromaseg.files.atomic import atomic
from chromaseg.files.reading import read

TILE = 256
MICROMETRES_PER_PIXEL = 0.499
QUALITY = 75
DATA = Path(os.environ.get("CHROMASEG_DATA") or Path(__file__).parents[2] / "shared" / "data")


def make_slide(path: str | os.PathLike[str], side: int) -> None:
    """Write ``side`` × ``side`` pixels of H&E-stained skin and glass, with levels 4× apart."""
    if side < 1:
        raise ValueError(f"The side must be at least 1 pixel, not {side}.")
    slide = read(DATA / "slides" / "CMU-1-Small-Region.svs")
    patch = PIL.Image.fromarray(slide.levels[0][768:2816, 640:1664])
    with atomic(path) as temporary, tifffile.TiffWriter(temporary, bigtiff=True) as file:
        step = 1
        while step == 1 or side // step >= TILE:
            size = math.ceil(side / step)
            file.write(
                _tiles(np.asarray(patch.reduce(step)), math.ceil(size / TILE)),
                shape=(size, size, 3),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                resolution=(1e4 / (MICROMETRES_PER_PIXEL * step),) * 2,
                resolutionunit="centimeter",
                subfiletype=int(step > 1),
                metadata=None,
            )
            step *= 4


def _tiles(patch: np.ndarray, count: int) -> Iterator[bytes]:
    """Yield ``count``² tiles of the repeated patch, encoding each distinct tile once."""
    patch = np.tile(patch, (math.ceil(TILE / len(patch)), math.ceil(TILE / patch.shape[1]), 1))
    encoded = [
        [
            imagecodecs.jpeg_encode(
                patch[y : y + TILE, x : x + TILE].copy(), QUALITY, subsampling="420"
            )
            for x in range(0, patch.shape[1], TILE)
        ]
        for y in range(0, len(patch), TILE)
    ]
    for row in range(count):
        tiles = encoded[row % len(encoded)]
        for column in range(count):
            yield bytes(tiles[column % len(tiles)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=make_slide.__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("side", type=int)
    make_slide(**vars(parser.parse_args()))
