"""Centres for painted classes, such that the nearest centre gives a pixel's class.

Features have shape (features, n), and classes count from 0.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chromaseg.engine.chance import uniform
from chromaseg.engine.lloyd import descend, nearest
from chromaseg.engine.reduce import Cloud
from chromaseg.engine.seeding import seed_centers
from chromaseg.jit import Floats, Indices
from chromaseg.metrics import whitening
from chromaseg.space import Space

# These were set on the tuning images of benchmarks/search_teach.py.
_ROUNDS = 5
_SHRINKAGE = 0.05
_RIDGE = 1e-3
_LOGISTIC_SHARE = 0.65
# With the full prior, a class that covers little of the image would lose its fringes.
_PRIOR_POWER = 0.5
_RAREST = 1e-4
# Newton's method takes the cube of this in time.
_MAX_LOGISTIC_TERMS = 128


class Prototypes(NamedTuple):
    """Centres in a fitted space, and the class of each."""

    space: Space
    centers: Floats
    owners: Indices

    def clusters(self, features: Floats) -> Indices:
        space = self.space
        found = nearest(space.embed(features), self.centers, space.metric, space.settings.p)
        return found[0].astype(np.intp)

    def classes(self, features: Floats) -> Indices:
        return self.owners[self.clusters(features)]


def balanced(classes: Indices) -> Floats:
    """Return weights that sum to 1, under which every class counts the same."""
    counts = np.bincount(classes)
    return 1 / (counts[classes] * np.count_nonzero(counts))


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -60))
    return odds / odds.sum(axis=0)


def _by_class(
    space: Space, features: Floats, classes: Indices, each: int
) -> tuple[Prototypes, Indices]:
    """Cluster each class on its own. Also returns the cluster of each painted pixel."""
    points, metric, p = space.embed(features), space.metric, space.settings.p
    luck = uniform(space.settings.seed, 1, each, 3)
    parts: list[Floats] = []
    members = np.empty(len(classes), np.intp)
    for index in range(classes.max() + 1):
        own = np.flatnonzero(classes == index)
        cloud = Cloud(points.take(own, axis=1), np.ones(len(own)))
        centers = np.empty((*luck.shape[:2], len(cloud.points)))
        seed_centers(cloud, centers, metric, p, luck)
        descend(cloud, centers, metric, p, 1e-2, 8 if each > 1 else 1)
        used, found = np.unique(
            nearest(cloud.points, centers[0], metric, p)[0], return_inverse=True
        )
        members[own] = found + sum(map(len, parts))
        parts.append(centers[0, used])
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return Prototypes(space, np.concatenate(parts), owners), members


class _Mixture(NamedTuple):
    """Gaussians with one covariance, as linear scores under which all classes are equally common."""

    means: Floats
    covariance: Floats
    slopes: Floats
    offsets: Floats

    def scores(self, features: Floats) -> Floats:
        return self.slopes @ features + self.offsets[:, None]


def _mixture(sums: Floats, sizes: Floats, squares: Floats, owners: Indices) -> _Mixture:
    means = sums / sizes[:, None]
    scatter = squares - sums.T @ means
    # The second and third terms keep flat colours and constant features from dividing by zero.
    ridge = _SHRINKAGE * scatter.diagonal() + 1e-5 * squares.diagonal() + 1e-10
    covariance = scatter + np.diag(ridge)
    slopes = np.linalg.solve(covariance, means.T).T
    offsets = np.log(sizes / np.bincount(owners, sizes)[owners]) - (slopes * means).sum(axis=1) / 2
    return _Mixture(means, covariance, slopes, offsets)


def _priors(mixture: _Mixture, owners: Indices, sample: Floats) -> Floats:
    """Estimate the share of the image that each class covers."""
    chances = (owners == np.arange(owners[-1] + 1)[:, None]) @ _softmax(mixture.scores(sample))
    priors = np.ones(len(chances))
    for _ in range(10):
        priors = priors * (chances @ (1 / (priors @ chances))) / sample.shape[1] + _RAREST
    return priors


def _logistic(features: Floats, classes: Indices, weights: Floats) -> tuple[Floats, Floats]:
    """Return the slopes and offsets of a ridge logistic regression on centred features."""
    spread = np.sqrt(features**2 @ weights + 1e-10)
    terms = np.concatenate([features / spread[:, None], np.ones((1, len(classes)))])
    count, width = classes.max() + 1, len(terms)
    wanted, fitted = classes == np.arange(count)[:, None], np.zeros((count, width))
    ridge = np.tile([*[_RIDGE] * (width - 1), 1e-6], count)
    blocks = np.kron(np.eye(count), np.ones((width, width)))
    for _ in range(7):
        chances = _softmax(fitted @ terms)
        gradient = (((chances - wanted) * weights) @ terms.T).reshape(-1) + ridge * fitted.flat
        parts = (chances[:, None] * terms).reshape(count * width, -1)
        weighted = parts * weights
        hessian = blocks * np.tile(weighted @ terms.T, count) - weighted @ parts.T + np.diag(ridge)
        fitted -= np.linalg.solve(hessian, gradient).reshape(count, width)
    return fitted[:, :-1] / spread, fitted[:, -1]


def _as_centers(space: Space, mixture: _Mixture, middle: Floats) -> tuple[Space, Floats]:
    """Turn "the highest score" into "the nearest centre", for scores of features less ``middle``.

    The whitening gets a last row of zeros. A centre's coordinate on that axis then adds the same to
    its distance from every pixel, and so carries its offset.
    """
    matrix = whitening(mixture.covariance)
    means = mixture.means @ matrix.T
    centers = mixture.slopes @ np.linalg.pinv(matrix)
    # A common shift and scale change no label, and bring the centres back near the mean colours.
    centers -= centers.mean(axis=0)
    scale = np.linalg.norm(means - means.mean(axis=0)) / (np.linalg.norm(centers) or 1.0) or 1.0
    centers = centers * scale + means.mean(axis=0)
    bonus = 2 * scale * mixture.offsets + (centers**2).sum(axis=1)
    return (
        replace(space, whitening=np.concatenate([matrix, 0 * matrix[:1]]), mean=middle),
        np.column_stack([centers + matrix @ middle, np.sqrt(bonus.max() - bonus)]),
    )


def fit_prototypes(
    space: Space, features: Floats, classes: Indices, sample: Floats, each: int, trust: float
) -> Prototypes:
    """Fit up to ``each`` centres to every class.

    Under a metric that whitens, they are the components of a Gaussian mixture in which the
    ``sample`` of the whole image has the weight ``trust``, and the paint the rest.
    """
    if not space.metric.whitens:
        return _by_class(space, features, classes, each)[0]
    weights = balanced(classes)
    middle = features @ weights
    features, sample = features - middle[:, None], sample - middle[:, None]
    squares = (features * weights) @ features.T

    def painted(members: Indices) -> tuple[Floats, Floats]:
        shares = (members == np.arange(members.max() + 1)[:, None]) * weights
        return shares @ features.T, shares.sum(axis=1)

    owners = np.arange(classes.max() + 1)
    sums, sizes = painted(classes)
    mixture = _mixture(sums, sizes, squares, owners)
    if each > 1:
        whitened = replace(space, whitening=whitening(mixture.covariance))
        (_, _, owners), members = _by_class(whitened, features, classes, each)
        sums, sizes = painted(members)
        mixture = _mixture(sums, sizes, squares, owners)
    if trust:
        priors, weight = np.ones(owners[-1] + 1), trust / sample.shape[1]
        squares = (1 - trust) * squares + weight * (sample @ sample.T)
        for _ in range(_ROUNDS):
            shares = _softmax(mixture.scores(sample) + np.log(priors[owners, None]))
            found = shares.sum(axis=1)
            priors = np.bincount(owners, found) / sample.shape[1] + _RAREST
            mixture = _mixture(
                (1 - trust) * sums + weight * (shares @ sample.T),
                (1 - trust) * sizes + weight * found,
                squares,
                owners,
            )
    slopes, offsets = mixture.slopes, mixture.offsets
    priors = _priors(mixture, owners, sample)
    if each == 1 and len(priors) * (len(features) + 1) <= _MAX_LOGISTIC_TERMS:
        # A Gaussian is a poor model of a class's edge, which the regression looks at alone.
        edge_slopes, edge_offsets = _logistic(features, classes, weights)
        slopes = slopes + _LOGISTIC_SHARE * (edge_slopes - slopes)
        offsets = offsets + _LOGISTIC_SHARE * (edge_offsets - offsets)
    offsets = offsets + _PRIOR_POWER * np.log(priors[owners])
    scored = mixture._replace(slopes=slopes, offsets=offsets)
    return Prototypes(*_as_centers(space, scored, middle), owners)
