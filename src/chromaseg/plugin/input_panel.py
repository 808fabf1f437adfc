"""The top of the dock: which image, which of its channels, and which part of it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from magicgui.widgets import ComboBox, FloatSpinBox, Select
from napari import layers as napari_layers
from psygnal import Signal

from chromaseg.fingerprints import Fingerprint, fingerprint
from chromaseg.plugin.parts import Fold, choice, column, form, offer
from chromaseg.plugin.regions import Selection, selection_of, state_of
from chromaseg.plugin.run import Input
from chromaseg.plugin.source import Layer, in_file_order, levels_of, source_of
from chromaseg.plugin.tables import ROW_HEIGHT
from chromaseg.tiles import is_lazy

_CHANGES = ("data", "paint", "features", "scale", "translate", "rotate", "shear", "affine", "units")


def offer_layers(box: ComboBox, viewer: Any, kinds: Any, none: str | None = None) -> None:
    layers = [(layer.name, layer) for layer in viewer.layers if isinstance(layer, kinds)]
    offer(box, [(none, None), *layers] if none else layers)


def _size(label: str, meaning: str) -> FloatSpinBox:
    tooltip = f"{meaning}, in place of the layer's scale and units."
    box = FloatSpinBox(label=label, min=0, max=1e6, step=0.0001, tooltip=tooltip)
    box.native.setSpecialValueText("from the layer")
    return box


def _id(layer: Layer | None) -> Any:
    return getattr(layer, "unique_id", None)


def _origin(layer: Layer) -> tuple[str | None, bool]:
    """Return a layer's file, and whether it is a duplicate."""
    return layer.source.path, layer.source.parent is not None


