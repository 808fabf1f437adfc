"""Running work off the GUI thread, with progress and cancelling."""

import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from psygnal import Signal
from qtpy.QtCore import QCoreApplication, QObject, QTimer

from chromaseg.jit import COMPILING
from chromaseg.notes import INPUT_ERRORS, cause_of
from chromaseg.progress import watch

_PATIENCE = 0.5
# Each report repaints the window, which takes cores from the work. A short job therefore has none.
_REPORT_INTERVAL = 0.2


class _Cancelled(BaseException):
    """Not an Exception, so that nothing which skips a bad file skips this."""


def message_for(error: Exception) -> str:
    """Return an error in plain words. One that is not the input's fault also goes to the terminal."""
    if isinstance(error, INPUT_ERRORS):
        return cause_of(error)
    traceback.print_exception(error)
    return f"Unexpected error: {type(error).__name__}: {error}"


@dataclass
class _Job:
    """All that a worker thread shares with the GUI. It holds no Qt object."""

    outcomes: queue.SimpleQueue[tuple[str, Any]] = field(default_factory=queue.SimpleQueue)
    progress: tuple[str, int, int] = ("Starting", 0, 0)
    cancelled: bool = False
    shown: bool = False
    taken: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))

    def _watch(self, stage: str, done: int, total: int) -> None:
        if self.cancelled and stage != COMPILING:
            raise _Cancelled
        self.progress = stage, done, total

    def run(self, work: Callable[[], Any]) -> None:
        try:
            with watch(self._watch):
                outcome = work()
                for value in outcome if isinstance(outcome, Iterator) else [outcome]:
                    self.outcomes.put(("value", value))
                    # Further work would slow the drawing of this value, so it waits its turn.
                    self.taken.acquire(timeout=_PATIENCE)
                    self._watch(*self.progress)
        except _Cancelled:
            pass
        except Exception as error:
            self.outcomes.put(("error", error))
        self.outcomes.put(("end", None))


class Runner:
    """Runs one job in each lane. A new job cancels the one before it, whose results never arrive.

    The GUI thread polls for results, so no signal can reach a widget that has been closed.
    """

    progressed = Signal(object)
    """The stage, done and total of the newest job, or None when nothing is running."""
    failed = Signal(str)

    def __init__(self, owner: QObject) -> None:
        self._lanes: dict[str, tuple[_Job, Callable[[Any], None]]] = {}
        self._reported = 0.0
        self._timer = QTimer(owner)
        self._timer.setInterval(4)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        return bool(self._lanes)

    def running(self, lane: str) -> bool:
        return lane in self._lanes

    def start(self, lane: str, work: Callable[[], Any], receive: Callable[[Any], None]) -> None:
        """Call ``receive`` on the GUI thread with what ``work`` returns, or with each value it yields."""
        self.cancel(lane)
        job = _Job()
        if not self._timer.isActive():
            self._reported = time.monotonic()
        self._lanes[lane] = job, receive
        threading.Thread(target=job.run, args=(work,), name=f"chromaseg-{lane}").start()
        self._timer.start()

    def cancel(self, *lanes: str) -> None:
        """Cancel these lanes, or all."""
        for lane in lanes or list(self._lanes):
            if entry := self._lanes.pop(lane, None):
                entry[0].cancelled = True
                entry[0].taken.release()

    def wait(self, timeout: float = 600) -> None:
        """Keep the GUI going until every job has ended."""
        deadline = time.monotonic() + timeout
        while self.busy:
            if time.monotonic() > deadline:
                raise TimeoutError(f"Work is still running after {timeout:g} s.")
            time.sleep(0.001)
            QCoreApplication.processEvents()
        self._poll()

    def _poll(self) -> None:
        for lane, (job, receive) in list(self._lanes.items()):
            if job.shown:  # The GUI has drawn since.
                job.shown = False
                job.taken.release()
            while not job.cancelled and not job.outcomes.empty():
                kind, value = job.outcomes.get()
                if kind == "value":
                    try:
                        receive(value)
                    except Exception as error:  # PyQt would abort the process.
                        self.cancel(lane)
                        self.failed.emit(message_for(error))
                    job.shown = True
                    break
                if kind == "error":
                    self.failed.emit(message_for(value))
                else:
                    self.cancel(lane)
        jobs = [job for job, _ in self._lanes.values()]
        if not jobs or time.monotonic() > self._reported + _REPORT_INTERVAL:
            self._reported = time.monotonic()
            self.progressed.emit(jobs[-1].progress if jobs else None)
        if not jobs:
            self._timer.stop()
