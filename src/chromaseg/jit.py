"""How kernels are compiled: on first use, cached on disk, and free of the GIL.

Kernels are serial and allocate nothing. `parallel` spreads them over threads, because numba's own
threading aborts under its workqueue layer when two threads use it.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

from chromaseg.progress import report

Floats: TypeAlias = NDArray[np.float64]
Bytes: TypeAlias = NDArray[np.uint8]
Indices: TypeAlias = NDArray[np.intp]
Values: TypeAlias = NDArray[Any]

F = TypeVar("F", bound=Callable[..., Any])

COMPILING = "Compiling for this computer (first use only)"

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_SUMS = {"reassoc", "nsz", "contract"}


def helper(function: F) -> F:
    """Make a plain function callable from kernels, with its arithmetic exactly as written."""
    return register_jitable(**_OPTIONS, fastmath=False, forceinline=True)(function)


def summing(function: F) -> F:
    """Like `helper`, for a function whose sums may be taken in any order."""
    return register_jitable(**_OPTIONS, fastmath=_SUMS)(function)


def kernel(function: F, *variant: Any, fastmath: bool = False) -> F:
    """Compile a function for calls from Python. ``variant`` lists what a closure is built from.

    numba checks its cache against the kernel's own file alone, so the name that it files the
    kernel under also carries a checksum of the folder that each helper in ``variant`` comes from.
    """
    for part in variant:
        if callable(part):
            sources = sorted(Path(part.__code__.co_filename).parent.glob("*.py"))
            checksum = zlib.crc32(b"".join(source.read_bytes() for source in sources))
            part = f"{part.__name__}_{checksum:x}"
        function.__qualname__ += f"_{part}"
    flags = _SUMS if fastmath else False
    compiled = numba.njit(nogil=True, fastmath=flags, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable: compile in each process instead.
        compiled.enable_caching()
    return compiled


class _Announcer(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("chromaseg."):
            report(COMPILING)

    def on_end(self, ended: Any) -> None:
        """numba requires this method; the next stage replaces the message."""


event.register("numba:compile", _Announcer())
