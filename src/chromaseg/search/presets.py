"""Settings for kinds of image. benchmarks/search_presets.py chooses them."""

from dataclasses import dataclass
from typing import Any

from chromaseg.settings import Settings


@dataclass(frozen=True)
class Preset:
    """Settings that suit one kind of image: ``segment(image, **preset.options)``."""

    name: str
    summary: str
    settings: Settings

    @property
    def options(self) -> dict[str, Any]:
        """The keywords for `chromaseg.segment`, in a new dict each time."""
        names = ("k", "metric", "representation", "smoothing")
        return {name: getattr(self.settings, name) for name in names}


PRESETS: dict[str, Preset] = {}
