"""Refusing a file by name: out of reach, damaged, or larger than can be held."""

import errno
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_PIXELS = 10**12
_ALWAYS_FITS = 2**25
# Decoding holds the stored form, the decoded form and a converted copy at once.
_COPIES = 3
_NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL, errno.ENAMETOOLONG)


class UnreadableError(ValueError):
    """A file, or a part of one, that cannot be read. The message names the place."""


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Turn whatever a decoder raises in this block into an error that names ``place``."""
    try:
        yield
    except UnreadableError:
        raise
    except Exception as error:
        raise unreadable(place, error) from error


def unreadable(place: object, cause: Exception) -> UnreadableError:
    """Return the error for a failure at ``place``."""
    return UnreadableError(f"Cannot read {place}: {str(cause) or type(cause).__name__}")


def is_there(path: Path) -> bool:
    """Like `Path.exists`, but neither a forbidden file nor a broken link passes for missing."""
    try:
        path.lstat()
    except OSError as error:
        if error.errno not in _NO_SUCH_FILE:
            raise
        return False
    return True


def check_pixels(shape: tuple[int, ...]) -> None:
    """Refuse an empty or impossibly large image. ``shape`` leaves out the channels."""
    size = " × ".join(f"{length:,}" for length in shape)
    if min(shape) < 1:
        raise ValueError(f"the image is empty ({size} pixels).")
    if math.prod(shape) > MAX_PIXELS:
        raise ValueError(
            f"its header claims {size} pixels, over the limit of 10^12. It is probably damaged."
        )


def fits_memory(nbytes: int) -> bool:
    """Whether ``nbytes`` of pixels can be decoded in one piece."""
    return nbytes < _ALWAYS_FITS or _COPIES * nbytes < _free_memory()


def check_memory(nbytes: int) -> None:
    """Refuse pixels that must be decoded in one piece and are too large for that."""
    if not fits_memory(nbytes):
        raise ValueError(
            f"it is too large for memory: decoding it in one piece needs about "
            f"{_COPIES * nbytes / 1e9:,.1f} GB, and {_free_memory() / 1e9:,.1f} GB is free. "
            "Convert it to a tiled TIFF or OME-Zarr, which are read tile by tile."
        )


def _free_memory() -> int:
    import psutil

    free = psutil.virtual_memory().available
    if sys.platform != "win32":
        import resource

        cap, _ = resource.getrlimit(resource.RLIMIT_AS)
        if cap != resource.RLIM_INFINITY:
            free = min(free, max(0, cap - psutil.Process().memory_info().vms))
    return free
