"""Matching and finding the channels of images by their names."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from chromaseg.notes import some_of

type Names = tuple[str, ...] | None

# What programs call a channel that nobody has named. A number alone may also be a wavelength.
_NUMBERING = re.compile(r"(c|ch|chan|channel)[\s:_#-]*[\d:]*|\d{0,2}")
_COLOR = re.compile(r"(?<![a-z])([rgba]|red|green|blue|alpha)(?![a-z])")


def _keys(names: Sequence[str]) -> list[str | None]:
    """Return what each channel is matched by: None for one that only its place tells apart."""
    keys = [str(name).strip().casefold() for name in names]
    counts = Counter([*keys, *map(str, range(len(keys) + 1))])
    return [None if counts[key] > 1 or _NUMBERING.fullmatch(key) else key for key in keys]


def telling(names: Sequence[str] | None, channels: int) -> Names:
    """Return the names if they are those of so many channels, and say more than their places."""
    if names is None or len(names) != channels or not any(_keys(names)):
        return None
    return tuple(map(str, names))


def not_colors(names: Names) -> bool:
    """Whether names say that channels hold something else than red, green, blue and alpha."""
    return any(key and not _COLOR.search(key) for key in _keys(names or ()))


def designations(names: Names, channels: int) -> list[str]:
    """Return what to call each channel: its name if that tells it apart, or else c1, c2 and so on."""
    keys = _keys(names or [""] * channels)
    return [names[place] if names and key else f"c{place + 1}" for place, key in enumerate(keys)]


def checked_channels(given: Sequence[str] | None) -> Names:
    """Check a choice of channels. Numbers are refused, since they might count from 0 or from 1."""
    if given is None:
        return None
    names = tuple(np.atleast_1d(given).tolist())
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f'channels takes names, such as ["DAPI"] or ["c1", "c3"], not {given!r}.')
    return tuple(name.strip() for name in names)


def places_of(wanted: Sequence[str], names: Names, channels: int) -> list[int]:
    """Find channels by name or as c1, c2 and so on. They come in the image's own order."""
    own = designations(names, channels)
    places = {
        name.strip().casefold(): place
        for listed in (designations(None, channels), own)
        for place, name in enumerate(listed)
    }
    if missing := [name for name in wanted if name.strip().casefold() not in places]:
        raise ValueError(f"It has no channel {missing[0]!r}. Its channels are {some_of(own, 60)}.")
    return sorted({places[name.strip().casefold()] for name in wanted})


def order_for(wanted: Names, own: Names) -> tuple[int, ...] | None:
    """Return which of an image's channels goes in each place, unless all may stay where they are.

    Those without a namesake fill the remaining places in turn.
    """
    if wanted is None or own is None:
        return None
    places = {key: place for place, key in enumerate(_keys(own)) if key}
    found = [places.get(key or "") for key in _keys(wanted)]
    rest = iter(sorted(set(range(len(own))).difference(found)))
    order = tuple(next(rest) if place is None else place for place in found)
    return None if order == tuple(range(len(order))) else order


def stranger_notes(wanted: Names, own: Names) -> tuple[str, ...]:
    """Return a note if some of an image's channels stand in for others of another name."""
    if wanted is None or own is None:
        return ()
    keys, order = _keys(own), order_for(wanted, own) or range(len(own))
    pairs = [
        f"{own[place]!r} for {name!r}"
        for name, key, place in zip(wanted, _keys(wanted), order, strict=True)
        if key != keys[place]
    ]
    note = f"Channels have other names than the model's, which takes {', '.join(pairs[:5])}"
    return (f"{note}{' and so on' * (len(pairs) > 5)}. Check that they are the same.",) * bool(
        pairs
    )
