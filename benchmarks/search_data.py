"""The public images that the search benchmarks share, and their split into two parts."""

import os
import runpy
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from PIL import Image

DATA = Path(os.environ.get("CHROMASEG_DATA") or Path(__file__).parents[2] / "shared" / "data")
protocol = SimpleNamespace(**runpy.run_path(str(DATA.parent / "tools" / "scribbles.py")))

STAINS = ("nuclei", "ki67", "blood", "leaves")
PARTS = ("tuning", "held out")


class Case(NamedTuple):
    """An image with its truths: one mask, or every human segmentation of a photograph."""

    kind: str
    name: str
    part: str
    image: np.ndarray
    truths: list[np.ndarray]


def cases(*kinds: str) -> Iterator[Case]:
    """Yield the images of stain sets or of "bsds". In name order, every second one is held out."""
    for kind in kinds:
        folder = DATA / "bsds" if kind == "bsds" else DATA / "stains" / kind
        for index, path in enumerate(sorted((folder / "images").iterdir())):
            if kind == "bsds":
                files = sorted((folder / "truth").glob(f"{path.stem}_*.png"))
                truths = [np.array(Image.open(file)) for file in files]
            else:
                truths = [protocol.classes(np.array(Image.open(folder / "masks" / path.name)))]
            image = np.array(Image.open(path).convert("RGB"))
            yield Case(kind, path.stem, PARTS[index % 2], image, truths)
