"""The search: which settings best tell the painted classes apart on strokes left out.

A few dozen strokes are a noisy judge, and the best of many candidates is mostly the luckiest. So
the search starts from settings that suit most images, and changes one thing at a time, only where
the strokes give clear evidence.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chromaseg.jit import Floats, Indices, Values
from chromaseg.metrics import whitening
from chromaseg.progress import report
from chromaseg.search.examples import Examples
from chromaseg.search.prototypes import Prototypes, balanced, fit_prototypes
from chromaseg.search.strokes import Split
from chromaseg.settings import MAX_K, Settings
from chromaseg.space import Space
from chromaseg.spatial import SPATIAL_FEATURES

SMOOTHINGS = (0.0, 1.0, 2.0, 4.0)
FEATURES = tuple(SPATIAL_FEATURES.values())

_STANDARD_ERRORS = 1.5
_LEAST_GAIN = 0.005
_LARGE_GAIN = 0.05
_STEPS = 3
_SHORTLIST = 6
_SEARCH_SAMPLE = 1000
# A stroke is missed if less than this share of it comes out as painted.
_MISSED = 0.25
# A stroke is distinct if no paint of another class is within this many standard deviations.
_DISTINCT = 3.0

type Move = dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    """One point of the search."""

    representation: str
    metric: str = "mahalanobis"
    smoothing: float = 1.0
    spatial: tuple[str, ...] = ()
    each: int = 1
    """The number of clusters for each class."""
    keep: int | None = None
    """The number of features, or None for all."""
    trust: float = 0.8
    """The weight of the unpainted pixels in the fit."""

    def moved(self, move: Move) -> Candidate:
        spatial = tuple(dict.fromkeys((*self.spatial, *move.get("spatial", ()))))
        return replace(self, **{**move, "spatial": spatial})


class Lesson(NamedTuple):
    """What the search settled on."""

    prototypes: Prototypes
    recalls: dict[int, float]
    """For each class that could be left out, the share of its paint that was then right."""
    missed: int
    """The number of strokes that the final centres get mostly wrong."""
    tried: int


class _Trial(NamedTuple):
    left_out: Values
    """Whether each painted pixel was right while its stroke was left out."""
    missed: int
    """The distinct strokes that are mostly wrong even after fitting on them."""


def _moves(color: bool, channels: int) -> Iterator[Move]:
    """Yield the changes to try. Of two that do equally well, the earlier is taken."""
    stored = "rgb" if color else "channels"
    others = ("rgb", "hsv-cone", "od", "ab", "rgb-extended") if color else ("od",)
    yield from ({"keep": count} for count in (1, 2, 4, 8, 16, 32) if count < channels + 2)
    yield from ({"representation": name} for name in others)
    yield from ({"smoothing": sigma} for sigma in SMOOTHINGS)
    yield from ({"spatial": (feature.name,)} for feature in FEATURES)
    yield from ({"each": each, "trust": 0.0} for each in (1, 2, 4, 8))
    yield from ({"metric": name} for name in ("euclidean", "cityblock"))
    yield from ({"metric": name, "representation": stored} for name in ("cosine", "squared-chord"))


def _telling(features: Floats, classes: Indices, count: int) -> list[int]:
    """Return the features of whose variance the classes explain the most."""
    weights = balanced(classes)
    centred = features - (features @ weights)[:, None]
    sums = (centred * weights) @ (classes[:, None] == np.arange(classes.max() + 1))
    explained = (sums**2).sum(axis=1) / (centred**2 @ weights + 1e-10)
    return sorted(np.argsort(-explained, kind="stable")[:count].tolist())


@dataclass(frozen=True, eq=False)
class _Search:
    examples: Examples
    """The painted pixels, and then a sample of the image."""
    classes: Indices
    split: Split
    color: bool
    seed: int

    @cached_property
    def distinct(self) -> Values:
        """Whether each stroke's colour is unlike all the paint of the other classes."""
        from scipy.spatial.distance import cdist

        colors, strokes = self.examples.smoothed[1.0][:, : len(self.classes)], self.split.strokes
        means = np.array([np.bincount(strokes, row) for row in colors]) / np.bincount(strokes)
        noise = colors - means[:, strokes]
        matrix = whitening(noise @ noise.T / len(strokes) + 1e-6 * np.eye(len(colors)))
        points, means = (matrix @ colors).T, (matrix @ means).T
        gaps = np.empty(len(means))
        for index in range(self.classes.max() + 1):
            own = np.unique(strokes[self.classes == index])
            gaps[own] = cdist(means[own], points[self.classes != index]).min(axis=1)
        return gaps > _DISTINCT

    def space(self, candidate: Candidate) -> Space | None:
        """Return a candidate's space with all its features, unless its parts do not go together."""
        name = "+".join((candidate.representation, *candidate.spatial))
        settings = Settings(
            1, candidate.metric, name, smoothing=candidate.smoothing, seed=self.seed
        )
        channels = self.examples.channels
        try:
            space = Space(settings.checked(channels, self.color), channels)
        except ValueError:
            return None
        return space if (candidate.keep or 0) < len(space.feature_names) else None

    def features(self, space: Space) -> Floats:
        return space.features(
            self.examples.colors(space.settings.smoothing, space.settings.spatial)
        )

    def fit(
        self, candidate: Candidate, space: Space, features: Floats, chosen: Values
    ) -> tuple[Prototypes, Values]:
        """Fit on the chosen paint. Also returns whether each painted pixel comes out right."""
        count, classes = len(self.classes), self.classes[chosen]
        if candidate.keep:
            kept = _telling(features[:, :count][:, chosen], classes, candidate.keep)
            settings = replace(space.settings, features=tuple(space.feature_names[i] for i in kept))
            space, features = replace(space, settings=settings, kept=tuple(kept)), features[kept]
        paint, sample = features[:, :count], features[:, count:]
        each = min(candidate.each, MAX_K // (int(classes.max()) + 1))
        fitted = fit_prototypes(
            space, paint.compress(chosen, axis=1), classes, sample, each, candidate.trust
        )
        return fitted, fitted.classes(paint) == self.classes

    def missed(self, right: Values) -> Values:
        strokes = self.split.strokes
        return np.bincount(strokes, right) < _MISSED * np.bincount(strokes)

    def trial(self, candidate: Candidate, space: Space) -> _Trial:
        features, folds = self.features(space), self.split.folds
        right = self.fit(candidate, space, features, np.ones(len(folds), bool))[1]
        missed = int((self.missed(right) & self.distinct).sum())
        for fold in np.unique(folds[folds >= 0]):
            out = folds == fold
            right[out] = self.fit(candidate, space, features, ~out)[1][out]
        return _Trial(right, missed)

    def merit(self, trial: _Trial, current: _Trial) -> float:
        """Return the gain on strokes left out, less what chance in placing them could explain."""
        weights, strokes = balanced(self.classes), self.split.strokes
        gains = np.bincount(strokes, weights * (1.0 * trial.left_out - current.left_out))
        gain = float(gains.sum())
        error = float(np.linalg.norm(gains - gain * np.bincount(strokes, weights)))
        merit = gain - _STANDARD_ERRORS * error - _LEAST_GAIN
        # A large gain that leaves hardly a mistake is believed, even if it rests on few strokes.
        if gain > _LARGE_GAIN and weights @ ~trial.left_out < _LEAST_GAIN:
            return max(merit, gain - _LARGE_GAIN)
        # Leaving out cannot reward learning a colour that one stroke alone shows: a correction.
        if trial.missed < current.missed and gain > -_LARGE_GAIN:
            return max(merit, 1e-6 * (gain + _LARGE_GAIN))
        return merit


def learn(examples: Examples, classes: Indices, split: Split, color: bool, seed: int) -> Lesson:
    """Search on examples whose first columns are painted with ``classes``, and the rest are not."""
    count, total = len(classes), len(examples.valid)
    fewer = np.r_[:count, count : total : max(1, (total - count) // _SEARCH_SAMPLE)]
    search = _Search(examples.columns(fewer), classes, split, color, seed)
    trials: dict[Candidate, _Trial] = {}

    def tried(candidate: Candidate) -> _Trial | None:
        if candidate not in trials and (space := search.space(candidate)):
            report("Trying settings", len(trials))
            trials[candidate] = search.trial(candidate, space)
        return trials.get(candidate)

    best, moves = Candidate("lab" if color else "channels"), list(_moves(color, examples.channels))
    if count < 2 * (classes.max() + 1):  # Single pixels show no spread that whitening could use.
        best = replace(best, metric="euclidean")
    tried(best)
    for _ in range(_STEPS):
        rated = [
            (search.merit(trial, trials[best]), move)
            for move in moves
            if best.moved(move) != best and (trial := tried(best.moved(move)))
        ]
        rated.sort(key=lambda entry: -entry[0])
        if not rated or rated[0][0] <= 0:
            break
        best, moves = best.moved(rated[0][1]), [move for _, move in rated[1 : 1 + _SHORTLIST]]
    # Strokes seldom touch a border, so they do not show what smoothing costs there.
    if (sharp := tried(replace(best, smoothing=0.0))) and sharp.left_out.all() and not sharp.missed:
        best = replace(best, smoothing=0.0)

    final = replace(search, examples=examples)
    space = final.space(best)
    assert space
    fitted, right = final.fit(best, space, final.features(space), np.ones(count, bool))
    settings = replace(fitted.space.settings, k=len(fitted.centers))
    recalls = {
        index: float(trials[best].left_out[classes == index].mean())
        for index in np.unique(classes[split.folds >= 0]).tolist()
    }
    fitted = fitted._replace(space=replace(fitted.space, settings=settings))
    return Lesson(fitted, recalls, int(final.missed(right).sum()), len(trials))
