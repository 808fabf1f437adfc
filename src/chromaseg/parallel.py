"""Running jobs on local threads, or on a dask.distributed cluster when a client is active."""

import ctypes
import importlib
import itertools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache, partial
from typing import Any

from chromaseg.progress import report

_local = threading.local()
if sys.platform == "linux":
    _LIBC = ctypes.PyDLL(None)


def thread_count() -> int:
    """Return ``CHROMASEG_THREADS``, or else the number of cores this process may use."""
    if setting := os.environ.get("CHROMASEG_THREADS"):
        if not setting.strip().isdecimal():
            raise ValueError(f"CHROMASEG_THREADS must be a whole number, not {setting!r}.")
        return max(1, int(setting))
    return os.process_cpu_count() or 1


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, "chromaseg")


class _Helpers:
    """Threads that work beside the calling one."""

    def __init__(self, count: int) -> None:
        self._ids: list[int] = []
        self._placed: tuple[int, int] | None = None
        self.pool = ThreadPoolExecutor(
            count, "chromaseg", lambda: self._ids.append(threading.get_native_id())
        )

    def make_way(self) -> None:
        """Keep them off the caller's core.

        In a virtual machine Linux wakes a thread on the core that woke it, and moves it only
        milliseconds later. By then a short job has ended, having run on one core.
        """
        if (
            sys.platform == "linux"
            and (placed := (_LIBC.sched_getcpu(), len(self._ids))) != self._placed
        ):
            self._placed, others = placed, os.sched_getaffinity(0) - {placed[0]}
            with suppress(OSError):  # There is no other core, or it is not allowed.
                for thread in self._ids:
                    os.sched_setaffinity(thread, others)


@cache
def _helpers(count: int, process: int) -> _Helpers:
    return _Helpers(count)


def _beside[T, R](threads: int, job: Callable[[T], R], item: T) -> Future[R]:
    """Start a job on one of the threads that make ``threads`` with the calling one."""
    team = _helpers(threads - 1, os.getpid())
    team.make_way()
    return team.pool.submit(alone, job, item)


def alone[T, R](job: Callable[[T], R], item: T) -> R:
    """Run a job without further threads, because other work needs the cores."""
    _local.busy = True
    try:
        return job(item)
    finally:
        _local.busy = False


def _threads_available() -> int:
    return 1 if getattr(_local, "busy", False) else thread_count()


def map_threads[T, R](job: Callable[[T], R], items: Sequence[T], stage: str) -> list[R]:
    """Return ``[job(item) for item in items]``, for short jobs on arrays in memory.

    The calling thread works too, so a small task never waits for a thread to wake.
    """
    results: list[Any] = [None] * len(items)
    tickets = itertools.count()
    threads = _threads_available() if len(items) > 1 else 1
    helper_count = min(threads, len(items)) - 1
    stopped = False

    def work(reporting: bool) -> None:
        while not stopped and (index := next(tickets)) < len(items):
            if reporting:
                report(stage, index, len(items))
            results[index] = job(items[index])

    if helper_count < 1:
        work(True)
        return results
    helpers = [_beside(threads, work, False) for _ in range(helper_count)]
    try:
        alone(work, True)
    finally:
        stopped = True
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def meanwhile[T, R](job: Callable[[T], R], item: T) -> Callable[[], R]:
    """Start a job on a spare thread, if there is one. Returns a function that gives its result."""
    if (threads := _threads_available()) < 2:
        return partial(job, item)
    future = _beside(threads, job, item)
    return lambda: job(item) if future.cancel() else future.result()


def distributed_in_use() -> Any:
    """Return the distributed package if something has imported it, without paying for that otherwise."""
    # Through the import system, which waits if another thread is in the middle of importing it.
    return importlib.import_module("distributed") if "distributed" in sys.modules else None


def active_client() -> Any:
    """Return the active ``distributed.Client`` or None."""
    if not (distributed := distributed_in_use()) or getattr(_local, "busy", False):
        return None
    try:
        return distributed.default_client()
    except ValueError:
        return None


def _identity[T](value: T) -> T:
    return value


def stream[T, R](job: Callable[[T], R], items: Sequence[T], stage: str) -> Iterator[R]:
    """Yield ``job(item)`` in order, holding few results at a time: for tiles and files.

    With an active client the jobs run on its cluster, so they must be picklable and repeatable.
    """
    client = active_client()
    workers = max(1, sum(client.nthreads().values())) if client else _threads_available()
    if not client and min(workers, len(items)) <= 1:
        for done, item in enumerate(items):
            report(stage, done, len(items))
            yield job(item)
        return

    # The job travels once, as a task, which the cluster can run again if a worker is lost.
    shared = client and client.submit(_identity, job, pure=False)

    def submit(item: T) -> Any:
        if client:
            return client.submit(alone, shared, item, pure=False)
        return _pool(workers, os.getpid()).submit(alone, job, item)

    waiting = iter(items)
    running = deque(submit(item) for item in itertools.islice(waiting, 2 * workers))
    try:
        for done in range(len(items)):
            report(stage, done, len(items))
            result = running.popleft().result()
            running.extend(submit(item) for item in itertools.islice(waiting, 1))
            yield result
    finally:
        started = [future for future in running if not future.cancel()]
        # Nothing may still be writing when the caller goes on. If it is the garbage collector that
        # ends this within one of the jobs, that job must not wait for itself.
        if not client and _threads_available() > 1:
            wait(started)
