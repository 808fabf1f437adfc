"""Progress reports and cancellation, for any front end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

type Watcher = Callable[[str, int, int], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watch(watcher: Watcher | None) -> Iterator[None]:
    """Call ``watcher(stage, done, total)`` as work started in this block advances.

    The calls come on the thread that entered the block. ``total`` is 0 where it is not known.
    An exception raised by the watcher stops the work, which is how to cancel it.
    """
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def is_watched() -> bool:
    return _watcher.get() is not None


def report(stage: str, done: int = 0, total: int = 0) -> None:
    """Tell the current watcher, if any, how far ``stage`` has come."""
    if watcher := _watcher.get():
        watcher(stage, done, total)
