"""Choose a preset for each kind of image on the tuning images, and score it on those held out.

python benchmarks/search_presets.py
"""

import itertools

import numpy as np
import pandas as pd
from search_data import Case, cases, protocol

import chromaseg
from chromaseg.search.agreement import agreement, overlaps

KINDS = {
    "H&E": "nuclei",
    "DAB": "ki67",
    "blood smear": "blood",
    "leaf": "leaves",
    "photograph": "bsds",
}
PAIRS = (
    *chromaseg.PAPER_CONFIGURATIONS,
    *(("euclidean", name) for name in ("hsv-cone", "ab", "od", "hed")),
    ("mahalanobis", "lab"),
)
KS = (4, 6)
SMOOTHINGS = (0.0, 2.0)


def quality(case: Case, **options: object) -> float:
    """Return the Dice of a mask's target class, or a photograph's mean adjusted Rand index."""
    result = chromaseg.segment(case.image, **options)
    if case.kind == "bsds":
        tables = (overlaps(result.labelled(), truth) for truth in case.truths)
        return float(np.mean([agreement(table).ari for table in tables]))
    (truth,) = case.truths
    votes = np.bincount((4 * result.labels + truth).ravel(), minlength=4 * (result.model.k + 1))
    return protocol.dice((votes.reshape(-1, 4)[:, 1:].argmax(axis=1) + 1)[result.labels], truth)


def mean_quality(images: list[Case], **options: object) -> float:
    return float(np.mean([quality(case, **options) for case in images]))


if __name__ == "__main__":
    rows = []
    for name, kind in KINDS.items():
        images = list(cases(kind))
        tuning, held_out = images[::2], images[1::2]
        grid = [
            {"k": k, "metric": metric, "representation": representation, "smoothing": smoothing}
            for k, (metric, representation), smoothing in itertools.product(KS, PAIRS, SMOOTHINGS)
        ]
        scores = [mean_quality(tuning, **options) for options in grid]
        best = grid[int(np.argmax(scores))]
        rows.append(
            {
                "preset": name,
                **best,
                "tuning": max(scores),
                "tuning default": mean_quality(tuning),
                "held out": mean_quality(held_out, **best),
                "default": mean_quality(held_out),
                "default at same k": mean_quality(held_out, k=best["k"]),
                "offered": name in chromaseg.PRESETS and chromaseg.PRESETS[name].options == best,
            }
        )
    print(pd.DataFrame(rows).round(3).to_string(index=False))
