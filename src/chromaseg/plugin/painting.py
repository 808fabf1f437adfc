"""Carrying what a user has painted on a result through a merge or a clean-up.

Paint is noted by cluster, so that it follows its class when labels are renumbered, and back again.
"""

import numpy as np

from chromaseg.jit import Bytes, Values
from chromaseg.model import Model

# A label that no class has, such as the eraser's 0, is noted as itself plus this.
_OWN = 256


def painted_over(labels: Bytes, paint: Values | None, model: Model) -> Bytes:
    """Return a copy of a model's labels with the paint on it."""
    labels = labels.copy()
    if paint is not None:
        table, marks = np.arange(2 * _OWN) % _OWN, paint[paint > 0]
        for entry in model.classes:
            table[list(entry.clusters)] = entry.label
        # One of the user's own labels makes way for a class that takes its number.
        own = set((np.unique(marks[marks > _OWN]) - _OWN).tolist())
        taken = {entry.label for entry in model.classes}
        free = sorted(set(range(1, _OWN)) - own - taken)
        for label, other in zip(sorted(own & taken), free, strict=False):
            table[_OWN + label] = other
        labels[paint > 0] = table[marks]
    return labels


def paint_in(shown: Bytes, labels: Bytes, earlier: Values | None, model: Model) -> Values:
    """Return the paint that makes ``shown`` of a model's labels, and 0 where there is none."""
    table = np.arange(_OWN, 2 * _OWN, dtype=np.uint16)
    for entry in model.classes:
        table[entry.label] = entry.clusters[0]
    paint = np.zeros(shown.shape, np.uint16) if earlier is None else earlier.copy()
    fresh = shown != painted_over(labels, earlier, model)
    paint[fresh] = table[shown[fresh]]
    return paint
