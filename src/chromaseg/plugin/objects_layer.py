"""The layer that shows the objects which were measured."""

from typing import Any

import pandas as pd
from napari.layers import Labels

from chromaseg.fingerprints import fingerprint
from chromaseg.jit import Values
from chromaseg.plugin.input_panel import InputPanel
from chromaseg.plugin.output import (
    bring_forward,
    covering_note,
    move,
    object_features,
    refill,
    set_alone,
)
from chromaseg.plugin.run import Run
from chromaseg.plugin.source import Layer
from chromaseg.plugin.workspace import Workspace


def _marks(objects: Layer) -> Any:
    return objects.name, fingerprint(objects.data)


class ObjectsLayer:
    """It is shown in place of the classes, for as long as it describes them."""

    def __init__(self, workspace: Workspace, inputs: InputPanel) -> None:
        self.workspace, self.inputs = workspace, inputs
        self._made: dict[Any, tuple[Layer, Any]] = {}
        """For each image, its layer of objects as that was made."""
        self._in_place: tuple[Any, Layer | None] = None, None
        """The image whose objects are shown, and the classes that they hide."""
        workspace.viewer.layers.events.removed.connect(self._removed)

    def _own(self, image: Any) -> Layer | None:
        """Return the layer of an image's objects, unless the user has made it their own."""
        layer, marks = self._made.get(image, (None, None))
        chosen = None, self.inputs.include.value, self.inputs.exclude.value
        return layer if layer not in chosen and marks == _marks(layer) else None

    def _removed(self, event: Any) -> None:
        image, classes = self._in_place
        if event.value is classes:
            self._in_place = image, None
        elif event.value is self._own(image):
            self.hide()
        self._made = {key: made for key, made in self._made.items() if made[0] is not event.value}

    def show(self, run: Run, image: Values, table: pd.DataFrame) -> None:
        workspace, source = self.workspace, run.given.source
        layers, key = workspace.viewer.layers, source.layer.unique_id
        data, features = source.to_layer(image), object_features(table, int(image.max()))
        if (layer := self._own(key)) is not None and refill(layer, [data]):
            set_alone(layer, features=features)
            move(layer, source)
            bring_forward(workspace.viewer, layer)
        else:
            if layer is not None:
                layers.remove(layer)
            name = f"{source.layer.name} objects"
            layer = Labels(data, name=name, features=features, **source.placement())
            workspace.viewer.add_layer(layer)
        layer.editable = False
        self._made[key], self._in_place = (layer, _marks(layer)), (key, workspace.layer)
        if workspace.layer is not None:
            workspace.layer.visible = False
            advice = (
                f"To correct an object, show {workspace.layer.name}, paint on it and measure again."
            )
            workspace.said.emit(" ".join([*covering_note(workspace.viewer, source), advice]), False)

    def hide(self) -> None:
        """Show the classes again."""
        (image, classes), self._in_place = self._in_place, (None, None)
        if (stale := self._own(image)) is not None:
            stale.visible = False
            if classes is not None:
                classes.visible = True
