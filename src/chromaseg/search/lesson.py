"""The search: which settings best tell the painted classes apart on strokes left out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chromaseg.engine.kmeans import cluster
from chromaseg.engine.reduce import Cloud
from chromaseg.engine.steps import nearest
from chromaseg.jit import Floats, Indices
from chromaseg.metrics import METRICS, whitening
from chromaseg.progress import report
from chromaseg.search.examples import Examples
from chromaseg.settings import Settings
from chromaseg.space import Space
from chromaseg.spatial import SPATIAL_FEATURES

SMOOTHINGS = (0.0, 1.0, 2.0)
FEATURES = tuple(SPATIAL_FEATURES.values())


class Lesson(NamedTuple):
    """What the search settled on."""

    space: Space
    centers: Floats
    owners: Indices
    """The class of each centre, counting from 0."""
    recalls: list[float]
    """The share of each class's paint that was right when left out; NaN if none could be."""
    tried: int


def _fit(space: Space, features: Floats, classes: Indices) -> tuple[Space, Floats, Indices]:
    groups = [features[:, classes == index] for index in range(classes.max() + 1)]
    scatter = sum(np.atleast_2d(np.cov(group, bias=True)) for group in groups)
    scatter = scatter + np.diag(features.var(axis=1)) * 1e-3
    space = replace(space, whitening=whitening(scatter), mean=features.mean(axis=1))
    rng, each = np.random.default_rng(space.settings.seed), min(3, 255 // len(groups))
    clouds = (Cloud(space.embed(group), np.ones(group.shape[1])) for group in groups)
    parts = [cluster(cloud, each, METRICS["euclidean"], 2.0, rng, 1).centers for cloud in clouds]
    return space, np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))


def learn(examples: Examples, classes: Indices, folds: Indices, color: bool, seed: int) -> Lesson:
    """Search on examples whose first columns are painted with ``classes``."""
    channels, lessons = len(examples.smoothed[0.0]), []
    names = ("lab", "od", "hsv-cone") if color else ("channels",)
    grid = [(name, sigma) for name in names for sigma in SMOOTHINGS]
    for name, sigma in grid:
        report("Teaching", len(lessons), len(grid))
        space = Space(Settings(255, "mahalanobis", name, smoothing=sigma, seed=seed), channels)
        features = space.features(examples.colors(sigma, ())[:, : len(classes)])
        right = np.zeros(len(classes))
        for fold in np.unique(folds[folds >= 0]):
            out = folds == fold
            fitted, centers, owners = _fit(space, features[:, ~out], classes[~out])
            found = nearest(fitted.embed(features[:, out]), centers[None], space.metric, 2.0)[0][0]
            right[out] = owners[found] == classes[out]
        recalls = (np.bincount(classes, right) / np.bincount(classes)).tolist()
        lessons.append(Lesson(*_fit(space, features, classes), recalls, len(grid)))
    return max(lessons, key=lambda lesson: sum(lesson.recalls))
