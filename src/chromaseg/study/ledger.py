"""What an output folder remembers of its run, so that the run can resume and nothing is lost."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chromaseg.files.atomic import atomic, remove
from chromaseg.files.limits import is_there
from chromaseg.files.tables import write_csv, write_rows
from chromaseg.notes import some_of

type Record = dict[str, Any]

OVERWRITE = "Choose another output folder, or overwrite it (--overwrite)."

_LOCK = "lock"
# The seconds that a run which has just been cancelled gets to end.
_PATIENCE = 2


def refuse_existing(paths: Iterable[Path], advice: str = OVERWRITE) -> None:
    if found := [path for path in paths if path.exists()]:
        others = f", with {some_of([path.name for path in found[1:]])}" * (len(found) > 1)
        raise ValueError(f"{found[0]} already exists{others}. {advice}")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _write(path: Path, record: Record) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(record, default=str) + "\n", "ascii")


@dataclass(frozen=True)
class Ledger:
    """The hidden folder of a run. An image is done once it has a record here."""

    out: Path

    @property
    def folder(self) -> Path:
        return self.out / ".chromaseg"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. One that never begins leaves nothing behind."""
        from filelock import FileLock, Timeout

        was_there, lock = self.out.exists(), FileLock(self.folder / _LOCK, mode=0o666)
        try:
            lock.acquire(_PATIENCE)
        except Timeout:
            raise ValueError(
                f"Another run is writing to {self.out}. Wait for it, or choose another output folder."
            ) from None
        except OSError:
            if not self.read_run():  # A finished study need not be writable.
                raise
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):
                if not self._contents():
                    shutil.rmtree(self.folder)
                if not was_there:
                    self.out.rmdir()

    def _contents(self) -> list[Path]:
        return [path for path in self.folder.iterdir() if path.name != _LOCK]

    def read_run(self) -> Record | None:
        path = self.folder / "run.json"
        try:
            return json.loads(path.read_bytes()) if path.exists() else None
        except ValueError:
            raise ValueError(f"{path} is damaged. {OVERWRITE}") from None

    def write_run(self, run: Record) -> None:
        _write(self.folder / "run.json", run)

    def clear(self) -> None:
        """Forget the run. Its settings go first, so that a half-cleared folder cannot resume."""
        (self.folder / "run.json").unlink(missing_ok=True)
        for path in self._contents():
            remove(path)

    def _path(self, name: str, suffix: str = ".jsonl") -> Path:
        return self.folder / "images" / f"{name}{suffix}"

    def claim(self, name: str, paths: Iterable[Path]) -> None:
        """Note that an image's files are about to be written, unless some are there from elsewhere."""
        mark = self._path(name, ".begun")
        if not mark.exists():
            refuse_existing(paths, "Move or delete it, and run again.")
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()

    def write(self, name: str, record: Record) -> None:
        """Store a record, and beside it the table of its objects if it has one."""
        if (objects := record.pop("objects")) is not None:
            objects.insert(0, "image", name)
            write_csv(self._path(name, ".csv"), objects)
        _write(self._path(name), record | {"image": name})
        self._path(name, ".begun").unlink(missing_ok=True)

    def forget(self, name: str) -> None:
        self._path(name).unlink()

    def read(self, name: str) -> Record | None:
        if not is_there(self._path(name)):
            return None
        with self._path(name).open("rb") as file, suppress(ValueError):
            if (record := json.loads(file.readline()))["image"] == name:
                return record
        raise ValueError(
            f"{self._path(name)} is damaged, or a stray copy. Delete it and any results of that name."
        )

    def names(self) -> list[str]:
        """List the images that are done."""
        images = self.folder / "images"
        return sorted(
            (folder / name).relative_to(images).as_posix().removesuffix(".jsonl")
            for folder, _, names in images.walk(on_error=_unless_missing)
            for name in names
            # macOS adds such files on other systems' drives.
            if name.endswith(".jsonl") and not name.startswith("._")
        )

    def records(self) -> Iterator[Record]:
        """Yield the records one at a time, so that memory does not grow with the study."""
        return (record for name in self.names() if (record := self.read(name)))

    def object_tables(self) -> Iterator[Path]:
        for record in self.records():
            table = self._path(name := record["image"], ".csv")
            # Studies from before 0.7.0 have their objects on the record's further lines.
            if "object_columns" in record:
                lines = self._path(name).read_bytes().splitlines()[1:]
                rows = ({"image": name, **json.loads(line)} for line in lines)
                write_rows(table, ["image", *record["object_columns"]], rows)
            elif "own_spacing" not in record and table.exists():
                # Before 0.9.0 the last column, on_edge, had Python's spelling.
                text = re.sub(rb",(True|False)\r\n", lambda end: end[0].upper(), table.read_bytes())
                with atomic(table) as temporary:
                    temporary.write_bytes(text)
            if not (table.exists() and table.stat().st_size):
                raise ValueError(
                    f"{table} is missing or empty. Delete the results of {name}, and run again."
                )
            yield table
