"""Teach against a random forest on the same brush dabs: Dice on four sets, and time on 1 MP.

python benchmarks/search_teach.py [accuracy] [speed] [--cache forest.json]
"""

import argparse
import json
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from search_data import PARTS, STAINS, cases, protocol
from skimage.feature import multiscale_basic_features
from skimage.future import fit_segmenter, predict_segmenter
from sklearn.ensemble import RandomForestClassifier

import chromaseg

SEEDS = (0, 1, 2)


def forest_features(image: np.ndarray) -> np.ndarray:
    return multiscale_basic_features(image, channel_axis=-1, sigma_min=1, sigma_max=8)


def train_forest(features: np.ndarray, dabs: np.ndarray) -> RandomForestClassifier:
    return fit_segmenter(dabs, features, RandomForestClassifier(50, max_depth=10, random_state=0))


def forest_labels(features: np.ndarray, dabs: np.ndarray) -> np.ndarray:
    return predict_segmenter(features, train_forest(features, dabs))


def forest_scores(cache: Path | None) -> dict[str, list[float]]:
    """Return the forest's Dice on each image for each seed."""
    if cache and cache.exists():
        return json.loads(cache.read_text())
    scores = {}
    for case in cases(*STAINS):
        features, (truth,) = forest_features(case.image), case.truths
        scores[f"{case.kind}/{case.name}"] = [
            protocol.dice(forest_labels(features, protocol.dabs(truth, seed)), truth)
            for seed in SEEDS
        ]
    if cache:
        cache.write_text(json.dumps(scores))
    return scores


def accuracy(cache: Path | None) -> None:
    forest, rows = forest_scores(cache), []
    for case in cases(*STAINS):
        (truth,) = case.truths
        for seed, baseline in zip(SEEDS, forest[f"{case.kind}/{case.name}"], strict=True):
            labels = chromaseg.teach(case.image, protocol.dabs(truth, seed)).labels
            rows.append((case.kind, case.part, protocol.dice(labels, truth), baseline))
    table = pd.DataFrame(rows, columns=["set", "part", "teach", "forest"])
    for part in (*PARTS, "all"):
        chosen = table if part == "all" else table[table.part == part]
        means = chosen.groupby("set", sort=False)[["teach", "forest"]].mean()
        four, microscopy = means.mean(), means.drop("leaves").mean()
        means.loc["four sets"], means.loc["microscopy"] = four, microscopy
        print(f"\n{part}\n{means.assign(lead=means.teach - means.forest).round(3)}")
    print("\nTargets for the lead: four sets 0.08, microscopy 0.02, each set -0.01.")


def speed() -> None:
    rows = []
    for case in cases("nuclei"):
        image, dabs = case.image, protocol.dabs(case.truths[0])
        model = chromaseg.teach(image, dabs).model
        forest = train_forest(forest_features(image), dabs)
        jobs = {
            "teach": lambda i=image, d=dabs: chromaseg.teach(i, d),
            "forest": lambda i=image, d=dabs: forest_labels(forest_features(i), d),
            "apply": lambda i=image, m=model: m.predict(i),
            "apply forest": lambda i=image, f=forest: predict_segmenter(forest_features(i), f),
        }
        rows.append(
            {name: min(timeit.repeat(job, number=1, repeat=2)) for name, job in jobs.items()}
        )
    table = pd.DataFrame(rows)
    table["teach ratio"] = table["forest"] / table["teach"]
    table["apply ratio"] = table["apply forest"] / table["apply"]
    print(
        f"\nSeconds on each 1000 × 1000 image\n{table.round(3)}\nTargets for the ratios: 2 and 10."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="*", default=["accuracy", "speed"])
    parser.add_argument("--cache", type=Path, help="a file that keeps the forest's scores")
    arguments = parser.parse_args()
    if "accuracy" in arguments.what:
        accuracy(arguments.cache)
    if "speed" in arguments.what:
        speed()