class InputPanel:
    """Chooses the image and its regions."""

    changed = Signal(bool)
    """Carries whether it is only a size that has changed."""
    redrawn = Signal()
    """A chosen layer has been removed, edited or moved."""
    refreshed = Signal()
    """A layer of regions has been drawn again, which is napari's only sign of an undone stroke."""
    dropped = Signal(str)
    """The names of regions that stay behind with the image before."""

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.image = choice("Image", "The layer to segment.")
        self.channels = Select(
            label="Channels",
            choices=[],
            tooltip="The layers that are channels of one image. Ctrl-click to choose.",
        )
        self.channels.max_height = 3 * ROW_HEIGHT + 6
        self.stack = choice(
            "Stack", "What the layer's extra axes are. Separate frames never touch each other."
        )
        self.include = choice(
            "Include", "Use only these shapes or labels, and measure each as a region."
        )
        self.exclude = choice(
            "Exclude", "Leave these shapes or labels out, such as vessels or folds."
        )
        self.pixel_size = _size("Pixel (µm)", "The width of a pixel")
        self.z_step = _size("Z step (µm)", "The distance between the slices of a volume")
        self._forms = (
            form(self.image, self.channels, self.stack),
            form(self.include, self.exclude, self.pixel_size, self.z_step),
        )
        self.fold = Fold("Regions and pixel size", self._forms[1])
        self.native = column(self._forms[0], self.fold)
        self._shown: Any = None
        self._lazy_strokes = 0
        """Those on a layer such as Zarr, which has no fingerprint to show them."""
        self._entered: dict[Any, tuple[Any, float, float]] = {}
        self._regions: dict[Any, list[Any]] = {}
        """The ids of each image's Include and Exclude."""
        self.refresh()
        if isinstance(viewer.layers.selection.active, napari_layers.Image):
            self.image.value = viewer.layers.selection.active
            self._describe()
        self.image.changed.connect(self._describe)
        for field in self.image, self.channels, self.stack, self.include, self.exclude:
            field.changed.connect(lambda: self._edited(False))
        for size in self.pixel_size, self.z_step:
            size.changed.connect(lambda: self._edited(True))

    def _recall(self) -> None:
        """What was said of one image must not silently hold for the next."""
        entered = self._entered.get(image := _id(self.layer), ("auto", 0, 0))
        for field, value in zip((self.stack, self.pixel_size, self.z_step), entered, strict=True):
            with field.changed.blocked():
                field.value = value if value in getattr(field, "choices", [value]) else "auto"
        boxes, layers = (self.include, self.exclude), {_id(one): one for one in self.viewer.layers}
        before = [box.value.name for box in boxes if box.value is not None]
        # Regions that were chosen before any image are for the first.
        own = self._regions.setdefault(image, self._regions.pop(None, [None, None]))
        for box, one in zip(boxes, own, strict=True):
            with box.changed.blocked():
                box.value = layers.get(one)
        if before and image and not any(own):
            self.dropped.emit(" and ".join(before))

    def _edited(self, resized: bool) -> None:
        for image in map(_id, [self.layer, *self.channels.value]):
            self._regions[image] = [_id(self.include.value), _id(self.exclude.value)]
            if image:
                self._entered[image] = self.stack.value, self.pixel_size.value, self.z_step.value
        for layer in self.include.value, self.exclude.value:
            if layer is not None:
                layer.events.set_data.connect(self._refreshed)
        self._note()
        self.changed.emit(resized)

    def _drawn(self, event: Any) -> None:
        if event.source in (
            self.layer,
            *self.channels.value,
            self.include.value,
            self.exclude.value,
        ):
            self._lazy_strokes += event.type == "paint" and is_lazy(levels_of(event.source)[0])
            self.redrawn.emit()

    def _refreshed(self) -> None:
        self.refreshed.emit()

    def regions_print(self) -> Fingerprint:
        """Return the fingerprint of the Labels layers that are chosen as regions."""
        chosen = self.include.value, self.exclude.value
        return fingerprint(
            *(levels_of(layer)[0] for layer in chosen if isinstance(layer, napari_layers.Labels))
        )

    def _note(self) -> None:
        self.fold.note(
            {
                "include": self.include.value is not None,
                "exclude": self.exclude.value is not None,
                f"{self.pixel_size.value:g} µm": self.pixel_size.value,
                f"Z {self.z_step.value:g} µm": self.z_step.value,
            }
        )

    @property
    def layer(self) -> Layer | None:
        return self.image.value if self.image.choices else None

    @property
    def color(self) -> bool:
        """Whether the representations of colour are on offer."""
        layer, axis = self.layer, self.stack.value
        return (
            layer is None
            or layer.rgb
            or (isinstance(axis, int) and levels_of(layer)[0].shape[axis] == 3)
        )

    def refresh(self) -> None:
        """Follow the viewer's layers."""
        boxes = self.image, self.include, self.exclude
        before = [box.value if box.choices else None for box in boxes]
        offer_layers(self.image, self.viewer, napari_layers.Image)
        for box in self.include, self.exclude:
            offer_layers(box, self.viewer, (napari_layers.Shapes, napari_layers.Labels), "none")
        for layer, name in product(self.viewer.layers, _CHANGES):
            if name in layer.events:
                layer.events[name].connect(self._drawn)
        self._describe()
        self._note()
        if before != [self.layer, self.include.value, self.exclude.value]:
            self.redrawn.emit()

    def _siblings(self) -> list[Layer]:
        """List the grey layers that lie exactly on the chosen one, itself included."""
        layer = self.layer
        if layer is None or layer.rgb:
            return []
        images: Any = self.image.choices
        return [
            other
            for other in images
            if not other.rgb
            and other.data.shape == layer.data.shape
            and (other.extent.world == layer.extent.world).all()
        ]

    def _describe(self) -> None:
        """Offer the channels and axes that the chosen layer has."""
        layer, siblings = self.layer, self._siblings()
        shape = () if layer is None else tuple(layer.data.shape[: layer.ndim])
        shown = id(layer), shape, [(id(other), other.name) for other in siblings]
        if shown == self._shown:
            return
        known = self._shown and self._shown[0] == id(layer)
        kept = list(self.channels.value) if known else [layer]
        earlier = {entry[0] for entry in self._shown[2]} if known else set()
        self._shown = shown
        # napari blends the channels of one file additively, and leaves separate images opaque.
        same_file = [other for other in siblings if _origin(other) == _origin(layer)]
        if sum(other.blending != "additive" for other in same_file) > 1:
            same_file = []
        with self.channels.changed.blocked():
            self.channels.choices = []
            self.channels.choices = [(other.name, other) for other in siblings]
            self.channels.value = [
                other
                for other in siblings
                if other in kept or (other in same_file and id(other) not in earlier)
            ]
        self.channels.visible = len(siblings) > 1
        for item in self.channels.native.selectedItems()[:1]:
            self.channels.native.scrollToItem(item)
        axes = (
            []
            if layer is None or layer.rgb
            else [axis for axis, size in enumerate(shape) if size <= 512 and len(shape) > 2]
        )
        kinds = [
            ("as the layer says", "auto"),
            ("a volume", "volume"),
            ("separate frames (time)", "frames"),
        ]
        offer(
            self.stack,
            [*kinds, *((f"{shape[axis]} channels on axis {axis}", axis) for axis in axes)],
        )
        if not known:
            self._recall()
        self.stack.visible = len(shape) > 2
        self.z_step.visible = len(shape) > 2 or layer is None

    def sizes(self) -> dict[str, float]:
        """Return the sizes that have been entered."""
        fields = {"pixel_size": self.pixel_size, "z_step": self.z_step}
        return {name: field.value for name, field in fields.items() if field.value}

    def whole(self, layer: Layer) -> Input:
        """Return all of a layer, with what has been entered for it."""
        entered = self._entered.get(layer.unique_id, ("auto", 0, 0))
        return Input(source_of(layer, *entered), self._marked(Selection()), {})

    def given(self, earlier: Sequence[Input] = ()) -> Input:
        """Return what is chosen now. Channels that an earlier choice had keep their order."""
        layers = [] if self.layer is None else [self.layer]
        if len(self.channels.choices) > 1 and not isinstance(self.stack.value, int):
            layers = [layer for layer in self.channels.choices if layer in self.channels.value]
            if not layers:
                raise ValueError("Choose at least one of the channels.")
        orders = (list(one.source.layers) for one in earlier)
        layers = next((order for order in orders if set(order) == set(layers)), layers)
        source = source_of(in_file_order(layers), self.stack.value, **self.sizes())
        selection = selection_of(source, self.include.value, self.exclude.value)
        return Input(source, self._marked(selection), self.sizes())

    def again(self, given: Input) -> Input:
        """Return an earlier choice, with its layers as they are now."""
        source = source_of(given.source.layers, given.source.stack, **given.sizes)
        selection = selection_of(source, *given.selection.layers)
        return Input(source, self._marked(selection), given.sizes)

    def has_regions_of(self, given: Input) -> bool:
        """Whether the regions that are chosen now are those of an earlier choice."""
        try:
            state = state_of(given.source, self.include.value, self.exclude.value)
        except ValueError:
            return False
        return bool(self._marked(Selection(state=state)).state == given.selection.state)

    def _marked(self, selection: Selection) -> Selection:
        return replace(selection, state=(selection.state, self._lazy_strokes))
