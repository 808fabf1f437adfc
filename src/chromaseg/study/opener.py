"""Opening an image of a study, with its regions, as the options say."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from chromaseg.files.arranging import MAYBE_CHANNELS
from chromaseg.files.reading import open_image
from chromaseg.files.regions import OTHER_REGIONS, REGION_FORMATS, read_exclusions, read_regions
from chromaseg.image import Image, ValueRange
from chromaseg.measurements.subject import Regions
from chromaseg.notes import some_of
from chromaseg.picking import picked
from chromaseg.pixels import Pixels, as_pixels, checked_range, checked_spacing, with_sizes
from chromaseg.study.inputs import Input, sidecar, unread_notes, walk

_STACKS = {"volume": 3, "frames": 2}
"""How many axes of each are space."""


def _with_channels(image: Image, axis: int) -> Image:
    """Take an axis for channels. A volume stays one, unless that is an axis of its own."""
    ndim = len(image.data.shape)
    space = 3 if image.spatial_ndim == 3 and axis % ndim < ndim - 3 else 2
    spacing = image.spacing and image.spacing[-space:]
    return replace(
        image, channel_axis=axis, rgb=False, axes=None, spatial_ndim=space, spacing=spacing
    )


@dataclass(frozen=True)
class Opener:
    """How the images of a study are opened.

    ``regions`` and ``exclude`` are each a GeoJSON file or a label image that serves every image, or
    a folder that has one under each image's name.
    """

    regions: Path | None = None
    exclude: Path | None = None
    pixel_size: float | None = None
    value_range: ValueRange | None = None
    channel_axis: int | None = None
    z_step: float | None = None
    rgb: bool | None = None
    channels: tuple[str, ...] | None = None
    stack: str | None = None

    def __post_init__(self) -> None:
        checked_range(self.value_range)
        if self.stack is not None and self.stack not in _STACKS:
            raise ValueError(f"The stack must be {' or '.join(_STACKS)}, not {self.stack!r}.")
        for place in self.regions, self.exclude:
            if place and not place.exists():
                raise ValueError(f"There is no file or folder {place}.")
        for size in self.pixel_size, self.z_step:
            if size is not None and not 0 < size < math.inf:
                raise ValueError(f"A pixel size or Z step must be above 0, not {size!r}.")

    def sidecars(self, entry: Input) -> list[Path | None]:
        """Return the files of an image's regions and of its exclusions."""
        return [sidecar(self.regions, entry), sidecar(self.exclude, entry)]

    def files(self, entry: Input) -> list[Path | None]:
        """Return all that an image's results depend on: it, its `sidecars`, and its further files."""
        return [entry.path, *self.sidecars(entry), *entry.others]

    def notes(
        self, inputs: Sequence[Input], paths: Sequence[Path], out: Path | None = None
    ) -> tuple[str, ...]:
        """Return notes on the images and exclusions that `find_inputs` has found no use for."""
        return *unread_notes(paths, out), *self._exclusion_notes(inputs)

    def _exclusion_notes(self, inputs: Sequence[Input]) -> Iterator[str]:
        """Yield notes if some images have no exclusions, and so may have missed theirs."""
        if not self.exclude or all(found := [sidecar(self.exclude, entry) for entry in inputs]):
            return
        lacking = (entry for entry, own in zip(inputs, found, strict=True) if not own)
        others = (sidecar(self.exclude, entry, (".json", *OTHER_REGIONS)) for entry in lacking)
        if unread := [path.name for path in others if path]:
            yield f"These were not used as exclusions: {some_of(unread)}. {REGION_FORMATS}"
        elif not any(found):
            yield f"Nothing was excluded: no file in {self.exclude} is named after an image."
        used = {*found, *(path for entry in inputs for path in (entry.path, *entry.others))}
        kinds = {path.suffix.lower() for path in found if path}
        avoid = [self.regions] if self.regions else []
        if spare := [path for path in walk(self.exclude, avoid, kinds) if path not in used]:
            names = some_of([path.relative_to(self.exclude).as_posix() for path in spare])
            yield f"These exclusions are named after none of the images, and were not used: {names}."

    def _whole(self, image: Image) -> Pixels:
        """Return a file's image with the axes, channels and sizes of the options."""
        if self.channel_axis is not None or self.z_step or self.stack:
            image = replace(image, notes=tuple(one for one in image.notes if one != MAYBE_CHANNELS))
        if self.channel_axis is not None and image.channel_axis is None:
            image = _with_channels(image, self.channel_axis)
        if self.channels:
            image = picked(image, self.channels)
        image = replace(image, rgb=self.rgb or image.rgb)
        pixels = as_pixels(image, value_range=self.value_range)
        space = self._space(pixels)
        own = (*[math.nan] * space, *(pixels.spacing or ()))[-space:]
        if space != pixels.spatial_ndim:
            image = replace(image, spatial_ndim=space, axes=None, spacing=None)
            pixels = as_pixels(image, value_range=self.value_range)
        sizes = with_sizes(own, self.pixel_size, self.z_step)
        return replace(pixels, spacing=checked_spacing(sizes, space))

    def _space(self, pixels: Pixels) -> int:
        """Return how many axes are space. A Z step makes slices of pages that a file does not name."""
        if len(pixels.shape) > 2 and self.stack:
            return _STACKS[self.stack]
        if self.z_step is None or not len(pixels.shape) > pixels.spatial_ndim == 2:
            return pixels.spatial_ndim
        if (pixels.image.axes or "").rstrip("C")[-3:-2] == "T":
            raise ValueError("A Z step was given, but this is a time series.")
        return 3

    def open(self, entry: Input) -> tuple[Pixels, Regions | None]:
        """Return an image with all but its regions masked, and those regions."""
        pixels = self._whole(open_image(entry.path))
        included, excluded = self.sidecars(entry)
        if self.regions and not included:
            raise ValueError(
                f"{self.regions} has no regions for it. Add {entry.name}.geojson, or a label "
                "image of that name."
            )
        regions = None
        if included:
            mask, regions = read_regions(included, pixels.shape)
            pixels = pixels.masked(mask)
        if excluded:
            pixels = pixels.masked(read_exclusions(excluded, pixels.shape))
        return pixels, regions

    def refuse_needed(self, inputs: Sequence[Input], doomed: Collection[Path]) -> None:
        """Refuse to replace an image, or a file of its regions."""
        files = (path for entry in inputs for path in self.files(entry)) if doomed else ()
        needed = {path.resolve() for path in files if path}
        for path in doomed:
            if path.resolve() in needed:
                raise ValueError(f"{path} is an input, and would be replaced. Copy it elsewhere.")

    def pixels(self, entry: Input) -> Pixels:
        return self.open(entry)[0]
