"""Opening an image file of any supported format."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chromaseg.files import COMPANION, FilePath
from chromaseg.files.limits import blame
from chromaseg.image import Image
from chromaseg.notes import warn
from chromaseg.tiles import CHUNK_SIDE, as_dask

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
_TIFFS = (".tif", ".tiff", ".btf", ".tf8")
SUFFIXES = (*PICTURES, *_TIFFS, ".svs", ".ndpi", ".qptiff", ".scn", ".bif", ".zarr")

# These hold only a preview, as JPEG or TIFF. The slide lies in a folder beside them.
_PREVIEWS = (".mrxs", ".vsi")
OTHER_SUFFIXES = (
    *_PREVIEWS,
    *(".czi", ".nd2", ".lif", ".ims", ".oib", ".oif", ".oir", ".zvi", ".lsm", ".stk", ".dv"),
    *(".dcm", ".jp2", ".isyntax", ".vms", ".kfb", ".heic", ".jfif"),
)
"""Those of images that a folder is not searched for."""
CONVERT = "Convert to OME-TIFF first, as with Bio-Formats or QuPath."


def is_image(path: FilePath) -> bool:
    """Whether the name is that of a supported file or OME-Zarr folder."""
    return Path(path).suffix.lower() in SUFFIXES


def grouped(paths: Iterable[Path]) -> Iterator[tuple[Path, list[Path]]]:
    """Yield the first file of each image, with any others that OME or Micro-Manager spread it over."""
    sets: dict[Path, set[Path]] = {}
    covered: set[Path] = set()
    for path in paths:
        if (real := path.resolve()) not in sets and path.suffix.lower() in _TIFFS:
            from chromaseg.files.tiff_series import file_sets

            with suppress(ValueError), blame(path):  # Reading it will say what is wrong.
                sets |= file_sets(path)
        if real not in covered:
            covered.update(others := sets.get(real, set()) - {real})
            yield path, sorted(others, key=lambda other: (other.suffix == COMPANION, other))


def read(path: FilePath) -> Image:
    """Open an image as a viewer shows it, with its axes and pixel size.

    Axes come as frames, Z, Y, X, channels; those of length 1 are dropped, Y and X aside.
    Slides, tiled TIFF, OME-Zarr and large stacks are lazy: ``data`` is a dask array and
    ``levels`` holds the pyramid.

    Raises
    ------
    FileNotFoundError
        If nothing is at ``path``.
    ValueError
        If the file is damaged, unsupported or too large. The message names it.
    """
    image = open_image(Path(path))
    warn(image.notes)
    return with_dask(image)


def with_dask(image: Image) -> Image:
    """Return an opened image whose lazy data can be computed with."""
    if not image.levels:
        return image
    chunks = tuple({"Y": CHUNK_SIDE, "X": CHUNK_SIDE, "C": -1}.get(c, 1) for c in image.axes or "")
    return replace(image, data=as_dask(image.data, chunks))


def open_image(path: Path, labels: bool = False) -> Image:
    """Like `read`, but lazy data can only be sliced. That spares importing dask.

    ``labels`` asks for the numbers of a label image, where its colours are only for display.
    """
    path.stat()
    with blame(path):
        if path.suffix.lower() in _PREVIEWS:
            raise ValueError(f"only a preview of such a slide could be read. {CONVERT}")
        if path.is_dir():
            from chromaseg.files.ome_zarr import read_ome_zarr

            return read_ome_zarr(path)
        with path.open("rb") as file:
            byte_order = file.read(2)
        if byte_order in (b"II", b"MM"):
            from chromaseg.files.tiff import read_tiff

            return read_tiff(path, labels)
        from chromaseg.files.pictures import read_picture

        return read_picture(path, labels)
