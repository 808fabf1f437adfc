"""Whether the files of an image are still those that its results came from."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path

import xxhash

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


def content(path: Path) -> str:
    """Return what stays when a file is copied or renamed: a checksum or, if it is large, its stamp."""
    if (found := _stamp(path))[0] > _MOST_READ:
        return str(found)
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
    kept = zip_longest(paths, stamp(paths), record["stamp"], record.get("contents", ()))
    return [
        place
        for place, (path, now, then, known) in enumerate(kept)
        if now != then and not (path and known and known == content(path))
    ]


class Renames:
    """Finds images whose results stand under another name."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._names = {
            (record.get("contents") or [str(record["stamp"][0])])[0]: record["image"]
            for record in records
        }

    def former_name(self, path: Path) -> str | None:
        if not self._names:
            return None
        return self._names.get(content(path)) or self._names.get(str(_stamp(path)))
