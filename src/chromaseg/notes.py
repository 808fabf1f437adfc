"""Telling the user of a result that is sound, but not what the settings lead one to expect."""

import warnings
from collections.abc import Iterable

# An image is flagged when more than this share of its pixels is unclassified.
_FLAGGED_SHARE = 0.02


class ChromasegWarning(UserWarning):
    """Carries a note of a result."""


def warn(notes: Iterable[str]) -> None:
    """Warn the caller of the function that calls this."""
    for note in notes:
        warnings.warn(note, ChromasegWarning, stacklevel=3)


def unclassified_notes(unclassified: int, total: int) -> tuple[str, ...]:
    """Return a note if many of an image's pixels are unclassified."""
    if unclassified <= _FLAGGED_SHARE * total:
        return ()
    return (
        f"{unclassified / total:.1%} of the image is unclassified: unlike any colour that the "
        "model was fitted on. Check the staining and the value range.",
    )
