"""Which layer shows a new run, and what becomes of the layers of earlier ones."""

from typing import Any

from chromaseg.model import Model
from chromaseg.plugin.output import (
    Colors,
    bring_forward,
    insert,
    is_opaque,
    move,
    new_layer,
    overlapping,
    refill,
    restyle,
)
from chromaseg.plugin.run import Run
from chromaseg.plugin.shown import Shown
from chromaseg.plugin.source import Layer, Source


class Placer:
    """Keeps the dock's layers. In its methods, ``shown`` is the current run on its layer."""

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.layer: Layer | None = None
        self.left: list[Shown] = []
        """The earlier runs whose layers are still there."""

    def last_shown(self, shown: Shown | None, source: Source, model: Model) -> Shown | None:
        latest_first = filter(None, [shown, *reversed(self.left)])
        return next((one for one in latest_first if one.is_of(source, model)), None)

    def leave(self, shown: Shown | None) -> None:
        self.left += filter(None, [shown])
        self.layer = None

    def forget(self, layer: Layer) -> None:
        self.left = [
            one for one in self.left if layer not in (one.layer, *one.run.given.source.layers)
        ]

    def place(self, run: Run, shown: Shown | None, colors: Colors) -> None:
        """Update the widget's own layer on the same image if nothing is lost by that, or add one."""
        source, model = run.given.source, run.result.model
        last = self.last_shown(shown, source, model)
        back = last and last.layer is not self.layer and (last.named or last.is_painted_as(run))
        mine = [last, shown] if back else [shown]
        free = [one.layer for one in mine if one and one.yields_to(run)]
        self.left = [
            one
            for one in (*self.left, shown)
            if one and one.layer not in free and not one.is_of(source, model)
        ]
        if free and refill(free[0], run.levels):
            earlier, self.layer = self.layer, free.pop(0)
            restyle(self.layer, source, model, colors)
            move(self.layer, source)
            if self.layer is not earlier:
                bring_forward(self.viewer, self.layer)
        else:
            self.layer = new_layer(source, run.levels, model, colors)
        for layer in free:
            self.viewer.layers.remove(layer)
        if self.layer not in self.viewer.layers:
            insert(self.viewer, self.layer, source)

    def uncover(self, source: Source) -> None:
        """Hide the classes of other images, where they would show through those of this one."""
        over = overlapping(self.viewer, source, below=not any(map(is_opaque, source.layers)))
        for one in self.left:
            if one.layer in over and one.run.given.source.layer not in source.layers:
                one.layer.visible = False
