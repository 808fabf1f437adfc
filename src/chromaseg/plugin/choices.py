"""Which layers make one image, and what has been entered for it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from napari.layers import Image

from chromaseg.plugin.source import Layer, Stack


class Choice(NamedTuple):
    """The fields of one image. Layers are noted by id, so that removing one frees it."""

    channels: tuple[Any, ...] = ()
    stack: Stack = "auto"
    pixel_size: float = 0
    z_step: float = 0
    include: Any = None
    exclude: Any = None


_CHOICES = WeakKeyDictionary[Any, defaultdict[Any, Choice]]()


def choices_in(viewer: Any) -> defaultdict[Any, Choice]:
    """Return a new dock's choices by the id of each image, the latest last: at first, the last dock's."""
    _CHOICES[viewer] = defaultdict(Choice, _CHOICES.get(viewer, {}))
    return _CHOICES[viewer]


def id_of(layer: Layer | None) -> Any:
    return getattr(layer, "unique_id", None)


def with_id(layers: Iterable[Layer], wanted: Any) -> Layer | None:
    return next((layer for layer in layers if layer.unique_id == wanted), None)


def siblings_of(layer: Layer | None, layers: Iterable[Layer]) -> list[Layer]:
    """List the grey images that lie exactly on one, itself included."""
    if layer is None or layer.rgb:
        return []
    return [
        other
        for other in layers
        if isinstance(other, Image)
        and not other.rgb
        and other.data.shape == layer.data.shape
        and (other.extent.world == layer.extent.world).all()
    ]


def _origin(layer: Layer) -> tuple[str | None, bool]:
    """Return a layer's file, and whether it is a duplicate."""
    return layer.source.path, layer.source.parent is not None


def same_file(layer: Layer | None, layers: Iterable[Layer]) -> list[Layer]:
    """List the siblings that seem to be channels of one file."""
    found = [other for other in siblings_of(layer, layers) if _origin(other) == _origin(layer)]
    # napari blends those additively, and leaves separate images opaque.
    return found if sum(other.blending != "additive" for other in found) <= 1 else []


def channels_of(layer: Layer | None, choice: Choice, layers: Iterable[Layer]) -> list[Layer]:
    """List the layers that were chosen for an image, or else all that belong to it."""
    if isinstance(choice.stack, int):
        return [layer]
    siblings = siblings_of(layer, layers)
    chosen = [other for other in siblings if other.unique_id in choice.channels]
    return chosen or same_file(layer, siblings) or [layer]
