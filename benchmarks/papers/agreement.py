"""Agreement of labels with human segmentations and with masks."""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr

from .data import TARGET, UNSCORED

HIGHER_IS_BETTER = {"pri": True, "vi": False, "covering": True}


def _overlaps(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Count the pixels of each true region (rows) that have each label (columns)."""
    rows, columns = int(truth.max()) + 1, int(labels.max()) + 1
    codes = truth.astype(np.intp).ravel() * columns + labels.ravel()
    return np.bincount(codes, minlength=rows * columns).reshape(rows, columns).astype(float)


def _against_one(table: np.ndarray) -> tuple[float, float, float]:
    regions, clusters, total = table.sum(axis=1), table.sum(axis=0), table.sum()
    disputed = (regions**2).sum() + (clusters**2).sum() - 2 * (table**2).sum()
    joint, first, second = (_bits(counts) for counts in (table.ravel(), regions, clusters))
    jaccard = table / np.maximum(regions[:, None] + clusters - table, 1)
    return (
        1 - disputed / (total * (total - 1)),
        2 * joint - first - second,
        regions @ jaccard.max(axis=1) / total,
    )


def _bits(counts: np.ndarray) -> float:
    return float(entr(counts / counts.sum()).sum() / np.log(2))


def with_people(labels: np.ndarray, truths: Sequence[np.ndarray]) -> dict[str, float]:
    """Return the Rand index, variation of information and covering, each averaged over truths.

    The mean Rand index is the probabilistic Rand index. Covering is that of the truth by the labels.
    """
    means = np.mean([_against_one(_overlaps(truth, labels)) for truth in truths], axis=0)
    return dict(zip(HIGHER_IS_BETTER, map(float, means), strict=True))


def dice(labels: np.ndarray, mask: np.ndarray) -> float:
    """Return Dice for the mask's target, each cluster joining the class with most of its pixels.

    It is NaN for a mask without the target.
    """
    table = _overlaps(mask, labels)
    if len(table) <= TARGET:
        return np.nan
    table[UNSCORED] = 0
    found = table[:, table.argmax(axis=0) == TARGET]
    return float(2 * found[TARGET].sum() / (found.sum() + table[TARGET].sum()))
