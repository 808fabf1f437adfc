"""Paper B's two experiments on pairs of near-equal pixels."""

from itertools import product

import numpy as np
import pandas as pd

import chromaseg

from .runs import PAPER_B, PLAIN_OF, Grid

COPIES = {"euclidean": np.sqrt(3), "cityblock": 3.0}
"""How much a distance grows if three features are merely written down three times."""

_STEPS = np.array([step for step in product(range(-3, 4), repeat=3) if any(step)])


def _moved(pixels: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Add steps, going the other way where they would leave 0-255, so that none is lost."""
    moved = pixels + steps
    return np.where((moved < 0) | (moved > 255), pixels - steps, moved)


def draw(colors: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return pixels, a near-equal one for each, that one nudged, and an unrelated one."""
    rng = np.random.default_rng(seed)
    first, unrelated = rng.choice(colors, (2, count)).astype(int)
    near = _moved(first, rng.choice(_STEPS, count))
    nudges = np.eye(3, dtype=int)[rng.integers(3, size=count)] * rng.choice([-1, 1], (count, 1))
    return np.stack([first, near, _moved(near, nudges), unrelated]).astype(np.uint8)


def _measures(pixels: np.ndarray, representation: str, metric: str) -> dict[str, np.ndarray]:
    first, *others = chromaseg.represent(pixels, representation, channel_axis=-1)
    near, nudged, far = (255 * chromaseg.distance(first, other, metric) for other in others)
    return {"distance": near, "response": np.abs(nudged - near), "unrelated": far}


def measure(colors: np.ndarray, grid: Grid) -> pd.DataFrame:
    """Return a row for each seed, metric, representation and experiment."""
    rows = []
    for seed, metric in product(range(grid.seeds), COPIES):
        pixels = draw(colors, grid.pairs, seed)
        found = {name: _measures(pixels, name, metric) for name in PAPER_B}
        for name, experiment in product(PAPER_B, ("distance", "response")):
            own, plain = found[name], found[PLAIN_OF.get(name, name)]
            ratio, scale = (
                np.median(own[key]) / np.median(plain[key]) for key in (experiment, "unrelated")
            )
            rows.append(
                {"seed": seed, "metric": metric, "representation": name, "experiment": experiment}
                | {
                    "median": np.median(own[experiment]),
                    "larger": np.mean(own[experiment] > plain[experiment] + 1e-9),
                    "ratio": ratio,
                    "per feature": ratio / COPIES[metric],
                    "per scale": ratio / scale,
                }
            )
    return pd.DataFrame(rows)
