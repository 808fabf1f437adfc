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


# There is none for fluorescence, because there were no masks to choose one by.
PRESETS = {
    preset.name: preset
    for preset in (
        Preset(
            "H&E",
            "The defaults: no other settings found nuclei clearly better.",
            Settings(4, "euclidean", "rgb"),
        ),
        Preset(
            "DAB",
            "Six smoothed clusters in HSV, which set brown nuclei apart from blue.",
            Settings(6, "euclidean", "hsv", smoothing=2.0),
        ),
        Preset(
            "blood smear",
            "Six lightly smoothed clusters in Lab. It finds nuclei as well as the defaults do.",
            Settings(6, "euclidean", "lab", smoothing=1.0),
        ),
        Preset(
            "leaf",
            "Whitened Lab, in which even small lesions get a cluster of their own.",
            Settings(6, "mahalanobis", "lab", smoothing=1.0),
        ),
        Preset(
            "photograph",
            "Smoothed and whitened Lab, which comes closer to the regions that people draw.",
            Settings(4, "mahalanobis", "lab", smoothing=2.0),
        ),
    )
}
