"""Which files a study covers, and the files of regions that go with each."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path, PurePath
from typing import NamedTuple

from chromaseg.files.limits import is_there
from chromaseg.files.reading import CONVERT, OTHER_SUFFIXES, SUFFIXES, grouped, is_image
from chromaseg.files.regions import is_geojson
from chromaseg.notes import INPUT_ERRORS, cause_of, some_of

_OWN_OUTPUTS = (".labels.tif", ".labels.zarr", ".overlay.png")
# Deleted files, copies and thumbnails, on drives, in macOS's archives and on the network.
_SYSTEM_FOLDERS = (
    "$recycle.bin",
    "system volume information",
    "lost+found",
    "__macosx",
    "#recycle",
    "#snapshot",
    "@eadir",
    "@recycle",
    "@recently-snapshot",
)
LABEL_SUFFIXES = (".tif", ".tiff", ".png", ".bmp", ".zarr")
_REGION_SUFFIXES = (".geojson", ".GeoJSON", *LABEL_SUFFIXES)


class Input(NamedTuple):
    """An image, and the name that its results go under: its path within the study."""

    path: Path
    name: str
    inner: str = ""
    """Its path within the folder that was given, unless another image has the same."""
    others: tuple[Path, ...] = ()
    """The further files that it is spread over."""


def _is_folder(path: Path) -> bool:
    return path.is_dir() and path.suffix.lower() != ".zarr"


def _is_field(folder: Path) -> bool:
    """Whether a folder is a Zarr image under another name, as in a plate."""
    is_group = (folder / ".zgroup").exists() or (folder / "zarr.json").exists()
    return is_group and not any(folder.glob("*.zarr"))


def _is_searched(path: Path) -> bool:
    return _is_folder(path) and not _is_field(path)


def _root_of(path: Path) -> Path:
    """Return the folder that an image is named from: for a field, that of its plate."""
    plates = (one for one in path.parents[:3] if one.suffix.lower() == ".zarr")
    return next(plates, path.parent) if path.is_dir() else path.parent


def walk(
    folder: Path, avoid: Collection[Path], suffixes: Collection[str] = SUFFIXES
) -> Iterator[Path]:
    # A link back to a folder that is being walked would count its images again.
    avoid = [*avoid, folder.resolve()]
    for entry in sorted(folder.iterdir()):
        if (
            entry.name.startswith(".")
            or entry.name.lower() in _SYSTEM_FOLDERS
            or entry.name.endswith(_OWN_OUTPUTS)
            or (entry.is_dir() and entry.resolve() in avoid)
            or entry in avoid
        ):
            continue
        if _is_folder(entry):
            yield from walk(entry, avoid, suffixes)
        elif entry.suffix.lower() in suffixes or not entry.exists():  # That may be a folder.
            yield entry


def _repeats(path: Path, found: Collection[Path]) -> bool:
    """Whether a file is a link to another that was found, or one of that other's results."""
    names = [path.name.removesuffix(suffix) for suffix in _OWN_OUTPUTS]
    originals = [path.resolve(), *(path.parent / name for name in names)]
    return any(other != path and other in found for other in originals)


def _without_masks(inputs: list[Input], place: Path) -> list[Input]:
    """Leave out the label images of a folder that holds images too."""
    images = (entry for entry in inputs if is_image(entry.path) and entry.path.exists())
    masks = {entry.path: sidecar(place, entry) for entry in images}
    for image, mask in masks.items():
        if mask and masks.get(mask) == image:
            raise ValueError(
                f"Either of {image} and {mask.name} may be the label image of the other. "
                "Keep label images in a folder of their own."
            )
    taken = set(masks.values())
    return [entry for entry in inputs if entry.path not in taken]


