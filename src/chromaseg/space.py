"""The space that a model clusters in: its representation, and what it learned of the features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chromaseg.image import ValueRange
from chromaseg.jit import Floats, kernel
from chromaseg.lanes import WIDTH, full, load, store, total
from chromaseg.metrics import METRICS, Metric, whitening
from chromaseg.representations import Context, emptiest_hue
from chromaseg.settings import Settings


@kernel
def _multiply(matrix: Floats, features: Floats, out: Floats) -> None:
    """A matrix product whose rounding, unlike that of BLAS, is the same in any tile on any thread."""
    for i in range(0, out.shape[1], WIDTH):
        for row in range(len(matrix)):
            sums = full(0.0)
            for f in range(len(features)):
                sums += matrix[row, f] * load(features, (f, i))
            store(out, (row, i), sums)


@kernel
def _dot_products(rows: Floats, out: Floats) -> None:
    """Likewise, the product of each two rows."""
    for f in range(len(rows)):
        for g in range(f + 1):
            sums = full(0.0)
            for i in range(0, rows.shape[1], WIDTH):
                sums += load(rows, (f, i)) * load(rows, (g, i))
            out[f, g] = out[g, f] = total(sums)


@dataclass(frozen=True, eq=False)
class Space:
    """Maps colours to the points that are clustered.

    Colours have shape (channels, n): the image's channels on 0-1, then any spatial features.
    """

    settings: Settings
    channels: int
    context: Context = Context()  # noqa: RUF009 (it is frozen)
    kept: tuple[int, ...] | None = None
    """The features that were selected."""
    spread: Floats | None = None
    """The divisor of each kept feature, when standardizing."""
    whitening: Floats | None = None
    mean: Floats | None = None
    """The mean features, which supply the directions that whitening drops."""

    @property
    def metric(self) -> Metric:
        return METRICS[self.settings.metric]

    @cached_property
    def plain(self) -> bool:
        """Whether this is Euclidean distance on the colours just as they are."""
        settings = self.settings
        return (
            settings.metric == "euclidean"
            and settings.representation in ("rgb", "channels")
            and not settings.standardize
            and settings.features is None
        )

    @property
    def feature_names(self) -> tuple[str, ...]:
        names = self.settings.feature_names(self.channels)
        return names if self.kept is None else tuple(names[index] for index in self.kept)

    def features(self, colors: Floats) -> Floats:
        """Return the selected features of the representation."""
        parts, own = self.settings.parts, colors[: self.channels]
        if len(parts) == 1 and len(colors) == self.channels:
            features = parts[0].convert(own, self.context)
        else:
            joined = [part.convert(own, self.context) * part.joined_scale for part in parts]
            features = np.concatenate([*joined, colors[self.channels :]])
        return np.asarray(features if self.kept is None else features[list(self.kept)], float)

    def embed(self, features: Floats) -> Floats:
        """Return the points that the metric's cost is taken on."""
        if self.spread is not None:
            features = features / self.spread[:, None]
        if self.whitening is not None:
            whitened = np.empty((len(self.whitening), features.shape[1]))
            _multiply(np.array(self.whitening, order="C"), np.ascontiguousarray(features), whitened)
            features = whitened
        if self.metric.needs == "non-negative" and features.min(initial=0) < 0:
            features = np.maximum(features, 0)
        return np.ascontiguousarray(self.metric.embed(features))

    def points(self, colors: Floats) -> Floats:
        return colors if self.plain else self.embed(self.features(colors))

    def restore(self, points: Floats) -> Floats:
        """Return the features that points stand for, with hue turned back."""
        features = self.metric.restore(points)
        if self.whitening is not None and self.mean is not None:
            inverse = np.linalg.pinv(self.whitening)
            features = self.mean[:, None] + inverse @ (
                points - (self.whitening @ self.mean)[:, None]
            )
        features = features * (1 if self.spread is None else self.spread[:, None])
        for index, name in enumerate(self.feature_names):
            if name in ("H", "hsv H", "hsv-extended H"):
                features[index] = (features[index] + self.context.hue_turn) % 1
        return features


def unfitted_space(settings: Settings, channels: int, value_range: ValueRange) -> Space:
    """Return the space of a representation before anything is learned from pixels."""
    if settings.white is None:
        return Space(settings, channels)
    low, high = value_range
    if min(settings.white) <= low:
        raise ValueError(f"white must be brighter than black ({low:g}), not {settings.white}.")
    white = tuple((value - low) / (high - low) for value in settings.white)
    return Space(settings, channels, Context(white=white))


def _moments(features: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each feature's mean, standard deviation, and deviations whose squares sum to its variance.

    Rounding noise counts as none.
    """
    shares = weights / weights.sum()
    mean = np.einsum("fn,n->f", features, shares)
    deviations = features - mean[:, None]
    deviations *= np.sqrt(shares)
    spread = np.sqrt(np.einsum("fn,fn->f", deviations, deviations))
    noise = spread <= 1e-10 * (1 + np.abs(mean))
    spread[noise], deviations[noise] = 0, 0
    return mean, spread, deviations


def variation(features: Floats, weights: Floats) -> Floats:
    """Return each feature's coefficient of variation: standard deviation / |mean|."""
    mean, spread, _ = _moments(features, weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(spread > 0, spread / np.abs(mean), 0.0)


def _whitening_of(deviations: Floats) -> Floats:
    if len(deviations) <= 16:
        covariance = np.empty((len(deviations),) * 2)
        _dot_products(np.ascontiguousarray(deviations), covariance)
        return whitening(covariance)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # The last bits would depend on the number of threads.
        return whitening(deviations @ deviations.T)


def fit_space(space: Space, colors: Floats, weights: Floats) -> tuple[Space, Floats]:
    """Learn the hue turn, selection, spread and whitening. Returns the space and the points."""
    settings = space.settings
    if any("H" in part.features for part in settings.parts):
        turn = emptiest_hue(colors[:3], weights)
        space = replace(space, context=replace(space.context, hue_turn=turn))
    features = space.features(colors)
    if settings.features is not None:
        if isinstance(settings.features, int):
            ranking = np.argsort(-variation(features, weights), kind="stable")
            kept = sorted(ranking[: settings.features].tolist())
        else:
            kept = [space.feature_names.index(name) for name in settings.features]
        space, features = replace(space, kept=tuple(kept)), features[kept]
    if space.metric.whitens:
        mean, _, deviations = _moments(features, weights)
        space = replace(space, whitening=_whitening_of(deviations), mean=mean)
    elif settings.standardize:
        spread = _moments(features, weights)[1]
        space = replace(space, spread=np.where(spread > 0, spread, 1.0))
    return space, space.embed(features)
