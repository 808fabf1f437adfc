"""How kernels are compiled: on first use, cached on disk, and free of the GIL.

Kernels are serial and allocate nothing. `parallel` spreads them over threads, because numba's own
threading aborts under its workqueue layer when two threads use it.
"""

import logging
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

from chromaseg.progress import is_watched, report

type Floats = NDArray[np.float64]
type Bytes = NDArray[np.uint8]
type Indices = NDArray[np.intp]
type Values = NDArray[Any]


COMPILING = "Compiling for this computer (first use only)"

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def helper[F: Callable[..., Any]](function: F) -> F:
    """Make a plain function callable from kernels, as a part of them."""
    return register_jitable(**_OPTIONS, forceinline=True)(function)


def routine[F: Callable[..., Any]](function: F) -> F:
    """Like `helper`, for a function that is too long to copy to each place that calls it."""
    return register_jitable(**_OPTIONS)(function)


@cache
def _checksum(folder: Path) -> str:
    return f"{zlib.crc32(b''.join(map(Path.read_bytes, sorted(folder.glob('*.py'))))):x}"


def kernel[F: Callable[..., Any]](function: F, *variant: Any) -> F:
    """Compile a function for calls from Python. ``variant`` lists what a closure is built from.

    numba checks its cache against the kernel's own file alone, so the name that it files the kernel
    under also carries checksums of `lanes`, and of the folder of each helper in ``variant``.
    """
    for part in *variant, _checksum(Path(__file__).with_name("lanes")):
        if callable(part):
            part = f"{part.__name__}_{_checksum(Path(part.__code__.co_filename).parent)}"
        function.__qualname__ += f"_{part}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable: compile in each process instead.
        compiled.enable_caching()
    return compiled


@cache
def _log_once() -> None:
    logging.getLogger("chromaseg").warning("chromaseg: %s", COMPILING)


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if not started.data["dispatcher"].py_func.__module__.startswith("chromaseg."):
            return
        if is_watched():
            report(COMPILING)
        elif threading.current_thread() is threading.main_thread():
            _log_once()

    def on_end(self, ended: Any) -> None:
        """numba requires this method; the next stage replaces the message."""


event.register("numba:compile", _Announcer())
