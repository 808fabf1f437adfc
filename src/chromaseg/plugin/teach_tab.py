"""The tab that learns a model from painted strokes."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from chromaseg.classes import PixelClass, distinct_color
from chromaseg.jit import Floats
from chromaseg.model import Model
from chromaseg.plugin.choices import id_of
from chromaseg.plugin.input_panel import InputPanel, offer_layers
from chromaseg.plugin.parts import button, choice, form, page, row, text
from chromaseg.plugin.regions import strokes_on, strokes_print
from chromaseg.plugin.scripting import Origin
from chromaseg.plugin.source import to_world
from chromaseg.plugin.workspace import Workspace
from chromaseg.result import Result
from chromaseg.search.teaching import teach

_STROKES_FOR = "chromaseg_strokes_for"
# A plane of more pixels than this gets strokes layers that each cover a part of it.
_LARGEST_CANVAS = 4096


class _Lesson(NamedTuple):
    """Ties a taught model to its strokes, however its classes are merged and renumbered later."""

    points: Floats
    layers: set[Any]
    clusters: dict[int, int]
    """One of the clusters of each painted label."""


def _as_before(model: Model, before: Model, earlier: dict[int, PixelClass]) -> Model:
    """Give a model the edits of the last. ``earlier`` has the class that each painted label was in."""
    groups: dict[str, list[int]] = {}
    labels, colors = dict[str, int](), dict[str, str]()
    for entry in model.classes:
        old = earlier.get(entry.label, entry)
        groups.setdefault(old.name, []).extend(entry.clusters)
        labels.setdefault(old.name, entry.label)
        colors[old.name] = old.color
    ignore = [entry.name for entry in before.classes if entry.ignored and entry.name in groups]
    model = model.with_classes(groups, ignore=ignore, colors=colors, labels=labels)
    suits = set(before.cleanup.classes) <= set(groups)
    return replace(model, cleanup=before.cleanup) if suits else model


class TeachTab:
    """Adds a layer to paint on, and teaches a model from it."""

    def __init__(self, workspace: Workspace, inputs: InputPanel) -> None:
        self.workspace, self.inputs = workspace, inputs
        self._lessons: list[_Lesson] = []
        self.strokes = choice("Strokes", "The Labels layer that you have painted.")
        self.add_button = button(
            workspace,
            "New strokes layer",
            "Add an empty layer to paint on. On a slide it covers the middle of the view.",
            self.add_strokes,
        )
        self.teach_button = button(
            workspace, "Teach", "Find the settings that best reproduce the strokes.", self.teach
        )
        self.teach_button.native.setStyleSheet("font-weight: bold")
        self._form = form(self.strokes)
        steps = (
            "1. Add a strokes layer.\n"
            "2. Paint several short strokes on each kind of tissue, each kind with its own label "
            "(press M for the next).\n"
            "3. Press Teach.\n"
            "4. Paint over any mistakes, and teach again.\n\n"
            "The result is an ordinary model: name its classes on the Segment tab, and save it on "
            "the Study tab."
        )
        self.native = page(text(steps), self._form, row(self.add_button, self.teach_button))
        for signal in inputs.changed, inputs.redrawn:
            signal.connect(self._follow_image)
        self._image: Any = None

    def refresh(self) -> None:
        offer_layers(self.strokes, self.workspace.viewer, Labels, "none")

    def _follow_image(self) -> None:
        """Strokes that were made for one image do not pass to the next unasked."""
        image = id_of(self.inputs.layer)
        if image == self._image:
            return
        self._image, own = image, {image, *(one.unique_id for one in self.inputs.channels.value)}
        layers: Any = self.strokes.choices
        owners = {layer: layer.metadata.get(_STROKES_FOR) for layer in layers if layer is not None}
        if owners.get(self.strokes.value) not in own:
            mine = [layer for layer, owner in owners.items() if owner in own]
            if mine or owners.get(self.strokes.value):
                self.strokes.value = mine[-1] if mine else None

    def add_strokes(self) -> None:
        viewer, source = self.workspace.viewer, self.inputs.given().source
        shape, placement = np.array(source.shape), source.placement()
        if math.prod(source.shape[-2:]) > _LARGEST_CANVAS**2:
            shape[-2:] = np.minimum(shape[-2:], _LARGEST_CANVAS)
            in_view = [*viewer.dims.point[:-2], *viewer.scene.camera.center[-2:]]
            middle = source.layer.world_to_data(in_view)[-2:]
            corner = np.clip(np.round(middle - shape[-2:] / 2), 0, source.shape[-2:] - shape[-2:])
            placement["affine"][-3:-1, -1] += to_world(source.layer)[-3:-1, -3:-1] @ corner
        colors = CyclicLabelColormap(colors=["transparent", *map(distinct_color, range(1, 50))])
        layer = Labels(
            source.to_layer(np.zeros(shape, np.uint8)),
            name=f"{source.layer.name} strokes",
            colormap=colors,
            opacity=1,
            metadata={_STROKES_FOR: source.layer.unique_id},
            **placement,
        )
        viewer.add_layer(layer)
        layer.mode, layer.brush_size = "paint", 7
        self.strokes.value = layer

    def teach(self) -> None:
        """Teach from the chosen layer, together with any other strokes layers made for this image."""
        workspace, given, chosen = self.workspace, self.inputs.given(), self.strokes.value
        if chosen is None:
            raise ValueError(
                "Add a strokes layer and paint on it, or choose one that you have painted."
            )
        owner = chosen.metadata.get(_STROKES_FOR)
        layers = [
            layer
            for layer in workspace.viewer.layers
            if layer is chosen or (owner and layer.metadata.get(_STROKES_FOR) == owner)
        ]
        strokes = strokes_on(layers, given.source)
        before, points = workspace.model, getattr(workspace.model, "points", None)
        self._lessons = [lesson for lesson in self._lessons if lesson.points is points]
        earlier: dict[int, PixelClass] = {}
        if before and self._lessons and self._lessons[0].layers & {one.unique_id for one in layers}:
            owners = {cluster: entry for entry in before.classes for cluster in entry.clusters}
            earlier = {label: owners[own] for label, own in self._lessons[0].clusters.items()}
        names = [entry.name for entry in earlier.values()]
        unmerged = {
            label: entry.name
            for label, entry in earlier.items()
            if label in strokes and names.count(entry.name) == 1
        }

        value_range = workspace.entered_range()

        def work() -> Result:
            result = teach(given.pixels(value_range), strokes, names=unmerged)
            model = result.model
            clusters = {entry.label: entry.clusters[0] for entry in model.classes}
            self._lessons.append(_Lesson(model.points, {one.unique_id for one in layers}, clusters))
            return (
                result.with_model(_as_before(model, before, earlier))
                if before and earlier
                else result
            )

        origin = Origin({}, tuple(layers), strokes_print(layers), value_range=value_range)
        workspace.make(given, origin, work)
