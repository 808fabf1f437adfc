"""The segmentations: each function runs one experiment on one image, and returns its rows."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

import chromaseg

from .agreement import dice, with_people
from .data import PHOTOGRAPHS, Case

type Row = dict[str, Any]

PAPER_A = tuple(" ".join(pair) for pair in chromaseg.PAPER_CONFIGURATIONS[:12])
BASELINE = "euclidean rgb"
CANDIDATES = tuple(
    dict.fromkeys(
        [
            *PAPER_A,
            *(f"euclidean {name}" for name in chromaseg.REPRESENTATIONS if name != "channels"),
            *("euclidean rgb+hsv+ycbcr", "cie94-textiles lab", "mahalanobis lab"),
        ]
    )
)
PLAIN_OF = {
    "rgb-extended": "rgb",
    "hsv-extended": "hsv",
    "ycbcr-extended": "ycbcr",
    "rgb+hsv+ycbcr": "rgb",
}
PAPER_B = (*dict.fromkeys(PLAIN_OF.values()), *PLAIN_OF)
STARTS = {"single start": 1, "default fit": None}

# One range for all features, wide enough for angles and radii. Only ratios of MSE are reported.
_FEATURES: dict[str, Any] = {"channel_axis": -1, "value_range": (0, 2)}


@dataclass(frozen=True)
class Grid:
    """How much is run."""

    images: int | None = None
    a_ks: tuple[int, ...] = (2, 3, 4, 6, 8, 10)
    seeds: int = 5
    b_ks: tuple[int, ...] = (3, 6)
    guide_ks: tuple[int, ...] = (3, 4, 6)
    pairs: int = 20_000


QUICK = Grid(images=3, a_ks=(3, 4), seeds=2, b_ks=(3,), guide_ks=(4,), pairs=500)


def _segment(image: np.ndarray, k: int, configuration: str, **options: Any) -> chromaseg.Result:
    metric, representation = configuration.split()
    return chromaseg.segment(image, k, metric=metric, representation=representation, **options)


def _accuracy(case: Case, labels: np.ndarray, truths: list[np.ndarray]) -> dict[str, float]:
    if case.kind == PHOTOGRAPHS:
        return with_people(labels, truths)
    return {"dice": dice(labels, truths[0])} if truths else {}


def paper_a(case: Case, grid: Grid) -> list[Row]:
    """Run the twelve configurations at every k and seed, from one start and by default."""
    image, truths, rows = case.image(), case.truths(), []
    for k, fit, seed in product(grid.a_ks, STARTS, range(grid.seeds)):
        for index, configuration in enumerate(PAPER_A):
            # With one seed for all, similar metrics would start from the same pixels.
            own_seed = seed * len(PAPER_A) + index
            result = _segment(image, k, configuration, starts=STARTS[fit], seed=own_seed)
            row = {"configuration": configuration, "k": k, "fit": fit, "seed": seed}
            rows.append(row | result.scores._asdict() | with_people(result.labels, truths))
    return rows


def yardsticks(case: Case, _: Grid) -> list[Row]:
    """Score no segmentation at all, and each person against the others."""
    truths = case.truths()
    rows: list[Row] = [
        {"configuration": "one region for the whole image"}
        | with_people(np.ones_like(truths[0]), truths)
    ]
    for index, truth in enumerate(truths):
        if others := truths[:index] + truths[index + 1 :]:
            rows.append({"configuration": "one person against the others"})
            rows[-1] |= with_people(truth, others)
    return rows


def low_contrast(image: np.ndarray) -> np.ndarray:
    """Squeeze an 8-bit image to a quarter of its range, about mid-grey."""
    return np.rint(128 + (image - 128.0) / 4).astype(np.uint8)


def paper_b(case: Case, grid: Grid) -> list[Row]:
    """Cluster the unturned features, and score the labels in three sets of coordinates."""
    original, truths, rows = case.image(), case.truths(), []
    for contrast, image in (("full", original), ("low", low_contrast(original))):
        for name in PAPER_B:
            features = chromaseg.represent(image, name)
            # Extended and combined features begin with the three plain ones.
            space = np.ascontiguousarray(features[..., :3])
            for k in grid.b_ks:
                result = _segment(features, k, "euclidean channels", **_FEATURES)
                scores = {
                    "rgb": chromaseg.score(image, result.labels),
                    "space": chromaseg.score(space, result.labels, **_FEATURES)
                    if name in PLAIN_OF
                    else result.scores,
                    "features": result.scores,
                }
                row: Row = {"contrast": contrast, "representation": name, "k": k}
                for where, scored in scores.items():
                    row |= {f"mse {where}": scored.mse, f"snr {where}": scored.snr}
                rows.append(row | _accuracy(case, result.labels, truths))
    return rows


def candidates(case: Case, grid: Grid) -> list[Row]:
    """Run every metric and representation as a user would, for the guide."""
    image, truths = case.image(), case.truths()
    return [
        {"configuration": configuration, "k": k}
        | _accuracy(case, _segment(image, k, configuration).labels, truths)
        for configuration, k in product(CANDIDATES, grid.guide_ks)
    ]
