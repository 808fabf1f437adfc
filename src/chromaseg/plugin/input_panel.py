"""The top of the dock: which image, which of its channels, and which part of it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from magicgui.widgets import ComboBox, FloatSpinBox, Select
from napari import layers as napari_layers
from psygnal import Signal

from chromaseg.fingerprints import Fingerprint, fingerprint
from chromaseg.plugin.choices import (
    Choice,
    channels_of,
    choices_in,
    id_of,
    same_file,
    siblings_of,
    with_id,
)
from chromaseg.plugin.parts import Fold, choice, column, form, offer
from chromaseg.plugin.regions import Selection, selection_of, state_of
from chromaseg.plugin.run import Input
from chromaseg.plugin.source import Layer, Stack, in_file_order, levels_of, source_of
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


class InputPanel:
    """Chooses the image and its regions."""

    changed = Signal(bool)
    """Carries whether it is only a size that has changed."""
    redrawn = Signal()
    """A chosen layer has been removed, edited or moved."""
    refreshed = Signal()
    """A layer of regions has been drawn again, which is napari's only sign of an undone stroke."""
    dropped = Signal(str)
    """Another image is chosen. Carries the names of any regions that stay behind."""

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
        self._choices = choices_in(viewer)
        self._inherited = list(self._choices)
        self._behind: list[str] = []
        """The names of the regions of the image before, until another has been chosen."""
        self.refresh()
        active = viewer.layers.selection.active
        if self.layer is not None:
            self.return_to(active if isinstance(active, napari_layers.Image) else self.layer)
        self.image.changed.connect(self._describe)
        self.channels.changed.connect(self._ticked)
        for entry in self.stack, self.include, self.exclude, self.pixel_size, self.z_step:
            entry.changed.connect(lambda: self._remember(self.channels.value))
        for field in self.image, self.channels, self.stack, self.include, self.exclude:
            field.changed.connect(lambda: self._edited(False))
        for size in self.pixel_size, self.z_step:
            size.changed.connect(lambda: self._edited(True))

    def return_to(self, layer: Layer, channels: Collection[Layer] = ()) -> None:
        """Choose an image by the layer of its file that an earlier dock had last, with any ``channels``."""
        own = same_file(layer, self.viewer.layers)
        visited = (with_id(own, one) for one in reversed(self._inherited))
        earlier = [one for one in visited if one is not None] + [layer]

        def differs(one: Layer) -> bool:
            chosen = channels_of(one, self._choices.get(id_of(one), Choice()), own)
            return set(chosen) != set(channels)

        self.image.value = min(earlier, key=differs)
        self._describe()

    def _hand_on(self) -> None:
        """The chosen layer has been removed. Another of its chosen channels takes its place."""
        own = same_file(self.layer, self.channels.choices)
        for heir in [one for one in self.layers if one in own and one in self.viewer.layers][:1]:
            self._ticked()
            self._choices[id_of(heir)] = self._choices.pop(id_of(self.layer))
            with self.image.changed.blocked():
                self.image.value = heir

    def _recall(self) -> None:
        """What was said of one image must not silently hold for the next."""
        # Regions that were chosen before any image are for the first.
        early = self._choices.pop(None, Choice())
        first = Choice(include=early.include, exclude=early.exclude)
        own = self._choices.get(id_of(self.layer), first)
        boxes = self.include, self.exclude
        self._behind += [box.value.name for box in boxes if box.value is not None]
        for field, value in (
            (self.stack, own.stack if own.stack in self.stack.choices else "auto"),
            (self.pixel_size, own.pixel_size),
            (self.z_step, own.z_step),
            (self.include, with_id(self.viewer.layers, own.include)),
            (self.exclude, with_id(self.viewer.layers, own.exclude)),
        ):
            with field.changed.blocked():
                field.value = value
        if self.layer is not None:
            names, self._behind = " and ".join(self._behind), []
            self.dropped.emit("" if own.include or own.exclude else names)

    def _remember(self, channels: Sequence[Layer]) -> None:
        """Note the fields for the chosen image, and for these of its channels."""
        regions = id_of(self.include.value), id_of(self.exclude.value)
        entered = self.stack.value, self.pixel_size.value, self.z_step.value, *regions
        for image in map(id_of, [*channels, self.layer]):
            self._choices[image] = Choice(self._choices.pop(image, Choice()).channels, *entered)

    def _ticked(self) -> None:
        image, channels = id_of(self.layer), tuple(map(id_of, self.channels.value))
        self._choices[image] = self._choices[image]._replace(channels=channels)

    def _edited(self, resized: bool) -> None:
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
        if self.layer not in self.viewer.layers:
            self._hand_on()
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

    def _describe(self) -> None:
        """Offer the channels and axes that the chosen layer has."""
        layer, siblings = self.layer, siblings_of(self.layer, self.viewer.layers)
        shape = () if layer is None else tuple(layer.data.shape[: layer.ndim])
        shown = id(layer), shape, [(id(other), other.name) for other in siblings]
        if shown == self._shown:
            return
        known = self._shown and self._shown[0] == id(layer)
        own_file = same_file(layer, siblings)
        if known:
            earlier = {entry[0] for entry in self._shown[2]}
            added = (other for other in own_file if id(other) not in earlier)
            kept = [*self.channels.value, *added]
        else:
            kept = channels_of(layer, self._choices.get(id_of(layer), Choice()), siblings)
        self._shown = shown
        with self.channels.changed.blocked():
            self.channels.choices = []
            self.channels.choices = [(other.name, other) for other in siblings]
            self.channels.value = [other for other in siblings if other in kept]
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
        self._remember([one for one in own_file if id_of(one) not in self._choices])
        self.stack.visible = len(shape) > 2
        self.z_step.visible = len(shape) > 2 or layer is None

    def sizes(self) -> dict[str, float]:
        """Return the sizes that have been entered."""
        fields = {"pixel_size": self.pixel_size, "z_step": self.z_step}
        return {name: field.value for name, field in fields.items() if field.value}

    @property
    def layers(self) -> list[Layer]:
        """The chosen image's layer, or those of its chosen channels."""
        if len(self.channels.choices) > 1 and not isinstance(self.stack.value, int):
            return [layer for layer in self.channels.choices if layer in self.channels.value]
        return [] if self.layer is None else [self.layer]

    def choose_channels(self, layers: Sequence[Layer], stack: Stack | None = None) -> bool:
        """Choose these layers, with no sign of an edit, if they belong to the chosen image."""
        if self.layer not in layers and layers[0] not in same_file(self.layer, self.viewer.layers):
            return False
        with self.channels.changed.blocked():
            self.channels.value = [layer for layer in self.channels.choices if layer in layers]
        self._ticked()
        if stack in self.stack.choices:
            with self.stack.changed.blocked():
                self.stack.value = stack
            self._remember(self.channels.value)
        self.redrawn.emit()
        return True

    def every(self) -> dict[Layer, Input]:
        """Return each image as it was last chosen. The channels of one file are one image."""
        listed, found, covered = list(self.image.choices), dict[Layer, Input](), set[Layer]()
        visited = [with_id(listed, one) for one in self._choices]
        for layer in *reversed(visited), *listed:
            if layer is not None and layer not in covered:
                own = self._choices.get(id_of(layer), Choice())
                layers = channels_of(layer, own, listed)
                covered.update([layer], layers, same_file(layer, listed))
                source = source_of(in_file_order(layers), own.stack, own.pixel_size, own.z_step)
                regions = (with_id(self.viewer.layers, one) for one in (own.include, own.exclude))
                found[layer] = Input(source, self._marked(selection_of(source, *regions)), {})
        return {layer: found[layer] for layer in listed if layer in found}

    def given(self, earlier: Sequence[Input] = ()) -> Input:
        """Return what is chosen now. Channels that an earlier choice had keep their order."""
        if not (layers := self.layers) and self.layer is not None:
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
