"""Opening a TIFF, and finding which of its images is meant and which files hold that."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPageSeries, tiffcomment

from chromaseg.files import COMPANION
from chromaseg.files.arranging import is_side_image, larger_overview, separate_images
from chromaseg.files.tiff_sizes import json_notes
from chromaseg.files.tiff_tiles import strictly

# How Ventana and Trestle state that stored tiles overlap.
_OVERLAP = re.compile(r'Overlap[XY]="-?[1-9]|OverlapsXY=[0 ]*[1-9]')
# Pixels per centimetre, or 5 µm. Leica's photograph has about 16 µm, and a scan at 5× has 2.
_FINEST_MACRO = 2000


def _companion(file: TiffFile) -> Path | None:
    """Return the file that has the description of an OME-TIFF, if that is another."""
    if "BinaryOnly" not in (xml := file.ome_metadata or ""):
        return None
    link = ElementTree.fromstring(xml).find("{*}BinaryOnly")
    name = "" if link is None else Path(link.get("MetadataFile", "")).name
    return Path(file.filehandle.path).with_name(name) if name else None


def _own_part(xml: str, file: TiffFile) -> str:
    """Leave out the images that lie wholly in other files, each of which tifffile would open."""
    root = ElementTree.fromstring(xml)

    def is_foreign(image: ElementTree.Element) -> bool:
        links = [plane.find("{*}UUID") for plane in image.iterfind("{*}Pixels/{*}TiffData")]
        return bool(links) and not any(
            link is None or link.get("FileName") == file.filename or link.text == root.get("UUID")
            for link in links
        )

    count, root[:] = len(root), [part for part in root if not is_foreign(part)]
    shorter = len(root) < count and root.find("{*}Image") is not None
    return ElementTree.tostring(root, "unicode") if shorter else xml


@contextmanager
def _open_with_companion(path: Path) -> Iterator[tuple[TiffFile, Path | None]]:
    with ExitStack() as stack:
        stack.enter_context(strictly())
        file = stack.enter_context(TiffFile(path))
        if (other := _companion(file)) and other.exists():
            xml = (
                tiffcomment(other)
                if ".tif" in other.suffix.lower()
                else other.read_text("utf-8-sig")
            )
            described = stack.enter_context(TiffFile(path, omexml=_own_part(str(xml), file)))
            file = described if _own_series(described) else file
        elif (xml := file.ome_metadata) and (own := _own_part(xml, file)) != xml:
            file = stack.enter_context(TiffFile(path, omexml=own))
        if (
            file.is_shaped
            and file.pages.first.description[:1] == "{"
            and not json_notes(file.pages.first)
        ):
            file = stack.enter_context(TiffFile(path, is_shaped=False))
        if not file.series:
            raise ValueError("it holds no image, so it is damaged or cut short.")
        if file.is_shaped and len(file.series) == len(file.pages) > 1:
            # tifffile describes each appended page as an image, where a viewer shows a stack.
            file = stack.enter_context(TiffFile(path, is_shaped=False))
        yield file, other


@contextmanager
def open_tiff(path: Path) -> Iterator[TiffFile]:
    with _open_with_companion(path) as (file, _):
        yield file


def _files_of(series: TiffPageSeries) -> set[Path]:
    pages = series if series.is_multifile else [series.keyframe]
    return {Path(page.parent.filehandle.path) for page in pages if page and page.parent}


def _own_series(file: TiffFile) -> list[int]:
    """List the images that have pixels in this very file."""
    path = Path(file.filehandle.path)
    return [number for number, series in enumerate(file.series) if path in _files_of(series)]


def _is_photograph(series: TiffPageSeries, file: TiffFile) -> bool:
    """Whether an image is a picture of the slide or its label. Leica does not name those."""
    coarse = file.is_scn and series.keyframe.resolution[0] < min(
        _FINEST_MACRO, max(other.keyframe.resolution[0] for other in file.series) / 2
    )
    return coarse or is_side_image(series.name)


def _is_beside(series: TiffPageSeries, file: TiffFile) -> bool:
    """Whether an image is such a picture, a thumbnail or a mask."""
    return series.keyframe.is_reduced or series.keyframe.is_mask or _is_photograph(series, file)


def main_image(file: TiffFile) -> tuple[int, tuple[str, ...]]:
    """Return the number of the series to read, and what the user should know of that choice."""
    every, path = file.series, Path(file.filehandle.path)
    own = _own_series(file) or [0]
    proper = [number for number in own if not _is_beside(every[number], file)]
    # Some programs mark the full image as reduced.
    first = [] if proper and _is_photograph(every[own[0]], file) else own[:1]
    chosen = max([*first, *proper[:1]], key=lambda number: every[number].size)
    page = every[chosen].keyframe
    stitchable = file.is_bif or page.software.startswith("MedScan")
    if stitchable and _OVERLAP.search(f"{page.description} {page.tags.valueof('XMP', '')}"):
        raise ValueError("its tiles overlap. Stitch them first, as `vips openslideload` does.")
    notes = separate_images(path, len({chosen, *proper}))
    notes += larger_overview(path, every[own[0]], every[chosen])
    if other := _companion(file):
        notes += (
            f"{other.name}, which describes the axes of {path.name}, is missing or does not name it.",
        )
    if file.is_mmstack and "R" in every[chosen].axes:
        notes += (f"All the stage positions that were taken with {path.name} are read, as frames.",)
    return chosen, notes


def file_sets(path: Path) -> dict[Path, set[Path]]:
    """Return, for a TIFF and any that it names, all the files that hold or describe its image."""
    with _open_with_companion(path) as (file, other):
        sets = [_files_of(series) for series in file.series if not _is_beside(series, file)]
    if other and other.suffix == COMPANION and other.exists():
        sets = [{*files, other} for files in sets]
    return {one: files for files in reversed(sets) for one in files}
