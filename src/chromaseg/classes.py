"""Named classes: groups of clusters."""

import colorsys
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Integral

# Okabe and Ito's colours stay distinct for most colour-blind readers.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#56b4e9", "#d55e00", "#999999")


@dataclass(frozen=True)
class PixelClass:
    """One class of a model."""

    label: int
    name: str
    clusters: tuple[int, ...]
    color: str
    """As "#rrggbb"."""
    ignored: bool = False
    """An ignored class keeps its label, but is left out of the denominator of every fraction."""

    @property
    def rgb(self) -> tuple[float, float, float]:
        """The colour on 0-1."""
        return rgb_of(self.color)


UNCLASSIFIED = PixelClass(0, "unclassified", (), "#ff00ff")


def rgb_of(color: str) -> tuple[float, float, float]:
    red, green, blue = (part / 255 for part in bytes.fromhex(color[1:]))
    return red, green, blue


def hex_color(rgb: Sequence[float]) -> str:
    return "#" + bytes(round(255 * min(1, max(0, part))) for part in rgb).hex()


def distinct_color(label: int) -> str:
    """Return the colour that a label has until another is chosen."""
    if label <= len(_PALETTE):
        return _PALETTE[label - 1]
    return hex_color(
        colorsys.hsv_to_rgb(label * 0.618034 % 1, 0.9 - label % 3 * 0.2, 0.95 - label % 2 * 0.3)
    )


@cache
def cluster_class(cluster: int) -> PixelClass:
    """Return the class of a cluster that has not been named."""
    return PixelClass(cluster, f"cluster {cluster}", (cluster,), distinct_color(cluster))


def make_classes(
    groups: Mapping[str, Sequence[int] | int],
    k: int,
    ignore: Collection[str],
    colors: Mapping[str, str],
    labels: Mapping[str, int],
) -> tuple[PixelClass, ...]:
    """Check a grouping of clusters 1 to k. Those it leaves out follow as classes of their own."""
    if not all(hasattr(argument, "items") for argument in (groups, colors, labels)):
        raise ValueError("Give classes, colours and labels as dicts, by the names of the classes.")
    owners: dict[int, str] = {}
    members: dict[str, tuple[int, ...]] = {}
    for name, given in groups.items():
        if not isinstance(name, str) or not name.strip() or name == UNCLASSIFIED.name:
            raise ValueError(f"A class cannot be called {name!r}. Choose another name.")
        clusters = list(given) if isinstance(given, Iterable) else [given]
        if not clusters:
            raise ValueError(f"The class {name!r} has no clusters. Give it at least one.")
        for cluster in clusters:
            if not isinstance(cluster, Integral) or not 1 <= cluster <= k:
                raise ValueError(f"{name!r} names cluster {cluster!r}, but they run from 1 to {k}.")
            if cluster in owners:
                raise ValueError(f"Cluster {cluster} is in both {owners[cluster]!r} and {name!r}.")
            owners[int(cluster)] = name
        members[name] = tuple(map(int, clusters))
    for cluster in sorted(set(range(1, k + 1)) - set(owners)):
        if (name := cluster_class(cluster).name) in members:
            raise ValueError(
                f"{name!r} is the name of a cluster that is in no class. Choose another."
            )
        members[name] = (cluster,)
    ignore = checked_names(ignore, members)
    checked_names([*colors, *labels], members)
    given_labels = set(labels.values())
    if len(given_labels) < len(labels) or not given_labels <= set(range(1, 256)):
        raise ValueError(f"Labels must be different numbers from 1 to 255, not {dict(labels)}.")
    free = (label for label in range(1, 256) if label not in given_labels)
    for color in colors.values():
        if not isinstance(color, str) or not re.fullmatch("#[0-9a-fA-F]{6}", color):
            raise ValueError(f"A colour is written like '#0072b2', not {color!r}.")
    return tuple(
        PixelClass(
            int(labels.get(name) or next(free)),
            name,
            clusters,
            colors.get(name, distinct_color(min(clusters))).lower(),
            name in ignore,
        )
        for name, clusters in members.items()
    )


def chosen(classes: Sequence[PixelClass], names: Collection[str] | None) -> list[PixelClass]:
    """Return the named classes or, for None, all that are not ignored."""
    if names is None:
        return [entry for entry in classes if not entry.ignored]
    return [entry for entry in classes if entry.name in names]


def listed(names: Iterable[str]) -> tuple[str, ...]:
    """Return names that were given as any iterable, or one that was given alone."""
    return (names,) if isinstance(names, str) or not isinstance(names, Iterable) else tuple(names)


def checked_names(names: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    """Return the `listed` names, refusing any that is not that of a class."""
    for name in (names := listed(names)):
        if name not in known:
            raise ValueError(
                f"There is no class {name!r}. The classes are: {', '.join(map(repr, known))}."
            )
    return names
