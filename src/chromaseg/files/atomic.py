"""Writing a file or folder so that it appears complete or not at all."""

import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chromaseg.files import FilePath


@contextmanager
def atomic(path: FilePath) -> Iterator[Path]:
    """Yield a hidden path beside ``path``, and move what is written there to ``path`` on success.

    The temporary path does not exist yet, and ends in ".partial": name the format when saving.
    Missing parent folders are made. What a killed write left behind is removed first.
    """
    target = Path(path)
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise ValueError(f"{target} is a device or a pipe, which would be replaced. Give a file.")
    # A staging folder with a fixed name finds leftovers without listing a study's many files.
    # The unique name inside it keeps two writers of one target from publishing each other's work.
    # Both are short, since Windows limits a path to 260 characters.
    checksum = zlib.crc32(os.fsencode(target.name))
    staging = target.with_name(f".{checksum:08x}.partial")
    temporary = staging / f".{uuid.uuid4().hex[:8]}.partial"
    displaced = temporary.with_suffix(".old")
    try:
        remove(staging)
        staging.mkdir(parents=True, exist_ok=True)
        yield temporary
        if temporary.is_dir() and target.is_dir():
            target.rename(displaced)
        temporary.replace(target)
    except OSError as error:
        if error.filename is not None and staging.name not in str(error.filename):
            raise
        cause = error.strerror or str(error)
        raise OSError(error.errno, f"Cannot write {target}: {cause}") from error
    finally:
        with suppress(OSError):
            if displaced.exists() and not target.exists():
                displaced.rename(target)
            remove(temporary)
            remove(displaced)
            staging.rmdir()


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
