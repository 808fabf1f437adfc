"""The images of one fit: checked against each other, on one value range, and read when needed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import mode
from typing import NamedTuple, TypeAlias, TypeVar

from chromaseg.image import ValueRange
from chromaseg.parallel import stream
from chromaseg.pixels import NO_PIXELS, Block, Pixels
from chromaseg.ranges import Evidence, Scale, beyond, evidence, range_for, settle
from chromaseg.settings import Settings
from chromaseg.view import Seen, View, zoom_between

R = TypeVar("R")

LEAST_QUOTA = 32

Source: TypeAlias = Pixels | Callable[[], Pixels]
"""An image, or a function that opens it, so that a whole study need not be in memory."""

Skip: TypeAlias = Callable[[int, Exception], None]
"""Told the place of a source that cannot be used, and why. Without one, the error is raised."""


class Member(NamedTuple):
    """One image of a pool, in memory."""

    number: int
    raw: Block
    raw_range: ValueRange
    prepared: Block
    prepared_range: ValueRange
    weight: float
    """How many of the image's pixels each of these stands for."""
    share: float
    """Its part of all the images' pixels."""

    def quota(self, count: int) -> int:
        """Return its part of a draw of about ``count`` pixels from the pool."""
        return max(LEAST_QUOTA, round(count * self.share))


class _Facts(NamedTuple):
    layout: tuple[int, bool]
    spacing: tuple[float, ...] | None
    evidence: Evidence
    size: int
    weight: float
    notes: tuple[str, ...]


def _open(source: Source) -> Pixels:
    return source if isinstance(source, Pixels) else source()


def _facts(pixels: Pixels, seen: Seen, weight: float) -> _Facts:
    return _Facts(
        (pixels.channels, pixels.color),
        pixels.spacing,
        evidence(pixels, lambda: seen.raw),
        seen.raw.count,
        weight,
        pixels.image.notes,
    )


def _inspect(settings: Settings, source: Source) -> _Facts | Exception:
    try:
        pixels = _open(source)
        return _facts(pixels, *_raw_view(pixels, settings).read_for_fit())
    except (ValueError, OSError) as error:
        return error


def _raw_view(pixels: Pixels, settings: Settings) -> View:
    return View(pixels, settings=Settings(representation="channels", seed=settings.seed))


class _Entry(NamedTuple):
    number: int
    source: Source
    value_range: ValueRange
    share: float


def _load(
    settings: Settings,
    color: bool,
    spacing: tuple[float, ...] | None,
    entry: _Entry,
    read: tuple[Seen, float] | None = None,
) -> Member:
    pixels = _open(entry.source)
    view = View(pixels, entry.value_range, settings, zoom_between(spacing, pixels.spacing), color)
    seen, weight = read if read and not view.reach else view.read_for_fit()
    return Member(
        entry.number,
        seen.raw,
        view.value_range,
        seen.prepared,
        view.prepared_range,
        weight,
        entry.share,
    )


def _run(job: Callable[[Member], R], load: Callable[[_Entry], Member], entry: _Entry) -> R:
    return job(load(entry))


@dataclass(frozen=True, eq=False)
class Pool:
    """The images that a model is fitted on."""

    settings: Settings
    channels: int
    color: bool
    scale: Scale
    spacing: tuple[float, ...] | None
    count: int
    """The number of pixels that are read."""
    notes: tuple[str, ...]
    entries: list[_Entry] = field(repr=False)
    only: Member | None = field(repr=False)
    """The image, if there is just one. It is then read only once."""

    def each(self, job: Callable[[Member], R], stage: str) -> Iterator[R]:
        """Run a job on every image in turn."""
        if self.only:
            return iter([job(self.only)])
        run = partial(_run, job, partial(_load, self.settings, self.color, self.spacing))
        return _map(run, self.entries, [entry.source for entry in self.entries], stage)


def _map(
    job: Callable[..., R], items: Sequence[object], sources: Sequence[Source], stage: str
) -> Iterator[R]:
    # Arrays that are already here are not sent to a cluster.
    return map(job, items) if isinstance(sources[0], Pixels) else stream(job, items, stage)


def gather(sources: Sequence[Source], settings: Settings, skip: Skip | None = None) -> Pool:
    """Check the images of a fit and its settings, and settle the value range."""
    if not sources:
        raise ValueError("There is no image to fit. Give at least one.")
    read = None
    if len(sources) == 1:
        sources = [pixels := _open(sources[0])]
        settings = settings.checked(pixels.channels, pixels.color)
        read = _raw_view(pixels, settings).read_for_fit()
        found: list[_Facts | Exception] = [_facts(pixels, *read)]
    else:
        found = list(_map(partial(_inspect, settings), sources, sources, "Checking"))

    def refuse(index: int, error: Exception) -> None:
        if skip is None:
            raise error
        skip(index, error)

    facts = {
        index: entry
        for index, entry in enumerate(found)
        if isinstance(entry, _Facts) and entry.size
    }
    for index, entry in enumerate(found):
        if isinstance(entry, Exception):
            refuse(index, entry)
        elif skip and not entry.size:
            skip(index, ValueError(NO_PIXELS))
    if not facts:
        raise ValueError(NO_PIXELS)
    channels, color = layout = mode(entry.layout for entry in facts.values())
    settings = settings.checked(channels, color) if read is None else settings
    alike = [entry for entry in facts.values() if entry.layout == layout]
    scale = settle([entry.evidence for entry in alike])
    ranges = {}
    for index, entry in facts.items():
        try:
            if entry.layout[0] != channels:
                raise ValueError(
                    f"Image {index + 1} has {entry.layout[0]} channel(s) and the others have "
                    f"{channels}. One model needs images with the same channels."
                )
            ranges[index] = range_for(scale, entry.evidence)
        except ValueError as error:
            refuse(index, error)
    sizes = {index: facts[index].size * facts[index].weight for index in ranges}
    total = sum(sizes.values())
    entries = [_Entry(i, sources[i], ranges[i], size / total) for i, size in sizes.items()]
    spacing = next((entry.spacing for entry in alike if entry.spacing), None)
    notes = (beyond(entry.value_range, facts[entry.number].evidence) for entry in entries)
    return Pool(
        settings=settings,
        channels=channels,
        color=color,
        scale=scale,
        spacing=spacing,
        count=sum(facts[entry.number].size for entry in entries),
        notes=tuple(note for note in notes if note)[:1]
        + next((entry.notes for entry in alike if entry.notes), ()),
        entries=entries,
        only=_load(settings, color, spacing, entries[0], read) if read else None,
    )
