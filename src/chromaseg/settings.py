"""The choices that define a fit, with their defaults, and which of them go together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from numbers import Integral, Real

import numpy as np

from chromaseg.metrics import DEFAULT_P, METRICS, checked_p, metric_named
from chromaseg.representations import REPRESENTATIONS, Representation
from chromaseg.spatial import MAX_SMOOTHING, SPATIAL_FEATURES, SpatialFeature

MAX_K = 255
_NOT_RGB = "needs an RGB image. If this is one, say so (--rgb, or rgb=True). If not, choose from:"


@dataclass(frozen=True)
class Settings:
    """How to cluster. `chromaseg.segment` describes each field."""

    k: int = 4
    metric: str = "euclidean"
    representation: str | None = None
    p: float = DEFAULT_P
    standardize: bool = False
    smoothing: float = 0.0
    features: int | tuple[str, ...] | None = None
    white: tuple[float, ...] | None = None
    starts: int | None = None
    seed: int = 0

    @property
    def parts(self) -> tuple[Representation, ...]:
        """The colour representations that are joined."""
        return _split(self.representation)[0]

    @property
    def spatial(self) -> tuple[SpatialFeature, ...]:
        """The spatial features that are joined to them."""
        return _split(self.representation)[1]

    @property
    def by_medians(self) -> bool:
        """Whether the centres are medians of some kind, which outliers hardly move."""
        return METRICS[self.metric].degree(self.p) == 1

    def prepared_channels(self, channels: int) -> int:
        """Count an image's channels together with the spatial features that follow them."""
        return channels + sum(len(part.features) for part in self.spatial)

    def feature_names(self, channels: int) -> tuple[str, ...]:
        """Name every feature before selection. Names that two parts share get the part's name."""
        named = [(part.name, name) for part in self.parts for name in part.feature_names(channels)]
        named += [(part.name, name) for part in self.spatial for name in part.features]
        counts = Counter(name for _, name in named)
        return tuple(name if counts[name] == 1 else f"{part} {name}" for part, name in named)

    def checked(self, channels: int, color: bool) -> Settings:
        """Return these settings, complete and in plain types, or say why they cannot be used."""
        if not _whole(self.k, 1, MAX_K):
            raise ValueError(f"k must be a whole number from 1 to {MAX_K}, not {self.k!r}.")
        if not _whole(self.seed, 0, 2**63 - 1):
            raise ValueError(f"seed must be a whole number, 0 or more, not {self.seed!r}.")
        if self.starts is not None and not _whole(self.starts, 1, 1000):
            raise ValueError(f"starts must be a whole number from 1 to 1000, not {self.starts!r}.")
        if not isinstance(self.smoothing, Real) or not 0 <= self.smoothing <= MAX_SMOOTHING:
            raise ValueError(
                f"smoothing must be from 0 to {MAX_SMOOTHING:g} pixels, not {self.smoothing!r}."
            )
        settings = Settings(
            k=int(self.k),
            metric=metric_named(self.metric).name,
            representation=_representation(self.representation, self.metric, color),
            p=checked_p(self.p),
            standardize=bool(self.standardize),
            smoothing=float(self.smoothing),
            white=_white(self.white, channels),
            starts=None if self.starts is None else int(self.starts),
            seed=int(self.seed),
        )
        if self.features is not None:
            settings = replace(
                settings, features=_features(self.features, settings.feature_names(channels))
            )
        _check_pair(settings, color)
        return settings


def _whole(value: object, low: int, high: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high


@lru_cache(maxsize=256)
def _split(name: str) -> tuple[tuple[Representation, ...], tuple[SpatialFeature, ...]]:
    names = [part.strip() for part in name.split("+")]
    for part in names:
        if part not in REPRESENTATIONS and part not in SPATIAL_FEATURES:
            raise ValueError(
                f"Unknown representation {part!r}. Choose from: {', '.join(REPRESENTATIONS)}. "
                f"Join several with '+', to which you can add: {', '.join(SPATIAL_FEATURES)}."
            )
    if len(set(names)) < len(names):
        raise ValueError(f"{name!r} names a representation twice. Give each once.")
    return (
        tuple(REPRESENTATIONS[part] for part in names if part in REPRESENTATIONS),
        tuple(SPATIAL_FEATURES[part] for part in names if part in SPATIAL_FEATURES),
    )


def default_representation(metric: str, color: bool) -> str:
    """Return the representation that a metric uses unless another is chosen."""
    return "lab" if metric_named(metric).needs == "lab" else "rgb" if color else "channels"


def _representation(name: str | None, metric: str, color: bool) -> str:
    if name is None:
        return default_representation(metric, color)
    parts, spatial = _split(str(name))
    return "+".join([part.name for part in parts] + [part.name for part in spatial])


@cache
def _suited(needs: str | None, color: bool) -> tuple[str, ...]:
    return tuple(
        name
        for name, entry in REPRESENTATIONS.items()
        if (color or not entry.needs_color)
        and (name == "lab" if needs == "lab" else not (needs and entry.signed))
    )


def valid_representations(metric: str, color: bool = True) -> list[str]:
    """List the single representations that a metric can use, on a colour image or another."""
    return list(_suited(metric_named(metric).needs, color))


def valid_metrics(color: bool = True) -> list[str]:
    """List the metrics that can be used on a colour image, or on another."""
    return [name for name in METRICS if valid_representations(name, color)]


def _check_pair(settings: Settings, color: bool) -> None:
    metric, name = settings.metric, settings.representation
    needs, valid = METRICS[metric].needs, valid_representations(metric, color)
    if not valid:
        raise ValueError(f"{metric} {_NOT_RGB} {', '.join(valid_metrics(color))}.")
    if not color and any(part.needs_color for part in settings.parts):
        raise ValueError(f"{name!r} {_NOT_RGB} {', '.join(valid)}.")
    if needs == "lab" and (name != "lab" or settings.standardize or settings.features):
        raise ValueError(
            f"{metric} needs the representation 'lab', on its own and without standardize or features."
        )
    if needs == "non-negative":
        parts: list[Representation | SpatialFeature] = [*settings.parts, *settings.spatial]
        if any(part.signed or (part.name == "od" and settings.white) for part in parts):
            given = " with a white point" if settings.white else ""
            raise ValueError(
                f"{metric} needs features that cannot be negative, and those of {name!r}{given} "
                f"can. Choose from: {', '.join(valid)}."
            )


def _white(white: Sequence[float] | None, channels: int) -> tuple[float, ...] | None:
    if white is None:
        return None
    values = np.atleast_1d(np.asarray(white, float))
    if values.shape not in ((1,), (channels,)) or not np.isfinite(values).all():
        raise ValueError(
            f"white must be one value or one for each of {channels} channels, not {white!r}."
        )
    return tuple(np.broadcast_to(values, channels).tolist())


def _features(features: int | Sequence[str], names: tuple[str, ...]) -> int | tuple[str, ...]:
    if isinstance(features, list | tuple):
        if features and set(features) <= set(names):
            return tuple(name for name in names if name in features)
    elif isinstance(features, Integral) and _whole(features, 1, len(names)):
        return int(features)
    raise ValueError(
        f"features must be a number from 1 to {len(names)} or a list of names from: "
        f"{', '.join(names)}. It is {features!r}."
    )
