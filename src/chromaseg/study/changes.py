"""Whether the files of an image are still those that its results came from."""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path

import xxhash

from chromaseg.files import COMPANION
from chromaseg.study.ledger import Record

# A larger image may be shared out over a cluster, and reading it here would take longer than that.
_MOST_READ = 1 << 30


def _parts(path: Path) -> list[Path]:
    return sorted(part for part in path.rglob("*") if part.is_file()) if path.is_dir() else [path]


def _stamp(path: Path) -> list[int]:
    found = [part.stat() for part in _parts(path)]
    return [sum(one.st_size for one in found), max((one.st_mtime_ns for one in found), default=0)]


def stamp(paths: Iterable[Path | None]) -> list[list[int] | None]:
    """Return the sizes and times of files or folders."""
    return [_stamp(path) if path else None for path in paths]


def content(path: Path) -> str | None:
    """Return what stays when a file is copied: a checksum, unless it is too large."""
    if _stamp(path)[0] > _MOST_READ:
        return None
    total = xxhash.xxh3_128()
    for part in _parts(path):
        total.update(part.relative_to(path).as_posix().encode(errors="replace"))
        with part.open("rb") as file:
            hashlib.file_digest(file, lambda: total)
    return total.hexdigest()


def contents(paths: Sequence[Path | None], before: list[list[int] | None]) -> list[str | None]:
    """Return the `content` of each file, unless they have changed since they had a `stamp`."""
    found = [content(path) if path else None for path in paths]
    return found if stamp(paths) == before else []


def changed(record: Record, paths: Sequence[Path | None]) -> list[int]:
    """List the places of those among an image's files that differ from what a record has."""
    # Records from before 0.8.0 know nothing of a companion file, which comes last.
    if (last := paths[-1]) and last.suffix == COMPANION and len(paths) == len(record["stamp"]) + 1:
        paths = paths[:-1]
    kept = zip_longest(paths, stamp(paths), record["stamp"], record.get("contents", ()))
    return [
        place
        for place, (path, now, then, known) in enumerate(kept)
        if now != then and not (path and known and known == content(path))
    ]


def likeness(path: Path) -> str:
    """Return what stays when an image is renamed: its size, its time and a part of its content."""
    size, time = _stamp(path)
    if path.is_dir():
        return f"{size} {time}"
    with path.open("rb") as file:
        file.seek(size // 2)
        return f"{size} {time} {zlib.crc32(file.read(1 << 16))}"


def former_names(records: Iterable[Record]) -> dict[str | None, str]:
    """Return the names of images by their `likeness`, and by their `content`."""
    return {
        mark: record["image"]
        for record in records
        for mark in (record.get("likeness"), *record.get("contents", ())[:1])
        if mark
    }
