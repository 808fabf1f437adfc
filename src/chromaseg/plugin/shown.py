"""A run on its layer, where the user may have painted."""

from typing import NamedTuple

from chromaseg.fingerprints import Fingerprint, fingerprint
from chromaseg.jit import Bytes
from chromaseg.model import Model
from chromaseg.plugin.output import layer_name
from chromaseg.plugin.run import Input, Run
from chromaseg.plugin.source import Layer, Source, levels_of


class Shown(NamedTuple):
    run: Run
    layer: Layer

    @property
    def layer_print(self) -> Fingerprint:
        return fingerprint(levels_of(self.layer)[0])

    @property
    def painted(self) -> bool:
        """Whether the user has changed the layer."""
        replaced = levels_of(self.layer)[0] is not self.run.levels[0]
        return replaced or self.layer_print != self.run.unpainted_print

    @property
    def named(self) -> bool:
        """Whether the layer has the name that it was given, and not one of the user's."""
        return str(self.layer.name).startswith(layer_name(self.run.given.source))

    def to_carry(self, given: Input) -> Bytes | None:
        """Return a copy of the layer's data if it has paint for an image, even such as a merge hides."""
        has_paint = self.run.paint is not None or self.painted
        return levels_of(self.layer)[0].copy() if has_paint and self.run.has_image(given) else None

    def is_of(self, source: Source, model: Model) -> bool:
        """Whether it shows this image under the clusters of this model."""
        run = self.run
        return run.given.source.layer is source.layer and run.result.model.points is model.points

    def is_painted_as(self, run: Run) -> bool:
        """Whether the layer has paint, and with it the very labels of another run."""
        return self.painted and self.layer_print == fingerprint(run.levels[0])

    def yields_to(self, run: Run) -> bool:
        """Whether the layer can show another run without any loss."""
        return (
            self.run.given.source.layer is run.given.source.layer
            and (not self.painted or self.layer_print == run.replaced_print)
            and self.layer not in run.needs
        )