def names_among[P: PurePath](found: Mapping[P, P]) -> list[str]:
    """Name images by their paths below all the folders that they were found in, or else by drive."""
    first, roots = next(iter(found.values())), set(found.values())
    for common in first, *first.parents:
        if all(root.is_relative_to(common) for root in roots):
            return [path.relative_to(common).as_posix() for path in found]
    return ["/".join([*re.findall(r"[^\\:?]+", path.drive), *path.parts[1:]]) for path in found]


def find_inputs(
    paths: Sequence[Path], out: Path | None = None, sidecars: Collection[Path | None] = ()
) -> list[Input]:
    """List the images among files and in folders, without hidden files, results and ``sidecars``."""
    places = [path.resolve() for path in sidecars if path]
    skipped = [*places, out.resolve()] if out else places
    found: dict[Path, Path] = {}
    folders = 0
    for given in paths:
        # A link keeps its own name, so only the folder around it is resolved.
        path = given.resolve() if given.is_dir() else given.absolute().parent.resolve() / given.name
        if _is_searched(path):
            folders += 1
            found |= {image: path for image in walk(path, skipped) if image not in found}
        elif not is_geojson(path) and path.resolve() not in places:
            found.setdefault(path, _root_of(path))
    if not any(map(Path.exists, found)) and not any(map(is_there, found)):
        raise ValueError(
            f"There is no image at {', '.join(map(str, paths))}. Give image files, or folders with any of "
            f"{' '.join(SUFFIXES)}. {' '.join(unread_notes(paths))}".strip()
        )
    others = dict(grouped(path for path in found if not _repeats(path, found)))
    found = {path: found[path] for path in others}
    names = inner = [path.relative_to(root).as_posix() for path, root in found.items()]
    counts = Counter(map(str.casefold, inner))
    if folders > 1 or len(counts) < len(inner):
        names = names_among(found)
    inputs = [
        Input(path, name, own if counts[own.casefold()] == 1 else "", tuple(others[path]))
        for path, name, own in zip(found, names, inner, strict=True)
    ]
    for place in filter(_is_searched, places):
        inputs = _without_masks(inputs, place)
    return inputs


def unread_notes(paths: Sequence[Path], out: Path | None = None) -> Iterator[str]:
    """Yield a note if folders hold images in other formats, or in the folder for the results."""
    named = {path.resolve() for path in paths}
    folders = sorted(filter(_is_searched, named))
    others = (path for folder in folders for path in walk(folder, named, OTHER_SUFFIXES))
    if names := [path.name for path in others if path.exists()]:
        yield f"Passed over for their format: {some_of(names)}. {CONVERT}"
    inside = out and out.is_dir() and not named.isdisjoint(out.resolve().parents)
    if out and inside and (names := [path.name for path in walk(out, ())]):
        yield f"Passed over because they lie in the folder for the results: {some_of(names)}."


def none_usable(failed: Mapping[str, str]) -> ValueError:
    causes = [f"{name}: {cause}" for name, cause in failed.items()]
    return ValueError(f"No image could be used. {' '.join(causes[:3])}")


def first_usable[T](inputs: Sequence[Input], use: Callable[[Input], T]) -> T:
    """Return what ``use`` makes of the first image that it does not refuse."""
    failed = {}
    for entry in inputs:
        try:
            return use(entry)
        except INPUT_ERRORS as error:
            failed[entry.name] = cause_of(error)
    raise none_usable(failed)


def sidecar(
    place: Path | None, entry: Input, suffixes: Sequence[str] = _REGION_SUFFIXES
) -> Path | None:
    """Return the file in a folder that goes with an image's name, or ``place`` if that is a file."""
    if place is None or not _is_searched(place):
        return place
    for name in filter(None, dict.fromkeys([entry.name, entry.inner])):
        stem = str(Path(name).with_suffix(""))
        owners = dict.fromkeys([name, stem, stem.removesuffix(".ome")])
        for own, suffix in product(owners, dict.fromkeys([*suffixes, *map(str.upper, suffixes)])):
            path = place / f"{own}{suffix}"
            if is_there(path) and not (path.exists() and path.samefile(entry.path)):
                return path
    return None
