"""What an output folder remembers of its run, so that the run can resume and nothing is lost."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chromaseg.files.atomic import atomic
from chromaseg.study.inputs import STATE_FOLDER

Record = dict[str, Any]


def stamp(paths: Iterable[Path | None]) -> list[list[int] | None]:
    """Return what shows whether files have changed: their sizes and times."""
    stats = (path.stat() if path else None for path in paths)
    return [[stat.st_size, stat.st_mtime_ns] if stat else None for stat in stats]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_lines(path: Path, lines: Iterable[Any]) -> None:
    with atomic(path) as temporary, temporary.open("w", encoding="ascii") as file:
        file.writelines(json.dumps(line, default=str) + "\n" for line in lines)


@dataclass(frozen=True)
class Ledger:
    """The hidden folder of a run. An image is done once it has a record here."""

    out: Path

    @property
    def folder(self) -> Path:
        return self.out / STATE_FOLDER

    def read_run(self) -> Record | None:
        path = self.folder / "run.json"
        return json.loads(path.read_bytes()) if path.exists() else None

    def write_run(self, run: Record) -> None:
        _write_lines(self.folder / "run.json", [run])

    def clear(self) -> None:
        """Forget the run. Its settings go first, so that a half-cleared folder cannot resume."""
        (self.folder / "run.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, name: str) -> Path:
        return self.folder / "images" / f"{name}.jsonl"

    def write(self, name: str, record: Record) -> None:
        """Store a record on one line, followed by a line for each of its objects."""
        objects = iter(record.pop("objects"))
        first = next(objects, None)
        record |= {"image": name, "object_columns": list(first or ())}
        _write_lines(
            self._path(name),
            (line for lines in ([record], [first] if first else [], objects) for line in lines),
        )

    def read(self, name: str) -> Record | None:
        if not self._path(name).exists():
            return None
        with self._path(name).open("rb") as file:
            return json.loads(file.readline())

    def names(self) -> list[str]:
        """List the images that are done."""
        images = self.folder / "images"
        return sorted(
            path.relative_to(images).as_posix().removesuffix(".jsonl")
            for path in images.rglob("*.jsonl")
        )

    def records(self) -> Iterator[Record]:
        """Yield the records one at a time, so that memory does not grow with the study."""
        return (record for name in self.names() if (record := self.read(name)))

    def objects(self) -> Iterator[Record]:
        for name in self.names():
            with self._path(name).open("rb") as file:
                file.readline()
                yield from ({"image": name, **json.loads(line)} for line in file)
