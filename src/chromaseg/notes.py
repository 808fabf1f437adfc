"""What the user is told: the cause of an error, or that a sound result is not as expected."""

import warnings
from collections.abc import Iterable, Sequence

INPUT_ERRORS = (ValueError, OSError, MemoryError)
"""The errors whose cause lies in what the user gave, and that need no traceback."""

# An image is flagged when more than this share of its pixels is unclassified.
_FLAGGED_SHARE = 0.02


class ChromasegWarning(UserWarning):
    """Carries a note of a result."""


def cause_of(error: Exception) -> str:
    """Put one of the `INPUT_ERRORS` in words."""
    return str(error) or "There is not enough memory."


def check_kind(given: object, kind: type, advice: str = "") -> None:
    """Refuse an argument of another class, as when two have been swapped."""
    if not isinstance(given, kind):
        raise ValueError(f"Give a {kind.__name__}, not {type(given).__name__}. {advice}".strip())


def warn(notes: Iterable[str]) -> None:
    """Warn the caller of the function that calls this."""
    for note in notes:
        warnings.warn(note, ChromasegWarning, stacklevel=3)


def unclassified_notes(unclassified: int, total: int, what: str = "the image") -> tuple[str, ...]:
    """Return a note if many of an image's pixels are unclassified."""
    if unclassified <= _FLAGGED_SHARE * total:
        return ()
    return (
        f"{unclassified / total:.1%} of {what} is unclassified: unlike any colour that the "
        "model was fitted on. Check the staining and the value range.",
    )


def some_of(names: Sequence[str], most: int = 6) -> str:
    """List names for a message, which a thousand of them must not flood."""
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
