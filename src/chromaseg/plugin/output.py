"""Results as Labels layers."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
import pandas as pd
from napari.experimental import unlink_layers
from napari.layers import Image, Labels
from napari.utils.colormaps import CyclicLabelColormap

from chromaseg.classes import distinct_color, rgb_of
from chromaseg.engine.windows import LOAD_BYTES
from chromaseg.measurements.subject import Row
from chromaseg.model import Model
from chromaseg.plugin.reader import LONGEST_SINGLE_SCALE
from chromaseg.plugin.source import Layer, Source, levels_of
from chromaseg.result import Result
from chromaseg.tiles import Array, strided_pyramid

type Colors = Literal["distinct", "mean"]

_DISTINCT = np.array(
    [(0, 0, 0, 0), *((*rgb_of(distinct_color(label)), 1) for label in range(1, 256))]
)


def label_levels(source: Source, result: Result) -> list[Array]:
    """Return the arrays of a result's layer. Those of a slide are computed only where they are seen."""
    pixels = result.pixels
    ndim = len(pixels.shape)
    if not pixels.lazy:
        levels = (
            strided_pyramid(result.labels, ndim)
            if max(pixels.shape[-2:]) > LONGEST_SINGLE_SCALE
            else [result.labels]
        )
    elif len(pixels.image.levels) > 1:
        levels = result.pyramid()
    elif math.prod(pixels.source.shape) * pixels.dtype.itemsize <= LOAD_BYTES // 4:
        levels = [np.asarray(result.labels)]
    else:
        levels = strided_pyramid(result.labels, ndim)
    return [source.to_layer(level) for level in levels]


def colormap(model: Model, colors: Colors) -> CyclicLabelColormap:
    """Colour each class that is not ignored, and any other label that a user may paint.

    The cycle is as long as labels go. napari's direct colormap would hold the GUI for a second
    while it compiles.
    """
    table = _DISTINCT.copy()
    for entry in model.classes:
        table[entry.label, :3] = rgb_of(
            model.swatch(entry.name) if colors == "mean" else entry.color
        )
        table[entry.label, 3] = not entry.ignored
    return CyclicLabelColormap(colors=table)


def features(model: Model, rows: Sequence[Row] = ()) -> pd.DataFrame:
    """Return a row for every label from 0, since napari's table selects labels by row number."""
    names = {entry.label: entry.name for entry in model.classes}
    measured = {row["label"]: row for row in rows}
    columns = [
        name
        for name in (rows[0] if rows else ())
        if name not in ("region", "frame", "label", "class", "note")
    ]
    labels = range(max(names) + 1)
    return pd.DataFrame(
        {
            "index": labels,
            "class": [names.get(label, "" if label else "left out") for label in labels],
            **{
                name: [measured.get(label, {}).get(name, math.nan) for label in labels]
                for name in columns
            },
        }
    )


def layer_options(source: Source, model: Model, colors: Colors) -> dict[str, Any]:
    """Return all that a result's layer takes besides its data, name and placement."""
    settings = {
        **asdict(model.settings),
        "value_range": model.value_range,
        "image": [layer.name for layer in source.layers],
        "image_ids": [layer.unique_id for layer in source.layers],
        "model": model,
    }
    return {
        "colormap": colormap(model, colors),
        "features": features(model),
        "metadata": {"chromaseg": settings},
    }


def layer_name(source: Source) -> str:
    return f"{source.layer.name} classes"


def new_layer(source: Source, levels: list[Array], model: Model, colors: Colors) -> Labels:
    data = levels if len(levels) > 1 else levels[0]
    options = layer_options(source, model, colors) | source.placement()
    return Labels(data, multiscale=len(levels) > 1, name=layer_name(source), **options)


def insert(viewer: Any, layer: Layer, source: Source) -> None:
    """Add a layer on top, or else under the one in which the user is drawing, which stays in hand."""
    layers, active = viewer.layers, viewer.layers.selection.active
    if active is None or active.mode == "pan_zoom":
        viewer.add_layer(layer)
        return
    layers.insert(max(layers.index(active), layers.index(source.layers[-1]) + 1), layer)
    layers.selection.active = active


def bring_forward(viewer: Any, layer: Layer) -> None:
    viewer.layers.move(viewer.layers.index(layer), len(viewer.layers))
    viewer.layers.selection.active = layer


def overlapping(viewer: Any, source: Source, below: bool = False) -> list[Layer]:
    """List the visible layers above an image, and perhaps ``below`` it, from the top down."""
    if viewer.canvas.grid.enabled:
        return []
    low, high = source.layer.extent.world[:, -2:]

    def overlaps(other: Layer) -> bool:
        start, end = other.extent.world[:, -2:]
        return bool((start < high).all() and (low < end).all())

    others = list(viewer.layers)[0 if below else viewer.layers.index(source.layer) :][::-1]
    return [one for one in others if one.visible and one not in source.layers and overlaps(one)]


def is_opaque(layer: Layer) -> bool:
    return layer.opacity == 1 and layer.blending not in ("additive", "minimum")


def covering_note(viewer: Any, source: Source) -> list[str]:
    """Return a note if another image hides this one, so that its labels seem to be the other's."""
    return [
        f"{other.name} lies over {source.layer.name}: hide it to see this result."
        for other in overlapping(viewer, source)
        if isinstance(other, Image) and is_opaque(other)
    ][:1]


def refill(layer: Layer, levels: list[Array]) -> bool:
    """Show other labels in a layer, if they have the same shapes."""
    if [level.shape for level in levels_of(layer)] != [level.shape for level in levels]:
        return False
    layer.data = levels if layer.multiscale else levels[0]
    if layer.editable:  # This clears napari's own undo, whose strokes would bring old labels back.
        mode, layer.editable = layer.mode, False
        layer.editable, layer.mode = True, mode
    if not layer.visible:
        layer.visible = True
    return True


def restyle(layer: Layer, source: Source, model: Model, colors: Colors) -> None:
    options = layer_options(source, model, colors)
    options["metadata"] = {**layer.metadata, **options["metadata"]}
    set_alone(layer, **options)


def set_alone(layer: Layer, **options: Any) -> None:
    """Set attributes of a layer, and not of those that it is linked to, which they would spoil."""
    unlink_layers([layer], list(options))
    for name, value in options.items():
        setattr(layer, name, value)


def move(layer: Layer, source: Source) -> None:
    """Put a layer where its image is now."""
    for name, value in source.placement().items():
        own = getattr(layer, name)
        if not np.array_equal(getattr(own, "affine_matrix", own), value):
            setattr(layer, name, value)


def object_features(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return a row for every object number from 0."""
    rows = table.drop_duplicates("object").set_index("object").reindex(range(count + 1))
    return rows.rename_axis("index").reset_index()
