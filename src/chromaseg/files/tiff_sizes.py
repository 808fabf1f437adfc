"""The pixel size that a TIFF states."""

import json
import re
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPage, TiffPageSeries

from chromaseg.files.calibration import from_density, micrometres

# The formats whose own tags tifffile reads.
_MAKERS = ("philips", "bif", "trestle", "lsm", "ndpi")
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


def ome_pixels(file: TiffFile, series: TiffPageSeries) -> ElementTree.Element:
    """Return what OME's description says of the pixels of one image. It is empty without one."""
    images = ElementTree.fromstring(file.ome_metadata or "<none/>").findall("{*}Image")
    if len(images) == len(file.series):
        images = [images[file.series.index(series)]]
    named = [image for image in images if image.get("Name") == series.name] or images
    pixels = named[0].find("{*}Pixels") if named else None
    return ElementTree.Element("Pixels") if pixels is None else pixels


def json_notes(page: TiffPage) -> dict[str, Any]:
    """Return the description that tifffile wrote. It takes any text with "shape" for its own."""
    with suppress(ValueError):
        notes: dict[str, Any] = json.loads(page.shaped_description or "{}")
        if isinstance(notes.get("shape"), list):
            return notes
    return {}


def pixel_sizes(
    file: TiffFile, series: TiffPageSeries, ome: dict[str, str]
) -> dict[str, float | None]:
    page = series.keyframe
    if "PhysicalSizeX" in ome:
        return {
            axis: micrometres(
                ome.get(f"PhysicalSize{axis}"), ome.get(f"PhysicalSize{axis}Unit", "um")
            )
            for axis in "ZYX"
        }
    if page.is_svs and (stated := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description)):
        return dict.fromkeys("YX", micrometres(stated[1].replace(",", "."), "um"))
    if series.kind in _MAKERS and series.mpp:
        scales, units = series.coord_scales, series.coord_units
        return {axis: micrometres(abs(scales.get(axis, 0)), units.get(axis)) for axis in "ZYX"}
    density = {}
    for axis in "YX":
        pixels, length = page.tags.valueof(f"{axis}Resolution", (0, 1))[:2]
        density[axis] = pixels / length if length else 0
    notes = file.imagej_metadata or json_notes(page)
    unit = notes.get("unit")
    # ImageJ turns the dpi of any picture that it opens into a calibration in inches.
    if micrometres(1, unit) and unit != "inch":
        # Micro-Manager says "um" of a resolution in centimetres, and ImageJ allows for that.
        if (unit, page.resolutionunit) == ("um", RESUNIT.CENTIMETER) and density["X"] > 100:
            density = {axis: value / 1e4 for axis, value in density.items()}
            if file.is_micromanager and density["X"] == 1:  # It writes that for no size.
                return {}
        sizes = {axis: 1 / value if value else None for axis, value in density.items()}
        sizes["Z"] = abs(notes.get("spacing", 1))
        return {c: micrometres(sizes[c], notes.get(f"{c.lower()}unit", unit)) for c in "ZYX"}
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    return {axis: from_density(value, unit) for axis, value in density.items()}
