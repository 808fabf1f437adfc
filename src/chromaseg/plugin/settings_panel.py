"""The settings of a fit. Only those that go together are offered."""

from typing import Any

from magicgui.widgets import CheckBox, Container, FloatSpinBox, LineEdit, SpinBox
from psygnal import Signal

from chromaseg.image import ValueRange
from chromaseg.metrics import MAX_P, METRICS
from chromaseg.plugin.parts import Fold, choice, column, form, offer
from chromaseg.representations import REPRESENTATIONS
from chromaseg.search.presets import PRESETS
from chromaseg.settings import (
    MAX_K,
    Settings,
    default_representation,
    valid_metrics,
    valid_representations,
)
from chromaseg.spatial import MAX_SMOOTHING, SPATIAL_FEATURES

# Choices that a grey image takes away, and that come back with a colour image.
_BY_COLOR = "metric", "representation"


def _numbers(field: LineEdit) -> tuple[float, ...] | None:
    try:
        return tuple(float(part) for part in field.value.replace(",", " ").split()) or None
    except ValueError:
        raise ValueError(
            f"{field.label} takes numbers with spaces between them, not {field.value!r}."
        ) from None


class SettingsPanel:
    """Holds k, the metric and the representation, with the rarer options folded away."""

    changed = Signal()

    def __init__(self) -> None:
        default = Settings()
        self.preset = choice("Preset", "Settings that measured best for a kind of image.")
        self.k = SpinBox(
            value=default.k,
            min=1,
            max=MAX_K,
            tooltip="The number of clusters. Take a few more than you need, then merge.",
        )
        self.auto_k = CheckBox(
            text="auto", tooltip="Choose k from the image. The Refine tab plots why."
        )
        self.metric = choice("Metric", "How the difference between two colours is measured.")
        self.p = FloatSpinBox(
            label="p",
            value=default.p,
            min=1,
            max=MAX_P,
            step=0.5,
            tooltip="The exponent of the Minkowski distance.",
        )
        self.representation = choice("Representation", "The features that describe a pixel.")
        self.joined = [
            choice("Join with", "A further representation, side by side with the first.")
            for _ in range(2)
        ]
        self.spatial = {
            name: CheckBox(text=name, tooltip=entry.summary)
            for name, entry in SPATIAL_FEATURES.items()
        }
        self.smoothing = FloatSpinBox(
            label="Smoothing",
            min=0,
            max=MAX_SMOOTHING,
            step=0.5,
            tooltip="The sigma of a Gaussian, in pixels. It blurs thin fibres away.",
        )
        self.features = SpinBox(
            label="Features (0: all)",
            min=0,
            max=999,
            tooltip="Keep this many, the most varied. The Refine tab ranks them.",
        )
        self.standardize = CheckBox(
            text="Standardize features", tooltip="Divide each feature by its standard deviation."
        )
        self.white = LineEdit(
            label="White",
            tooltip="The incident light for optical density, such as 240 238 235. Empty for full scale.",
        )
        self.value_range = LineEdit(
            label="Value range", tooltip="The values of black and full scale, such as 0 4095."
        )
        self.value_range.native.setPlaceholderText("automatic")
        self.seed = SpinBox(
            label="Seed",
            value=default.seed,
            max=2**31 - 1,
            tooltip="The same seed gives the same result.",
        )

        counts: Any = Container(
            widgets=[self.k, self.auto_k], layout="horizontal", labels=False, label="Clusters (k)"
        )
        surroundings: Any = Container(
            widgets=list(self.spatial.values()), layout="horizontal", labels=False, label="Add"
        )
        counts.margins = surroundings.margins = (0, 0, 0, 0)
        self.more = form(
            *self.joined,
            surroundings,
            self.smoothing,
            self.features,
            self.standardize,
            self.white,
            self.value_range,
            self.seed,
        )
        self._main = form(self.preset, counts, self.metric, self.p, self.representation)
        self.fold = Fold("More options", self.more)
        self.native = column(self._main, self.fold)
        self._color, self._setting = True, False
        self._texts = "", ""
        self._for_color: dict[str, Any] = {}
        self.suit(color=True)
        for field in (
            *counts,
            *surroundings,
            self.metric,
            self.p,
            self.representation,
            *self.joined,
            self.smoothing,
            self.features,
            self.standardize,
            self.seed,
        ):
            field.changed.connect(self._edited)
        for line in self.white, self.value_range:
            line.native.editingFinished.connect(self._typed)
        self.preset.changed.connect(self._use_preset)

    def suit(self, color: bool) -> None:
        """Offer what is valid for a colour image, or for another, under the chosen metric."""
        switched, self._color = color != self._color, color
        if switched and not color:
            self._for_color = {name: getattr(self, name).value for name in _BY_COLOR}
        back = self._for_color if switched and color else {}
        offer(
            self.metric,
            [(name, name) for name in valid_metrics(color)],
            {name: entry.summary for name, entry in METRICS.items()},
        )
        with self.metric.changed.blocked():
            self.metric.value = back.get("metric", self.metric.value)
        metric = METRICS[self.metric.value]
        names = valid_representations(metric.name, color)
        tips = {name: entry.summary for name, entry in REPRESENTATIONS.items()}
        reset = (
            switched or not self.representation.choices or self.representation.value not in names
        )
        offer(self.representation, [(name, name) for name in names], tips)
        if reset:
            with self.representation.changed.blocked():
                self.representation.value = back.get("representation") or default_representation(
                    metric.name, color
                )
        for box in self.joined:
            names = [
                name for name in names if name not in self._parts()[: 1 + self.joined.index(box)]
            ]
            offer(box, [("nothing", None), *((name, name) for name in names)], tips)
        self.joined[1].visible = self.joined[0].value is not None
        free = metric.needs != "lab"
        for name, tick in self.spatial.items():
            tick.enabled = free and not (metric.needs and SPATIAL_FEATURES[name].signed)
        self.features.enabled = self.standardize.enabled = free
        self.k.enabled = not self.auto_k.value
        self.p.visible = metric.name == "minkowski"
        self.white.visible = self._takes_white()
        self.metric.tooltip = metric.summary
        self.representation.tooltip = tips[self.representation.value]
        usable = {name: one.summary for name, one in PRESETS.items()} if color else {}
        offer(self.preset, [("none", None), *((name, name) for name in usable)], usable)
        self.preset.visible = bool(usable)
        self.fold.note(
            {
                **dict.fromkeys([*self._parts()[1:], *self._spatial()], True),
                "smoothing": self.smoothing.value,
                "features": free and self.features.value,
                "standardize": free and self.standardize.value,
                "white": self._takes_white() and self.white.value.strip(),
                "value range": self.value_range.value.strip(),
                "seed": self.seed.value,
            }
        )

    def _spatial(self) -> list[str]:
        return [name for name, box in self.spatial.items() if box.value and box.enabled]

    def _parts(self) -> list[str]:
        parts = [self.representation.value]
        for box in self.joined:
            if not box.choices or box.value is None:
                break
            parts.append(box.value)
        return parts

    def _takes_white(self) -> bool:
        return "od" in self._parts() and not METRICS[self.metric.value].needs

    def _typed(self) -> None:
        """Qt also reports a field that was only entered and left."""
        if self._texts != (texts := (self.white.value, self.value_range.value)):
            self._texts = texts
            self._edited()

    def entered_range(self) -> Any:
        return _numbers(self.value_range)

    def _edited(self) -> None:
        self.suit(self._color)
        if not self._setting:
            with self.preset.changed.blocked():
                self.preset.value = None
            self.changed.emit()

    def _use_preset(self) -> None:
        if self.preset.value:
            self.set(PRESETS[self.preset.value].settings)
            self.changed.emit()

    def set(self, settings: Settings, auto_k: bool = False) -> None:
        """Show these settings, without saying that they changed."""
        self._setting = True
        self.metric.value = settings.metric
        parts = (
            settings.representation or default_representation(settings.metric, self._color)
        ).split("+")
        own = [part for part in parts if part in REPRESENTATIONS]
        for box, part in zip([self.representation, *self.joined], [*own, None, None], strict=False):
            box.value = part
        for name, tick in self.spatial.items():
            tick.value = name in parts
        self.auto_k.value = auto_k
        self.features.value = settings.features if isinstance(settings.features, int) else 0
        for name in ("k", "p", "smoothing", "standardize", "seed"):
            getattr(self, name).value = getattr(settings, name)
        self._setting = False

    def restore(self, settings: Settings, value_range: ValueRange | None, auto_k: bool) -> None:
        """Like `set`, for all that was entered for an earlier fit."""
        for field, numbers in (self.white, settings.white), (self.value_range, value_range):
            field.value = " ".join(f"{number:.15g}" for number in numbers or ())
        self._texts = self.white.value, self.value_range.value
        with self.preset.changed.blocked():
            self.preset.value = None
        self.set(settings, auto_k)
        self.suit(self._color)

    def options(self) -> dict[str, Any]:
        """Return the keywords for `chromaseg.segment`, less the rare ones that are at their default."""
        free, default = self.features.enabled, Settings()
        rare = {
            "p": self.p.value if self.metric.value == "minkowski" else default.p,
            "smoothing": self.smoothing.value,
            "features": self.features.value or None if free else None,
            "standardize": self.standardize.value and free,
            "white": _numbers(self.white) if self._takes_white() else None,
            "seed": self.seed.value,
            "value_range": _numbers(self.value_range),
        }
        return {
            "k": "auto" if self.auto_k.value else self.k.value,
            "metric": self.metric.value,
            "representation": "+".join([*self._parts(), *self._spatial()]),
            **{
                name: value for name, value in rare.items() if value != getattr(default, name, None)
            },
        }
