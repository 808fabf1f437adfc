"""Matching the channels of images by their names."""

import re
from collections.abc import Sequence
from typing import TypeAlias

Names: TypeAlias = tuple[str, ...] | None

# What programs call a channel that nobody has named.
_NUMBERING = re.compile(r"(c|ch|chan|channel)?[\s:_#-]*(\d{1,2}|\d+(:\d+)+)?")


def _keys(names: Sequence[str]) -> list[str]:
    return [str(name).strip().casefold() for name in names]


def telling(names: Sequence[str] | None, channels: int) -> Names:
    """Return the names if they tell so many channels apart by more than their places."""
    if names is None or not 1 < len(names) == channels == len(set(keys := _keys(names))):
        return None
    return None if all(map(_NUMBERING.fullmatch, keys)) else tuple(map(str, names))


def order_for(wanted: Names, own: Names) -> tuple[int, ...] | None:
    """Return which of an image's channels goes in each place, unless all may stay where they are.

    Those without a namesake fill the remaining places in turn.
    """
    if wanted is None or own is None:
        return None
    keys, places = _keys(wanted), {key: place for place, key in enumerate(_keys(own))}
    rest = (place for key, place in places.items() if key not in keys)
    order = tuple(places[key] if key in places else next(rest) for key in keys)
    return None if order == tuple(range(len(order))) else order


def stranger_notes(wanted: Names, own: Names) -> tuple[str, ...]:
    """Return a note if some of an image's channels stand in for others of another name."""
    if wanted is None or own is None:
        return ()
    ordered = [own[place] for place in order_for(wanted, own) or range(len(own))]
    pairs = [
        f"{found!r} for {name!r}"
        for name, found in zip(wanted, ordered, strict=True)
        if _keys([name]) != _keys([found])
    ]
    note = f"Channels have other names than the model's, which takes {', '.join(pairs[:5])}"
    return (f"{note}{' and so on' * (len(pairs) > 5)}. Check that they are the same.",) * bool(
        pairs
    )
