"""The tab with plots that explain the clusters, and with the clean-up."""

from functools import partial
from typing import Any

from magicgui.widgets import FloatSpinBox, SpinBox
from napari.utils.theme import get_theme
from qtpy.QtWidgets import QLabel, QSizePolicy

from chromaseg.cleanup import MAX_MAJORITY
from chromaseg.image import MICROMETRES, PIXELS
from chromaseg.jit import Bytes
from chromaseg.plugin.parts import attempt, choice, form, offer, page, pixmap, text
from chromaseg.plugin.plots import PLOTS, render
from chromaseg.plugin.workspace import Workspace

_PLOT_HEIGHT = 240


class RefineTab:
    """Plots the current result, and edits its clean-up."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.kind = choice("Plot", "What to show of the current result.", list(PLOTS))
        self.plot = QLabel("Segment an image to see its colours here.")
        self.plot.setFixedHeight(_PLOT_HEIGHT)
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.majority = SpinBox(
            label="Majority filter",
            max=MAX_MAJORITY,
            tooltip="Each pixel takes the commonest class within this radius. It erases thin fibres.",
        )
        self.fill_holes = FloatSpinBox(
            label="Fill holes up to",
            max=1e12,
            step=1,
            tooltip="Holes up to this size join the class around them.",
        )
        self.min_size = FloatSpinBox(
            label="Smallest object",
            max=1e12,
            step=1,
            tooltip="Smaller objects join the class that they border most.",
        )
        self.split = FloatSpinBox(
            label="Split objects",
            max=1e6,
            step=1,
            tooltip="Count touching objects apart if their centres are this far from each other.",
        )
        self.target = choice(
            "Objects of", "The class that is filled, sieved, split, counted and outlined."
        )
        self.unit = choice(
            "Sizes in", "The unit of the three sizes. Their numbers stay.", [MICROMETRES, PIXELS]
        )
        self._sizes = {
            name: getattr(self, name) for name in ("majority", "fill_holes", "min_size", "split")
        }
        self._form = form(self.target, *self._sizes.values(), self.unit)
        self._plot_form = form(self.kind)
        self.native = page(
            self._plot_form, self.plot, text("Clean-up, which is saved with the model:"), self._form
        )
        self.unit.visible = False
        self._plotted: Any = None
        self._filling, self._preferred = False, MICROMETRES
        self.unit.changed.connect(self._prefer)
        for field in (*self._sizes.values(), self.target, self.unit):
            field.changed.connect(self._entered)
        for field in self.fill_holes, self.min_size, self.split:
            field.native.setDecimals(2)
            field.native.setSpecialValueText("off")
        self.kind.changed.connect(self.draw)
        workspace.changed.connect(self.refresh)
        self.refresh()

    def _unit(self) -> str:
        run, model = self.workspace.run, self.workspace.model
        if model and model.cleanup.has_sizes:
            return model.cleanup.unit
        return self._preferred if run and run.result.pixels.spacing else PIXELS

    def _prefer(self, unit: str) -> None:
        if not self._filling:
            self._preferred = unit

    def _entered(self) -> None:
        if not self._filling:
            attempt(self.workspace, self._edit)
            self._fill()  # A value that was refused does not stay.

    def _edit(self) -> None:
        sizes = {name: field.value for name, field in self._sizes.items()}
        model, classes = self.workspace.current_model(), self.target.value
        self.workspace.edit(model.with_cleanup(**sizes, classes=classes, unit=self.unit.value))

    def refresh(self) -> None:
        self._fill()
        self.draw()

    def _fill(self) -> None:
        run, model = self.workspace.run, self.workspace.model
        self._form.enabled = run is not None
        if run and model:
            self._filling = True
            chosen = model.cleanup.classes
            groups = dict.fromkeys([(), *((name,) for name in model.class_names), chosen])
            offer(
                self.target,
                [(", ".join(group) or "all counted classes", group) for group in groups],
            )
            self.target.value = chosen
            unit, power = self._unit(), "³" if run.result.pixels.spatial_ndim == 3 else "²"
            self.unit.value = unit
            self.unit.visible = bool(run.result.pixels.spacing)
            area = unit if unit == PIXELS else unit + power
            # Setting a field, even to what it has, would erase what is being typed in it.
            for name, field in self._sizes.items():
                if field.value != (value := getattr(model.cleanup, name)):
                    field.value = value
            for field, suffix in (self.fill_holes, area), (self.min_size, area), (self.split, unit):
                if field.native.suffix() != f" {suffix}":
                    field.native.setSuffix(f" {suffix}")
            self._filling = False

    def draw(self) -> None:
        """Plot the current result, if the plot is in view and out of date."""
        run = self.workspace.run
        if not run or not self.plot.isVisible():
            return
        ink = get_theme(self.workspace.viewer.theme).text.as_hex()
        wanted = self.kind.value, ink, run.result.model, run.given.arrays, run.given.selection.state
        if wanted == self._plotted:
            self.workspace.runner.cancel("plot")
        else:
            size = (max(200, self.plot.width() - 16), _PLOT_HEIGHT)
            density = self.plot.devicePixelRatioF()
            self.workspace.runner.start(
                "plot",
                partial(render, self.kind.value, run.result, size, density, ink),
                partial(self._show, wanted, density),
            )

    def _show(self, plotted: Any, density: float, picture: Bytes) -> None:
        image = pixmap(picture)
        image.setDevicePixelRatio(density)
        self.plot.setPixmap(image)
        self._plotted = plotted
