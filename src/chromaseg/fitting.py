"""From a pool of images to a model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from chromaseg.classes import cluster_class
from chromaseg.engine.gamut import Cells
from chromaseg.engine.kmeans import cluster
from chromaseg.engine.labelling import Labeller
from chromaseg.engine.reduce import Cloud
from chromaseg.engine.relocating import FEW_CLUSTERS
from chromaseg.jit import Bytes, Floats
from chromaseg.model import Model
from chromaseg.ordering import Ranked, ranked_by, ranked_by_sample, ranked_exactly
from chromaseg.pool import Pool
from chromaseg.ranges import Scale
from chromaseg.space import Space, fit_space, unfitted_space
from chromaseg.survey import Survey, survey
from chromaseg.tails import second_look

# Even in one channel, k clusters cost about (8 / k)² of a rough survey's eight. Those that cost less
# than this over k² are so tight that they may have strays which it could not see.
_TIGHT = 0.6
# Among this many images, a cluster is one image's own if that holds this share and so many samples.
_MANY_IMAGES, _LONE_SHARE, _LONE_SAMPLES = 4, 0.8, 30


class Fit(NamedTuple):
    """A model, what the user should be told, and the labels if fitting happened to make them."""

    model: Model
    notes: tuple[str, ...]
    labels: Bytes | None


def _clustered(
    pool: Pool, space: Space, colors: Cloud, points: Floats, rival: Floats | None = None
) -> tuple[Ranked, Floats]:
    """Cluster the points of weighted colours. Also returns the cost of each."""
    settings, cloud, metric = pool.settings, Cloud(points, colors.weights), space.metric
    # Labelling takes longer here than under the plain settings, which hides a more careful search.
    seed, starts, careful = settings.seed, settings.starts, rival is None
    centers = cluster(cloud, settings.k, metric, settings.p, seed, starts, careful, rival).centers
    return ranked_by_sample(pool, space, colors, points, centers)


def _fit_features(pool: Pool, space: Space) -> tuple[Space, Survey, Ranked, Bytes | None]:
    """Cluster the surveyed colours in the space of the settings."""
    found = survey(pool)
    colors = found.cloud()
    space, points = fit_space(space, *colors)
    ranked, costs = _clustered(pool, space, colors, points)
    if pool.settings.by_medians and len(ranked.centers) == pool.settings.k:
        return space, found, ranked, None
    better, labels = second_look(pool, space, ranked.centers, colors, costs)
    if better:
        ranked = _clustered(pool, space, better, space.points(better.points), ranked.centers)[0]
    return space, found, ranked, labels


def _fit_colors(
    pool: Pool, space: Space, closely: bool = False
) -> tuple[Space, Survey, Ranked, Bytes | None]:
    """Likewise for plain Euclidean distance, where the survey's own clustering may do."""
    settings = pool.settings
    # Among many clusters, some stray nearly always changes the outcome.
    found = survey(pool, direct := closely or settings.k <= FEW_CLUSTERS)
    clustering, labels = found.clustering, found.labels
    if not (direct and found.stands(settings.k)):
        k, p, seed, starts = settings.k, settings.p, settings.seed, settings.starts
        clustering, labels = cluster(found.cloud(), k, space.metric, p, seed, starts, True), None
    centers, sizes, costs, _ = clustering
    if not direct and costs.sum() * settings.k**2 < _TIGHT * found.check.cost:
        return _fit_colors(pool, space, closely=True)
    samples = sum(len(sample.indices) for sample in found.samples)
    # The centres are mean colours, and luminance takes at most about half of their variance.
    variances = costs / sizes / min(2, pool.channels)
    return space, found, ranked_by(pool, centers, centers, sizes, variances, samples), labels


def _white_notes(space: Space, colors: Floats, scale: Scale) -> tuple[str, ...]:
    """Return a note if a given white seems to be in the values of another type of image."""
    white, (low, high) = space.context.white, scale.value_range
    if white is None or colors.max() / 4 <= max(white) <= 4:
        return ()
    return (
        f"white={space.settings.white} is far from any colour of this image, so optical densities "
        f"will be wrong. Give it in the image's own values, {low:g} to {high:g}.",
    )


def _lone_notes(pool: Pool, found: Survey, model: Model, names: Sequence[str]) -> Iterator[str]:
    """Yield a note on each image that has clusters almost to itself, as a border or a fold would."""
    if len(pool.entries) < _MANY_IMAGES:
        return
    labeller = Labeller(model.space, model.points.copy(), (0, 1))
    counts = np.array(
        [np.bincount(labeller.nearest(one.colors)[0], minlength=model.k) for one in found.samples]
    )
    sizes = counts * np.array([[one.weight] for one in found.samples])
    owned = (sizes > _LONE_SHARE * sizes.sum(axis=0)) & (counts >= _LONE_SAMPLES)
    for entry, own in zip(pool.entries, owned, strict=True):
        if own.any() and entry.share < _LONE_SHARE / 2:
            clusters = ", ".join(map(str, np.flatnonzero(own) + 1))
            name = names[entry.number] if names else f"image {entry.number + 1}"
            yield (
                f"Cluster {clusters} comes almost wholly from {name}. "
                "If that is an artefact, leave it out and fit again, since it shifts the other clusters too."
            )


def model_of(
    pool: Pool, space: Space, centers: Floats, colors: Floats, shares: Floats, seen: Cells
) -> Model:
    """Return a model of a pool's images, with a class for each cluster."""
    classes = tuple(map(cluster_class, range(1, len(centers) + 1)))
    return Model(
        space,
        pool.scale,
        pool.color,
        pool.spacing,
        centers,
        colors,
        shares,
        seen,
        classes,
        channel_names=pool.channel_names,
    )


def fit_pool(pool: Pool, names: Sequence[str] = ()) -> Fit:
    """Fit a model on a pool of images. Notes call its sources by any ``names``."""
    settings = pool.settings
    space = unfitted_space(settings, pool.channels, pool.scale.value_range)
    space, found, ranked, labels = (_fit_colors if space.plain else _fit_features)(pool, space)
    if not ranked.certain or settings.smoothing:
        ranked, labels = ranked_exactly(pool, space, ranked.centers, labels)
    centers, colors, shares, _ = ranked

    k, notes = len(centers), (*pool.notes, *_white_notes(space, colors, pool.scale))
    if k < settings.k:
        low, high = pool.scale.value_range
        notes += (
            f"Found {k} {'class' if k == 1 else 'classes'}, not {settings.k}: there are only that many "
            f"distinct colours under {settings.metric} in {settings.representation}, on the value range "
            f"{low:g} to {high:g}.",
        )
    model = model_of(pool, space, centers, colors, shares, found.seen)
    return Fit(model, (*notes, *_lone_notes(pool, found, model, names)), labels)
