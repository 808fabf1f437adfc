"""The layer that shows the objects which were measured."""

from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd
from napari.layers import Labels

from chromaseg.fingerprints import fingerprint
from chromaseg.jit import Values
from chromaseg.plugin.input_panel import InputPanel
from chromaseg.plugin.output import covering_note, move, object_features, refill, set_alone
from chromaseg.plugin.run import Run
from chromaseg.plugin.source import Layer
from chromaseg.plugin.workspace import Workspace


def _marks(objects: Layer, run: Run) -> Any:
    return objects.name, fingerprint(objects.data), run.given.source.layer.unique_id


class ObjectsLayer:
    """It is shown in place of the classes, for as long as it describes them."""

    def __init__(self, workspace: Workspace, inputs: InputPanel) -> None:
        self.workspace, self.inputs = workspace, inputs
        self._made: WeakKeyDictionary[Layer, Any] = WeakKeyDictionary()
        workspace.viewer.layers.events.removed.connect(self._removed)

    def _own(self, run: Run) -> Layer | None:
        """Return the layer of this image's earlier objects, unless the user has made it their own."""
        chosen = self.inputs.include.value, self.inputs.exclude.value
        for layer in reversed(self.workspace.viewer.layers):
            if (
                layer in self._made
                and layer not in chosen
                and self._made[layer] == _marks(layer, run)
            ):
                return layer
        return None

    def _removed(self, event: Any) -> None:
        if event.value in self._made and self.workspace.layer is not None:
            self.workspace.layer.visible = True

    def show(self, run: Run, image: Values, table: pd.DataFrame) -> None:
        workspace, source = self.workspace, run.given.source
        layers = workspace.viewer.layers
        data, features = source.to_layer(image), object_features(table, int(image.max()))
        if (layer := self._own(run)) is not None and refill(layer, [data]):
            set_alone(layer, features=features)
            move(layer, source)
            layers.selection.active = layer
        else:
            if layer is not None:
                layers.remove(layer)
            name = f"{source.layer.name} objects"
            layer = Labels(data, name=name, features=features, **source.placement())
            workspace.viewer.add_layer(layer)
        layer.editable = False
        self._made[layer] = _marks(layer, run)
        if workspace.layer is not None:
            workspace.layer.visible = False
            advice = (
                f"To correct an object, show {workspace.layer.name}, paint on it and measure again."
            )
            workspace.said.emit(" ".join([*covering_note(workspace.viewer, source), advice]), False)

    def hide(self) -> None:
        """Show the classes again."""
        workspace = self.workspace
        if workspace.run and (stale := self._own(workspace.run)) is not None:
            stale.visible = False
            if workspace.layer is not None:
                workspace.layer.visible = True
