"""Reducing the images of a fit to weighted colours, without losing rare ones.

A sample stands for the common colours. Every pixel is then checked against a Euclidean clustering
of that sample, and the strays, which are far from its centres or from the cells that it met,
stand for themselves. For plain Euclidean settings that pass has already labelled the image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from chromaseg.engine import gamut
from chromaseg.engine.clustering import Clustering, merging_costs
from chromaseg.engine.kmeans import cluster, cluster_roughly
from chromaseg.engine.levels import FEW_FEATURES
from chromaseg.engine.lloyd import nearest
from chromaseg.engine.reduce import Cloud, joined
from chromaseg.engine.relocating import FEW_CLUSTERS
from chromaseg.jit import Bytes, Indices
from chromaseg.members import LEAST_QUOTA, MAX_SAMPLE, MAX_VALUES
from chromaseg.metrics import METRICS
from chromaseg.pool import Pool
from chromaseg.representations import luminance
from chromaseg.settings import Settings
from chromaseg.space import Space
from chromaseg.strays import MOST_STRAYS, Check, Sample, Strays, find_strays, raised, take_sample

LOOKING = "Looking for rare colours"
# A sample is doubted if the standard error of its cost is this share of it.
UNSURE = 0.02

_EUCLIDEAN = Settings(representation="channels")
_MISJUDGED_SHARE = 0.01
_FEWEST_SAMPLES = 16
# A pixel is a stray if it costs this many times the mean. Other metrics and representations may
# make far more of an outlying colour than the Euclidean survey does.
_FAR, _FAR_FOR_OTHERS = 48, 6


@dataclass(frozen=True, eq=False)
class Survey:
    """What a look at every pixel found."""

    samples: list[Sample]
    strays: Sequence[Strays]
    sampled: Sequence[Indices]
    """The places in each sample that hold strays."""
    seen: gamut.Cells
    clustering: Clustering
    """The Euclidean clustering of the sample, in order of the luminance of its centres."""
    check: Check

    @property
    def labels(self) -> Bytes | None:
        """The labels under that clustering, for a plain survey of one image."""
        return self.strays[0].labels

    def cloud(self) -> Cloud:
        """Return the weighted colours of all the images."""
        parts = [strays.cloud for strays in self.strays]
        for sample, places in zip(self.samples, self.sampled, strict=True):
            kept = np.ones(len(sample.indices), bool)
            kept[places] = False
            colors = sample.colors.compress(kept, axis=1)
            parts.append(Cloud(colors, np.full(colors.shape[1], sample.weight)))
        return joined(parts)

    def stands(self, k: int) -> bool:
        """Whether the clustering of the sample is also right for the strays."""
        centers, sizes, *_ = self.clustering
        if not any(len(strays.cloud.weights) for strays in self.strays):
            return True
        heaviest = max(one.weight for one in self.samples)
        if len(centers) < k or sizes.min() < _FEWEST_SAMPLES * heaviest:
            return False
        # A centre for the strays would have to be freed by merging two clusters.
        actual = sum(strays.cost for strays in self.strays)
        if actual < merging_costs(centers, sizes).min() / 3:
            return True
        space, estimate = self.check.space, 0.0
        for sample, places in zip(self.samples, self.sampled, strict=True):
            colors = sample.colors.take(places, axis=1)
            costs = nearest(colors, centers, space.metric, space.settings.p)[1]
            estimate += sample.weight * costs.sum()
        return abs(actual - estimate) <= _MISJUDGED_SHARE * self.check.cost


def _sample_size(pool: Pool, plain: bool) -> int:
    """More clusters need more pixels. Many features, over which errors even out, need fewer.

    Beside the slower labelling of a large image under other settings, more pixels cost little.
    """
    settings, k = pool.settings, pool.settings.k
    count = 6000 * max(4, min(k, 12)) if k <= FEW_CLUSTERS else MAX_SAMPLE
    count *= 1 if plain or pool.count < 1 << 20 else 2
    many = pool.channels > FEW_FEATURES or (
        settings.by_medians and len(settings.feature_names(pool.channels)) > 3
    )
    return min(count, MAX_SAMPLE) // (2 if many else 1)


def _within_memory(pool: Pool, count: int) -> int:
    return min(count, MAX_VALUES // pool.settings.prepared_channels(pool.channels))


def _sample(pool: Pool, quota: int, plain: bool) -> tuple[list[Sample], Cloud, Clustering]:
    """Draw about ``quota`` pixels from the images, and cluster them."""
    settings, metric = pool.settings, METRICS["euclidean"]
    samples = list(pool.sample(partial(take_sample, settings.seed, quota), quota))
    cloud = joined([Cloud(one.colors, np.full(len(one.indices), one.weight)) for one in samples])
    if plain:
        found = cluster(cloud, settings.k, metric, settings.p, settings.seed, settings.starts)
    else:
        found = cluster_roughly(cloud, min(settings.k, 8), metric, settings.p, settings.seed)
    return samples, cloud, found


def survey(pool: Pool, plain: bool = False) -> Survey:
    """Survey a pool. ``plain`` says that the Euclidean clustering is wanted, and so needs care."""
    settings, count = pool.settings, _sample_size(pool, plain)
    quota = _within_memory(pool, count)
    samples, cloud, found = _sample(pool, quota, plain)
    # Where most of the cost lies in few pixels, as in sparse fluorescence, more are needed.
    variance = found.squares.sum() * (max(one.weight for one in samples) - 1)
    allowed = (UNSURE * found.costs.sum()) ** 2 + 1e-300
    if plain and variance > allowed:
        more = _within_memory(pool, int(min(count * min(2 * variance / allowed, 8), MAX_SAMPLE)))
        if more > max(quota, LEAST_QUOTA * len(pool.entries)):
            quota, (samples, cloud, found) = more, _sample(pool, more, plain)
    space = Space(_EUCLIDEAN, len(cloud.points))
    order = luminance(found.centers.T[: pool.channels], pool.color).argsort(kind="stable")
    found = Clustering(*(part.take(order, axis=0) for part in found))

    census = gamut.census(cloud.points)
    common = gamut.with_neighbours(census > 1)
    cost = float(found.costs.sum())
    far = _FAR if plain else _FAR_FOR_OTHERS
    limit = far * cost / float(cloud.weights.sum())
    if pool.count > far * MOST_STRAYS * len(pool.entries):
        costs = nearest(cloud.points, found.centers, space.metric, settings.p)[1]
        limit = raised(limit, costs, cloud.weights, pool)
    drawn = {entry.number: one.indices for entry, one in zip(pool.entries, samples, strict=True)}
    labelled = plain and pool.only is not None
    check = Check(space, found.centers, common, cost, limit, quota, drawn, labelled)
    strays, sampled = zip(*pool.each(partial(find_strays, check), LOOKING), strict=True)
    seen = census > 0
    for one in strays:
        seen.reshape(-1)[one.cells] = True
    return Survey(samples, strays, sampled, seen, found, check)
