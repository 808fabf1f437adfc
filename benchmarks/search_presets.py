"""Choose a preset for each kind of image, and test that choice by leaving each image out in turn.

python benchmarks/search_presets.py
"""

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
SEEDS = (0, 1, 2)
SMOOTHINGS = (0.0, 1.0, 2.0)


def quality(case: Case, **options: object) -> float:
    """Return the Dice of a mask's target class, or a photograph's mean adjusted Rand index."""
    result = chromaseg.segment(case.image, **options)
    if case.kind == "bsds":
        tables = (overlaps(result.labelled(), truth) for truth in case.truths)
        return float(np.mean([agreement(table).ari for table in tables]))
    (truth,) = case.truths
    votes = np.bincount((4 * result.labels + truth).ravel(), minlength=4 * (result.model.k + 1))
    return protocol.dice((votes.reshape(-1, 4)[:, 1:].argmax(axis=1) + 1)[result.labels], truth)


def options_at(k: int, pair: int, smoothing: int) -> dict[str, object]:
    metric, representation = PAIRS[pair]
    return {
        "k": KS[k],
        "metric": metric,
        "representation": representation,
        "smoothing": SMOOTHINGS[smoothing],
    }


def scores_of(kind: str) -> np.ndarray:
    """Return the quality by image, k, pair and smoothing, as a mean over seeds."""
    shape = len(KS), len(PAIRS), len(SMOOTHINGS)
    rows = [
        [quality(case, seed=seed, **options_at(*at)) for at in np.ndindex(shape) for seed in SEEDS]
        for case in cases(kind)
    ]
    return np.reshape(rows, (-1, *shape, len(SEEDS))).mean(axis=-1)


def choose(scores: np.ndarray) -> tuple[int, ...]:
    """Choose each setting by its mean over all the others, so that one lucky cell cannot win.

    The default, which comes first on each axis, stands unless that choice beats it.
    """
    means = scores.mean(axis=0)
    best = tuple(int(means.mean(axis=tuple({0, 1, 2} - {axis})).argmax()) for axis in range(3))
    return best if means[best] > means[0, 0, 0] else (0, 0, 0)


if __name__ == "__main__":
    rows = []
    for name, kind in KINDS.items():
        scores = scores_of(kind)
        best = choose(scores)
        left_out = np.array([own[choose(np.delete(scores, i, 0))] for i, own in enumerate(scores)])
        default, offered = scores[:, 0, 0, 0], chromaseg.PRESETS.get(name)
        rows.append(
            {
                "preset": name,
                "images": len(scores),
                **options_at(*best),
                "all": scores.mean(axis=0)[best],
                "left out": left_out.mean(),
                "default": default.mean(),
                "default, same k": scores[:, best[0], 0, 0].mean(),
                "wins": (left_out > default).sum(),
                "offered": offered is not None and offered.options == options_at(*best),
            }
        )
    print(pd.DataFrame(rows).round(3).to_string(index=False))
