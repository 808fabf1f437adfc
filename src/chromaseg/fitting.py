"""From a pool of images to a model, with its clusters numbered from dark to light."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chromaseg.classes import cluster_class
from chromaseg.engine.gamut import Cells
from chromaseg.engine.kmeans import cluster
from chromaseg.engine.labelling import Labeller
from chromaseg.engine.lloyd import nearest
from chromaseg.engine.lookup import renumber
from chromaseg.engine.reduce import Cloud
from chromaseg.engine.relocating import FEW_CLUSTERS
from chromaseg.jit import Bytes, Floats
from chromaseg.members import Member
from chromaseg.model import Model
from chromaseg.pool import Pool
from chromaseg.ranges import Scale
from chromaseg.representations import luminance
from chromaseg.space import Space, fit_space, unfitted_space
from chromaseg.survey import Survey, survey
from chromaseg.tails import second_look
from chromaseg.tally import Tally, merge, tally

# Two mean luminances are told apart by the sample if they differ by this many standard errors,
# and by more than merging colours in cells can shift them.
_STANDARD_ERRORS = 4
_BINNING_ERROR = 0.002
# Among this many images, a cluster is one image's own if that holds this share and so many samples.
_MANY_IMAGES, _LONE_SHARE, _LONE_SAMPLES = 4, 0.8, 30


class Fit(NamedTuple):
    """A model, what the user should be told, and the labels if fitting happened to make them."""

    model: Model
    notes: tuple[str, ...]
    labels: Bytes | None


class _Ranked(NamedTuple):
    centers: Floats
    colors: Floats
    shares: Floats
    certain: bool


def _ranked(
    pool: Pool, centers: Floats, colors: Floats, sizes: Floats, variances: Floats, samples: int
) -> _Ranked:
    """Order clusters by their mean ``colors``, given the variance of luminance within each."""
    light = luminance(colors.T, pool.color)
    order, shares = light.argsort(kind="stable"), sizes / sizes.sum()
    light, errors = light[order], (variances / (shares * samples))[order]
    doubt = _STANDARD_ERRORS * np.sqrt(errors[1:] + errors[:-1]) + _BINNING_ERROR
    return _Ranked(
        centers[order], colors[order], shares[order], bool((light[1:] - light[:-1] > doubt).all())
    )


def _clustered(
    pool: Pool, space: Space, colors: Cloud, points: Floats, rival: Floats | None = None
) -> tuple[_Ranked, Floats]:
    """Cluster the points of weighted colours. Also returns the cost of each."""
    settings, weights = pool.settings, colors.weights
    cloud, metric, p = Cloud(points, weights), space.metric, settings.p
    # Labelling takes longer here than under the plain settings, which hides a more careful search.
    seed, starts, careful = settings.seed, settings.starts, rival is None
    centers = cluster(cloud, settings.k, metric, p, seed, starts, careful, rival).centers
    found, costs = nearest(points, centers, metric, p)
    labels, own = found.astype(np.intp), colors.points[: pool.channels]
    light, sizes = luminance(own, pool.color), np.bincount(labels, weights, len(centers))
    sums = [np.bincount(labels, row * weights, len(centers)) for row in (*own, light, light**2)]
    used = sizes > 0
    means = np.array(sums)[:, used] / sizes[used]
    variances = np.maximum(means[-1] - means[-2] ** 2, 0)
    return _ranked(pool, centers[used], means[:-2].T, sizes[used], variances, len(weights)), costs


def _fit_features(pool: Pool, space: Space) -> tuple[Space, Survey, _Ranked, Bytes | None]:
    """Cluster the surveyed colours in the space of the settings."""
    found = survey(pool)
    colors = found.cloud()
    space, points = fit_space(space, *colors)
    ranked, costs = _clustered(pool, space, colors, points)
    if pool.settings.by_medians:
        return space, found, ranked, None
    better, labels = second_look(pool, space, ranked.centers, colors, costs)
    if better:
        ranked = _clustered(pool, space, better, space.points(better.points), ranked.centers)[0]
    return space, found, ranked, labels


def _fit_colors(pool: Pool, space: Space) -> tuple[Space, Survey, _Ranked, Bytes | None]:
    """Likewise for plain Euclidean distance, where the survey's own clustering may do."""
    settings = pool.settings
    # Among many clusters, some stray nearly always changes the outcome.
    found = survey(pool, direct := settings.k <= FEW_CLUSTERS)
    clustering, labels = found.clustering, found.labels
    if not (direct and found.stands(settings.k)):
        k, p, seed, starts = settings.k, settings.p, settings.seed, settings.starts
        clustering, labels = cluster(found.cloud(), k, space.metric, p, seed, starts, True), None
    centers, sizes, costs, _ = clustering
    samples = sum(len(sample.indices) for sample in found.samples)
    # The centres are mean colours, and luminance takes at most about half of their variance.
    variances = costs / sizes / min(2, pool.channels)
    return space, found, _ranked(pool, centers, centers, sizes, variances, samples), labels


def _tally(space: Space, centers: Floats, labels: Bytes | None, member: Member) -> Tally:
    if labels is None:
        labels = Labeller(space, centers, member.prepared_range).label(member.prepared)
    counted = tally(member.raw, labels, len(centers) + 1, member.raw_range)
    counted = counted.rows(counted.keys > 0)
    return replace(counted, counts=np.ceil(counted.counts * member.weight).astype(np.int64))


def _ranked_exactly(
    pool: Pool, space: Space, centers: Floats, labels: Bytes | None
) -> tuple[_Ranked, Bytes | None]:
    """Order clusters by the luminance of all their pixels."""
    doubtful = None
    if (only := pool.only) and labels is None:
        labeller = Labeller(space, centers, only.prepared_range)
        if labeller.screens(only.prepared):
            labels, doubtful = labeller.draft(only.prepared)
            labeller.settled(only.prepared, labels, doubtful)
        else:
            labels = labeller.label(only.prepared)
    exact = merge(list(pool.each(partial(_tally, space, centers, labels), "Ordering")))
    if len(exact.keys) > 1 and not (exact.squares.any() or np.ptp(exact.means, axis=0).any()):
        # The image is one colour, in which only the rounding of a filter has made differences.
        return _Ranked(centers[exact.keys[:1] - 1], exact.means[:1], np.ones(1), True), None
    exact = exact.rows(np.argsort(luminance(exact.means.T, pool.color), kind="stable"))
    ranked = _Ranked(centers[exact.keys - 1], exact.means, exact.counts / exact.counts.sum(), True)
    if np.array_equal(exact.keys - 1, range(len(centers))):
        return ranked, labels
    if not only or labels is None or doubtful is None:
        return ranked, None
    # A tie goes to the first centre, so the new order can change more than the numbers there.
    table = np.zeros(256, np.uint8)
    table[exact.keys] = range(1, len(exact.keys) + 1)
    labeller = replace(labeller, centers=ranked.centers)
    return ranked, labeller.settled(only.prepared, renumber(labels, table), doubtful)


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
        ranked, labels = _ranked_exactly(pool, space, ranked.centers, labels)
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
