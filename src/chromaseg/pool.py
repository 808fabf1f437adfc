"""The images of one fit: checked against each other, on one value range, and read when needed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from statistics import mode

from chromaseg.channels import Names, stranger_notes
from chromaseg.members import Entry, Facts, Member, Source, facts_of, inspect, opened, read_raw
from chromaseg.parallel import stream
from chromaseg.pixels import NO_PIXELS, Pixels
from chromaseg.ranges import Scale, beyond, hot_pixels, range_for, settle
from chromaseg.settings import Settings

type Skip = Callable[[int, Exception], None]
"""Told the place of a source that cannot be used, and why. Without one, the error is raised."""


def _run[R](job: Callable[[Member], R], load: Callable[[Entry], Member], entry: Entry) -> R:
    return job(load(entry))


@dataclass(frozen=True, eq=False)
class Pool:
    """The images that a model is fitted on."""

    settings: Settings
    channels: int
    color: bool
    scale: Scale
    spacing: tuple[float, ...] | None
    channel_names: Names
    count: int
    """The number of pixels that are read."""
    notes: tuple[str, ...]
    entries: list[Entry] = field(repr=False)
    facts: dict[int, Facts] = field(repr=False)
    only: Member | None = field(repr=False)
    """The image, if there is just one. It is then read only once."""

    def each[R](self, job: Callable[[Member], R], stage: str) -> Iterator[R]:
        """Run a job on every image in turn."""
        if self.only:
            return iter([job(self.only)])
        load = partial(Entry.load, settings=self.settings, color=self.color, spacing=self.spacing)
        run = partial(_run, job, load)
        return _map(run, self.entries, [entry.source for entry in self.entries], stage)

    def sample[R](self, job: Callable[[Member], R], count: int) -> Iterator[R]:
        """Like `each`, for a job that needs only ``count`` pixels of all the images together."""
        drawn = [entry.drawn(self.facts[entry.number], count) for entry in self.entries]
        if None in drawn or self.settings.smoothing or self.settings.spatial:
            return self.each(job, "Sampling")
        return map(job, filter(None, drawn))


def _map[R](
    job: Callable[..., R], items: Sequence[object], sources: Sequence[Source], stage: str
) -> Iterator[R]:
    # Arrays that are already here are not sent to a cluster.
    return map(job, items) if isinstance(sources[0], Pixels) else stream(job, items, stage)


def _middle(spacings: list[tuple[float, ...]]) -> tuple[float, ...] | None:
    """Choose so that the order of the images does not decide what a size in pixels means."""
    if not spacings:
        return None
    axes = mode(sorted(map(len, spacings)))
    alike = sorted((one for one in spacings if len(one) == axes), key=lambda one: one[::-1])
    return alike[(len(alike) - 1) // 2]


def gather(sources: Sequence[Source], settings: Settings, skip: Skip | None = None) -> Pool:
    """Check the images of a fit and its settings, and settle the value range."""
    if not sources:
        raise ValueError("There is no image to fit. Give at least one.")
    read = None
    if len(sources) == 1:
        sources = [pixels := opened(sources[0])]
        settings = settings.checked(pixels.channels, pixels.color)
        read = read_raw(pixels, settings)
        found: list[Facts | Exception] = [facts_of(pixels, *read)]
    else:
        look = partial(inspect, settings, len(sources))
        found = list(_map(look, list(enumerate(sources)), sources, "Checking"))

    def refuse(index: int, error: Exception) -> None:
        if skip is None:
            raise error
        skip(index, error)

    facts = {
        index: entry for index, entry in enumerate(found) if isinstance(entry, Facts) and entry.size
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
                    f"{'It' if skip else f'Image {index + 1}'} has {entry.layout[0]} channel(s) and "
                    f"the others have {channels}. One model needs images with the same channels."
                )
            ranges[index] = range_for(scale, entry.evidence)
        except ValueError as error:
            refuse(index, error)
    sizes = {index: facts[index].size * facts[index].weight for index in ranges}
    total = sum(sizes.values())
    names = mode([entry.channel_names for entry in alike if entry.channel_names] or [None])
    entries = [Entry(i, sources[i], ranges[i], size / total, names) for i, size in sizes.items()]
    spacing = _middle([entry.spacing for entry in alike if entry.spacing])
    used = [facts[entry.number] for entry in entries]
    notes = (
        (beyond(entry.value_range, facts[entry.number].evidence) for entry in entries),
        [hot_pixels(scale, [entry.evidence for entry in used])],
        (note for entry in used for note in stranger_notes(names, entry.channel_names)),
    )
    return Pool(
        settings=settings,
        channels=channels,
        color=color,
        scale=scale,
        spacing=spacing,
        channel_names=names,
        count=sum(entry.size for entry in used),
        notes=tuple(note for kind in notes for note in islice(filter(None, kind), 1))
        + next((entry.notes for entry in alike if entry.notes), ()),
        entries=entries,
        facts=facts,
        only=entries[0].load(settings, color, spacing, read) if read else None,
    )
