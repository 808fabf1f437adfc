"""One image of a fit: what is checked of it, and its pixels while they are looked at."""

from collections.abc import Callable
from typing import NamedTuple

from chromaseg.channels import Names, order_for
from chromaseg.engine.sampling import sample_indices
from chromaseg.image import ValueRange
from chromaseg.jit import Indices
from chromaseg.pixels import Block, Pixels, make_block
from chromaseg.ranges import Evidence, evidence_for_fit
from chromaseg.settings import Settings
from chromaseg.view import Seen, View, zoom_between

LEAST_QUOTA = 32
# The most pixels, and the most values, in the sample of a fit.
MAX_SAMPLE = 192_000
MAX_VALUES = 1 << 22

type Source = Pixels | Callable[[], Pixels]
"""An image, or a function that opens it, so that a whole study need not be in memory."""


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
    places: Indices | None = None
    """The flat indices of these pixels, if they are only a draw from those that are read."""

    def quota(self, count: int) -> int:
        """Return its part of a draw of about ``count`` pixels from the pool."""
        return max(LEAST_QUOTA, round(count * self.share))


class Facts(NamedTuple):
    """What the first look at an image shows."""

    layout: tuple[int, bool]
    spacing: tuple[float, ...] | None
    evidence: Evidence
    size: int
    weight: float
    notes: tuple[str, ...]
    channel_names: Names
    draw: tuple[Indices, Block] | None = None
    """Some of its pixels, which may spare reading it again for a sample."""


def opened(source: Source) -> Pixels:
    return source if isinstance(source, Pixels) else source()


def read_raw(pixels: Pixels, settings: Settings) -> tuple[Seen, float]:
    """Return the stored pixels that a fit looks at, and how many each stands for."""
    plain = Settings(representation="channels", seed=settings.seed)
    return View(pixels, settings=plain).read_for_fit()


def facts_of(pixels: Pixels, seen: Seen, weight: float) -> Facts:
    return Facts(
        (pixels.channels, pixels.color),
        pixels.spacing,
        evidence_for_fit(pixels, seen.raw),
        seen.raw.count,
        weight,
        pixels.image.notes,
        pixels.channel_names,
    )


def inspect(settings: Settings, images: int, numbered: tuple[int, Source]) -> Facts | Exception:
    """Return the facts of one of several images, or why it cannot be used."""
    number, source = numbered
    try:
        pixels = opened(source)
        seen, weight = read_raw(pixels, settings)
    except (ValueError, OSError) as error:
        return error
    facts, block = facts_of(pixels, seen, weight), seen.raw
    if not facts.size:
        return facts
    count = max(LEAST_QUOTA, min(MAX_SAMPLE, MAX_VALUES // pixels.channels) // images)
    places = sample_indices(block, count, number)
    return facts._replace(
        draw=(places, make_block(block.rows.take(places, axis=0), block.channels, None))
    )


class Entry(NamedTuple):
    """An image that has been admitted to a pool."""

    number: int
    source: Source
    value_range: ValueRange
    share: float
    channel_names: Names
    """Those of the pool."""

    def load(
        self,
        settings: Settings,
        color: bool,
        spacing: tuple[float, ...] | None,
        read: tuple[Seen, float] | None = None,
    ) -> Member:
        pixels = opened(self.source).matching(self.channel_names)
        view = View(
            pixels, self.value_range, settings, zoom_between(spacing, pixels.spacing), color
        )
        (raw, prepared), weight = read if read and not view.reach else view.read_for_fit()
        return Member(
            self.number, raw, self.value_range, prepared, view.prepared_range, weight, self.share
        )

    def drawn(self, facts: Facts, count: int) -> Member | None:
        """Return the pixels of the first look, if they are about its part of ``count`` or more."""
        if facts.draw is None or order_for(self.channel_names, facts.channel_names):
            return None
        (places, block), own = facts.draw, self.value_range
        weight = facts.weight * facts.size / len(places)
        member = Member(self.number, block, own, block, own, weight, self.share, places)
        return member if min(member.quota(count), facts.size) <= 1.5 * len(places) else None
