"""Finding and reading the photographs, the stain images and the printed tables."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.io import loadmat

import chromaseg

PHOTOGRAPHS = "photographs"
BERKELEY_IDS = (
    *("3096", "8023", "12084", "14037", "16077", "19021", "21077", "24077", "33039", "37073"),
    *("38082", "38092", "41033", "41069", "42012", "42049", "43074", "45096", "54082", "55073"),
)
TARGET = 255
UNSCORED = 64


@dataclass(frozen=True)
class Case:
    """An image with its human segmentations, its mask, or neither."""

    kind: str
    name: str
    path: Path
    truth_files: tuple[Path, ...]

    def image(self) -> np.ndarray:
        return np.asarray(chromaseg.read(self.path).data)[..., :3]

    def truths(self) -> list[np.ndarray]:
        return [truth for file in self.truth_files for truth in _truths_in(file)]


def _truths_in(file: Path) -> list[np.ndarray]:
    if file.suffix == ".mat":
        return [entry["Segmentation"][0, 0] for entry in loadmat(file)["groundTruth"][0]]
    with Image.open(file) as picture:
        return [np.array(picture)]


def photographs(folder: Path, count: int | None = None) -> list[Case]:
    """Find paper A's images in the BSDS500 download, or in images/ and truth/ID_N.png."""
    cases = []
    for name in BERKELEY_IDS[:count]:
        images = sorted(folder.glob(f"**/images/**/{name}.jpg"))
        truths = sorted(folder.glob(f"truth/{name}_*.png"))
        truths = truths or sorted(folder.glob(f"**/groundTruth/**/{name}.mat"))[:1]
        if not images or not truths:
            raise ValueError(
                f"{folder} lacks the image {name}.jpg or its human segmentations. Give the "
                "folder into which BSR_bsds500.tgz was unpacked."
            )
        cases.append(Case(PHOTOGRAPHS, name, images[0], tuple(truths)))
    return cases


def stains(folder: Path, count: int | None = None) -> list[Case]:
    """Find SET/images/NAME.png, each with SET/masks/NAME.png if there is one."""
    cases = []
    for images in sorted(folder.glob("*/images")):
        for path in sorted(images.glob("*.png"))[:count]:
            mask = images.parent / "masks" / path.name
            cases.append(Case(images.parent.name, path.stem, path, (mask,) * mask.exists()))
    return cases


def printed(file: Path, cases: list[Case]) -> pd.DataFrame:
    """Read paper A's tables for these images, with its one evident misprint corrected."""
    columns = ["image", "representation", "metric", "intra", "inter"]
    table = pd.read_csv(file, usecols=columns, dtype={"image": str})
    names = [case.name for case in cases]
    if missing := set(names) - set(table["image"]):
        raise ValueError(f"{file} lacks the image {min(missing)}. Give all of the paper's tables.")
    table["configuration"] = table["metric"] + " " + table["representation"]
    misprint = (table["image"] == "3096") & (table["configuration"] == "chebyshev rgb")
    table.loc[misprint & (table["inter"] == 0.5), "inter"] = 0.05
    return table[table["image"].isin(names)]
