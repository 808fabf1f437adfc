"""The tab that learns a model from painted strokes."""

import math

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from chromaseg.classes import distinct_color
from chromaseg.plugin.input_panel import InputPanel, offer_layers
from chromaseg.plugin.parts import button, choice, form, page, row, text
from chromaseg.plugin.regions import strokes_on
from chromaseg.plugin.scripting import Origin
from chromaseg.plugin.source import to_world
from chromaseg.plugin.workspace import Workspace
from chromaseg.search.teaching import teach

_STROKES_FOR = "chromaseg_strokes_for"
# A plane of more pixels than this gets strokes layers that each cover a part of it.
_LARGEST_CANVAS = 4096


class TeachTab:
    """Adds a layer to paint on, and teaches a model from it."""

    def __init__(self, workspace: Workspace, inputs: InputPanel) -> None:
        self.workspace, self.inputs = workspace, inputs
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

    def refresh(self) -> None:
        offer_layers(self.strokes, self.workspace.viewer, Labels, "none")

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
        taught = workspace.model.classes if workspace.model and workspace.origin.strokes else ()
        names = {entry.label: entry.name for entry in taught if entry.label in strokes}
        workspace.make(
            given,
            Origin(strokes=tuple(layer.name for layer in layers)),
            lambda: teach(given.pixels(), strokes, names=names),
        )
