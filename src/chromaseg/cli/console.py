"""What the command shows: progress bars, messages, and errors without a traceback."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from chromaseg.jit import COMPILING
from chromaseg.notes import INPUT_ERRORS, ChromasegWarning, cause_of
from chromaseg.progress import watch
from chromaseg.study.running import STAGE


def say(message: str, style: str = "", error: bool = False) -> None:
    """Print text as it is: neither markup nor control characters in a name have any effect."""
    plain = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in message)
    Console(stderr=error, soft_wrap=True).print(Text(plain, style))


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        say(note, "yellow", error=True)


def report_failures(failed: Mapping[str, str], nothing_done: bool = False) -> None:
    """Name the images that failed and, if there are any, end with a status that says so."""
    for name, cause in failed.items():
        say(f"Skipped {name}: {cause}", "red", error=True)
    if failed:
        raise typer.Exit(2 if nothing_done else 1)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn bad input into a message and a status."""
    try:
        yield
    except INPUT_ERRORS as error:
        say(f"Error: {cause_of(error)}", "red", error=True)
        raise typer.Exit(2) from None


@contextmanager
def running(scheduler: str | None = None) -> Iterator[None]:
    """Show progress, connect to a cluster if asked, and give `plain_errors`."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    images, step = bars.add_task(STAGE, visible=False), bars.add_task("Starting", total=None)
    announced = console.is_terminal

    def show(stage: str, done: int, total: int) -> None:
        nonlocal announced
        if stage == COMPILING and not announced:
            announced = True
            say(COMPILING, error=True)
        bars.update(
            images if stage == STAGE else step,
            description=stage,
            completed=done,
            total=total or 1,
            visible=True,
        )

    with plain_errors(), ExitStack() as stack:
        # The command prints the notes themselves.
        stack.enter_context(warnings.catch_warnings(action="ignore", category=ChromasegWarning))
        if scheduler:
            try:
                from distributed import Client
            except ImportError:
                raise ValueError(
                    "--scheduler needs the package 'distributed'. Install it."
                ) from None
            stack.enter_context(Client(scheduler))
        with bars, watch(show):
            yield
