"""Image layers as one `Image`, and where that image lies in napari's world."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from napari import layers as napari_layers

from chromaseg.arrays import as_image, without_names
from chromaseg.axes import letter_for, possible_channel_axes
from chromaseg.channels import designations
from chromaseg.files.reading import PICTURES
from chromaseg.image import MICROMETRES, PIXELS, Image
from chromaseg.jit import Floats
from chromaseg.picking import joined
from chromaseg.pixels import with_sizes
from chromaseg.plugin.reader import OPENED, Opened
from chromaseg.tiles import Array, is_lazy

type Layer = Any
type Stack = Literal["auto", "volume", "frames"] | int
"""What a layer's extra axes are: to be inferred, space, separate frames, or channels on that axis."""


def levels_of(layer: Layer) -> list[Array]:
    """Return a layer's arrays from full resolution down."""
    return list(map(without_names, layer.data if layer.multiscale else [layer.data]))


def to_world(layer: Layer) -> Floats:
    """Return the homogeneous matrix from a layer's pixels to world coordinates."""
    origin, *steps = (
        np.array(layer.data_to_world(point)) for point in np.eye(layer.ndim + 1)[:, 1:]
    )
    matrix = np.eye(layer.ndim + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = (np.array(steps) - origin).T, origin
    return matrix


def micrometres(layer: Layer) -> Floats:
    """Return the micrometres in one world unit along each axis: NaN where that is not a length."""
    return np.array(
        [(1 * unit).m_as("um") if unit.is_compatible_with("um") else np.nan for unit in layer.units]
    )


def _opened(layers: Sequence[Layer]) -> Opened | None:
    """Return the file that the layers show, if they still do."""
    notes = [layer.metadata.get(OPENED) for layer in layers]
    current = (
        note and note.data is levels_of(layer)[0] and note.image is notes[0].image
        for note, layer in zip(notes, layers, strict=True)
    )
    return notes[0] if all(current) else None


def _copied(layer: Layer) -> Opened | None:
    """Return the file whose pixels a layer has been duplicated or split from."""
    note, data = layer.metadata.get(OPENED), levels_of(layer)[0]
    if not note or layer.source.path or data.dtype != note.data.dtype:
        return None
    wholes = [note.data]
    if len(note.data.shape) > len(data.shape):
        wholes = [note.data[..., channel] for channel in range(min(note.data.shape[-1], 4))]
    for whole in wholes:
        if whole.shape == data.shape and (is_lazy(whole) or np.array_equal(whole, data, True)):
            return note
    return None


def in_file_order(layers: list[Layer]) -> list[Layer]:
    """Sort layers that are channels of one file, whose models must also suit the file itself."""
    if len(layers) > 1 and _opened(layers):
        return sorted(layers, key=lambda layer: layer.metadata[OPENED].channel or 0)
    return layers


@dataclass(frozen=True, eq=False)
class Source:
    """What is segmented: one image layer, or several that are its channels."""

    layers: tuple[Layer, ...]
    arrays: tuple[list[Array], ...]
    stack: Stack
    channel_axis: int | None
    """The layer's own axis that holds channels, if there is one."""
    template: Image
    """The image, complete but for its data unless ``whole_file`` is set."""
    whole_file: Opened | None

    @property
    def layer(self) -> Layer:
        return self.layers[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the labels."""
        shape = self.arrays[0][0].shape[: self.layer.ndim]
        return tuple(size for axis, size in enumerate(shape) if axis != self.channel_axis)

    def image(self) -> Image:
        """Return the image. Joining channels takes time, and is safe off the GUI thread."""
        if self.whole_file:
            return self.template
        channels = [[as_image(level).data for level in levels] for levels in self.arrays]
        levels = (
            channels[0] if len(channels) == 1 else list(map(joined, zip(*channels, strict=False)))
        )
        return replace(
            self.template, data=levels[0], levels=tuple(levels) if is_lazy(levels[0]) else ()
        )

    def to_layer(self, labels: Array) -> Array:
        """Give labels an axis of length 1 for inner channels, since napari aligns trailing axes."""
        return labels[(*[slice(None)] * self.channel_axis, None)] if self.channel_axis else labels

    def from_layer(self, labels: Array) -> Array:
        inner = self.channel_axis and len(labels.shape) == self.layer.ndim
        return labels[(*[slice(None)] * (self.channel_axis or 0), 0)] if inner else labels

    def placement(self) -> dict[str, Any]:
        """Return the layer options that put labels exactly on the image."""
        layer, axis = self.layer, self.channel_axis
        scale = np.array(layer.scale)
        translate = np.array(layer.translate)
        shear = np.eye(layer.ndim)
        if np.ndim(layer.shear) == 1:
            shear[np.triu_indices(layer.ndim, 1)] = layer.shear
        else:
            shear = np.array(layer.shear)
        if axis:  # One thick slice spans all the channels.
            count = self.arrays[0][0].shape[axis]
            translate[axis] += scale[axis] * (count - 1) / 2
            scale[axis] *= count
        kept = slice(axis == 0, None)
        return {
            "scale": scale[kept],
            "translate": translate[kept],
            "rotate": np.array(layer.rotate)[kept, kept],
            "shear": shear[kept, kept][np.triu_indices(len(scale[kept]), 1)]
            if np.ndim(layer.shear) == 1
            else shear[kept, kept],
            "affine": np.array(layer.affine.affine_matrix)[kept, kept],
            "units": layer.units[kept],
            "axis_labels": layer.axis_labels[kept],
        }


def _is_album(layer: Layer) -> bool:
    """Whether napari's own reader has stacked separate pictures."""
    if layer.source.reader_plugin != "napari" or not layer.source.path:
        return False
    path = Path(layer.source.path)
    return path.suffix.lower() in PICTURES or (path.is_dir() and ".zarr" not in str(path))


def _axes(layer: Layer, stack: Stack, opened: Opened | None) -> tuple[int | None, int]:
    """Return the layer's channel axis, and how many of its other axes are space."""
    letters = [
        "T" if unit.is_compatible_with("s") else letter_for(label)
        for label, unit in zip(layer.axis_labels, layer.units, strict=True)
    ]
    channel_axis = stack if isinstance(stack, int) else None
    if stack == "auto" and opened:
        return None, opened.image.spatial_ndim or 2
    shape = tuple(layer.level_shapes[0].tolist())
    if stack == "auto" and layer.ndim > 2 and not layer.rgb:
        channel_axis = letters.index("C") if "C" in letters else None
        short = {letters[axis] for axis in possible_channel_axes(shape)}
        if channel_axis is None and short - {"T", "Z"}:
            raise ValueError(
                f"{layer.name} has shape {shape}, and one of its axes may hold channels. Say what "
                "it is under Stack."
            )
    others = [axis for axis in range(layer.ndim) if axis != channel_axis]
    if len(others) < 3 or stack == "frames":
        return channel_axis, 2
    flat = letters[others[-3]] == "T" or shape[others[-3]] == 1 or _is_album(layer)
    return channel_axis, 2 if flat and stack != "volume" else 3


def _names(image: Image, channels: Sequence[int]) -> tuple[str, ...] | None:
    names = image.channel_names
    return names and tuple(names[channel] for channel in channels)


def source_of(
    layers: Layer | Sequence[Layer],
    stack: Stack = "auto",
    pixel_size: float | None = None,
    z_step: float | None = None,
) -> Source:
    """Read what is needed from layers, on the GUI thread. The arguments are those of `layer_image`."""
    layers = (layers,) if isinstance(layers, napari_layers.Layer) else tuple(layers)
    if not layers or not all(isinstance(layer, napari_layers.Image) for layer in layers):
        raise ValueError("Open an image first, and choose its layer.")
    first, opened, arrays = layers[0], _opened(layers), tuple(map(levels_of, layers))
    if len(layers) > 1 and (
        isinstance(stack, int)
        or any(
            layer.rgb or levels[0].shape != arrays[0][0].shape
            for layer, levels in zip(layers, arrays, strict=True)
        )
    ):
        raise ValueError("Layers that are channels of one image must be grey, and of one shape.")
    file = opened or _copied(first)
    channel_axis, spatial_ndim = _axes(first, stack, file)
    sizes = np.linalg.norm(to_world(first)[:-1, :-1], axis=0) * micrometres(first)
    sizes = np.delete(sizes, [] if channel_axis is None else channel_axis)[-spatial_ndim:]
    spacing = with_sizes(
        [float(f"{size:.12g}") for size in sizes], pixel_size or None, z_step or None
    )

    channels = [layer.metadata[OPENED].channel for layer in layers] if opened else []
    whole = (
        opened
        and channel_axis is None
        and channels in ([None], list(range(opened.image.data.shape[-1])))
    )
    if opened and whole:
        template = opened.image
    else:
        three_channels = channel_axis is not None and arrays[0][0].shape[channel_axis] == 3
        template = Image(
            None,
            channel_axis=-1 if first.rgb or len(layers) > 1 else channel_axis,
            rgb=first.rgb or (None if three_channels else False),
            value_range=file.image.value_range if file else None,
            mask=file.image.mask if file and channel_axis is None else None,
            channel_names=_names(opened.image, channels)
            if opened and None not in channels
            else None,
        )
    template = replace(
        template,
        spacing=spacing,
        unit=MICROMETRES if spacing else PIXELS,
        spatial_ndim=spatial_ndim,
    )
    return Source(layers, arrays, stack, channel_axis, template, opened if whole else None)


def file_options(source: Source, has_z_step: bool) -> dict[str, Any]:
    """Return the options of a study that read files with the channels and axes of a source."""
    options: dict[str, Any] = {}
    opened = _opened(source.layers)
    if opened and opened.channel is not None and not source.whole_file:
        names = designations(opened.image.channel_names, opened.image.data.shape[-1])
        options["channels"] = tuple(names[one.metadata[OPENED].channel] for one in source.layers)
    if source.channel_axis is not None:
        options |= {"channel_axis": source.channel_axis, "rgb": source.template.rgb is None or None}
    # Otherwise each file says for itself. A Z step alone would make a volume of it.
    if len(source.shape) > 2 and (source.stack != "auto" or has_z_step or not opened):
        options["stack"] = "volume" if source.template.spatial_ndim == 3 else "frames"
    return options


def layer_image(
    layers: Layer | Sequence[Layer],
    stack: Stack = "auto",
    pixel_size: float | None = None,
    z_step: float | None = None,
) -> Image:
    """Return an image layer, or several that are channels, with its axes and pixel size.

    ``stack`` says what axes beyond the plane are: "volume", "frames", or the number of the one that
    holds channels. ``pixel_size`` and a volume's ``z_step``, in micrometres, override the layer's
    scale and units.
    """
    return source_of(layers, stack, pixel_size, z_step).image()
