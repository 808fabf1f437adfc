"""Learning a model from a few brush strokes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from chromaseg.classes import cluster_class, distinct_color, make_classes
from chromaseg.engine import gamut
from chromaseg.engine.labelling import Labeller, batches, colors_at
from chromaseg.image import ChannelAxis, Image, ValueRange
from chromaseg.jit import Floats
from chromaseg.model import Model
from chromaseg.parallel import map_threads
from chromaseg.pixels import Block, Spacing, as_pixels
from chromaseg.pool import gather
from chromaseg.result import Result, make_result
from chromaseg.search.examples import is_sampled, read_examples, sample_places
from chromaseg.search.lesson import FEATURES, SMOOTHINGS, Lesson, learn
from chromaseg.search.strokes import Scribbles, make_folds, read_strokes
from chromaseg.settings import Settings
from chromaseg.tiles import Array, whole
from chromaseg.view import View

_SAMPLE = 3000


def teach(
    image: Array | Image,
    scribbles: Scribbles,
    *,
    names: Mapping[int, str] | None = None,
    mask: Array | None = None,
    channel_axis: ChannelAxis = "auto",
    value_range: ValueRange | None = None,
    spacing: Spacing | None = None,
    seed: int = 0,
) -> Result:
    """Find the settings and centres that best reproduce a few painted strokes, and label the image.

    Parameters
    ----------
    image : array or Image
    scribbles : array or dict
        Labels from 1 to 255 with the shape of the image's pixels, and 0 where nothing is painted.
        They may be lazy. Or a dict from each label to the (n, ndim) coordinates of its pixels at
        full resolution. At least two classes must be painted.
    names : dict, optional
        The name of each label's class. By default "class 1" and so on.
    mask, channel_axis, value_range, spacing, seed
        As in `chromaseg.segment`.

    Returns
    -------
    Result
        Its ``labels`` are the painted values, its ``notes`` say what was chosen and how well that
        did on strokes left out, and its ``model`` is an ordinary one.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.uint8([[0, 5, 0, 5, 200, 205, 200, 205]])
    >>> teach(image, [[5, 5, 0, 0, 0, 0, 2, 2]]).labels
    array([[5, 5, 5, 5, 2, 2, 2, 2]], dtype=uint8)
    """
    pixels = as_pixels(
        image, mask=mask, channel_axis=channel_axis, value_range=value_range, spacing=spacing
    )
    painted = read_strokes(scribbles, pixels.shape)
    labels = np.unique(painted.labels).tolist()
    named = _class_names(labels, names or {})
    pool = gather([pixels], Settings(representation="channels", seed=seed))
    assert pool.only
    value_range = pool.scale.value_range
    sample = sample_places(pixels, pool.only.raw, _SAMPLE, seed)
    places = np.concatenate([painted.places, sample])
    examples = read_examples(pixels, value_range, places, SMOOTHINGS, FEATURES)
    painted = painted.rows(examples.valid[: len(painted.labels)])
    if hidden := sorted(set(labels) - set(painted.labels.tolist())):
        raise ValueError(
            f"Every stroke of label {hidden[0]} lies outside the mask, or on transparent or NaN "
            "pixels. Paint it where pixels take part."
        )
    examples = examples.columns(examples.valid)
    folds, cut = make_folds(painted)
    lesson = learn(examples, np.searchsorted(labels, painted.labels), folds, pixels.color, seed)

    space, k = lesson.space, len(lesson.centers)
    settings = space.settings
    known = np.ones((gamut.groups(settings.prepared_channels(pixels.channels)), gamut.CELLS), bool)
    if not is_sampled(pixels):
        view = View(pixels, value_range, replace(settings, representation="channels"))
        block = view.read(whole(pixels.shape)).prepared
        groups = pixels.channels // 3 if settings.spatial else len(known)
        known[:groups] = _seen(block, view.prepared_range)[:groups]
    colors, shares = _describe(
        lesson, examples.colors(settings.smoothing, settings.spatial), len(painted.labels)
    )
    clusters = tuple(map(cluster_class, range(1, k + 1)))
    model = Model(
        space, pool.scale, pool.color, pool.spacing, lesson.centers, colors, shares, known, clusters
    ).with_classes(
        {name: (np.flatnonzero(lesson.owners == i) + 1).tolist() for i, name in enumerate(named)},
        colors={name: distinct_color(label) for name, label in named.items()},
        labels=named,
    )
    notes = (*_notes(lesson, named, cut), *pool.notes)
    return make_result(model, model.bind(pixels, value_range, unclassified=False), notes=notes)


def _class_names(labels: list[int], names: Mapping[int, str]) -> dict[str, int]:
    """Return the label of each class by its name, refusing bad names before any work is done."""
    named = {names.get(label, f"class {label}"): label for label in labels}
    if len(named) < len(labels):
        raise ValueError(f"Two classes have the same name in {dict(names)}. Give each its own.")
    make_classes({name: place for place, name in enumerate(named, 1)}, len(named), (), {}, {})
    return named


def _seen(block: Block, value_range: ValueRange) -> gamut.Cells:
    """Return the cells that hold any pixel of a block."""
    seen = np.zeros((gamut.groups(block.channels), gamut.CELLS), bool)

    def mark(part: slice) -> None:
        indices = np.arange(part.start, part.stop)
        if block.valid is not None:
            indices = indices[block.valid.reshape(-1)[part]]
        for row, cells in zip(
            seen, gamut.cells_of(colors_at(block, value_range, indices)), strict=True
        ):
            row[cells] = True

    map_threads(mark, batches(len(block.rows), block.channels), "Noting the colours")
    return seen


def _describe(lesson: Lesson, colors: Floats, painted: int) -> tuple[Floats, Floats]:
    """Return each cluster's mean colour and share. Paint counts only where the sample has nothing."""
    k = len(lesson.centers)
    found = Labeller(lesson.space, lesson.centers, (0.0, 1.0)).label_colors(colors) - 1
    weights = (found == np.arange(k)[:, None]) * np.where(np.arange(len(found)) < painted, 1e-6, 1)
    weights += 1e-15
    totals = weights.sum(axis=1)
    return weights @ colors[: lesson.space.channels].T / totals[:, None], totals / totals.sum()


def _notes(lesson: Lesson, named: dict[str, int], cut: list[int]) -> list[str]:
    space, settings = lesson.space, lesson.space.settings
    smoothing = f"smoothing of {settings.smoothing:g} px" if settings.smoothing else "no smoothing"
    each = ", ".join(
        f"{name} {recall:.0%}"
        for name, recall in zip(named, lesson.recalls, strict=True)
        if recall >= 0
    )
    notes = [
        f"Chose {settings.metric} in {settings.representation} with {smoothing}, "
        f"{len(lesson.centers)} clusters and {len(space.feature_names)} of "
        f"{len(settings.feature_names(space.channels))} features ({', '.join(space.feature_names)}), "
        f"from {lesson.tried} candidates.",
        f"On strokes left out, {np.mean([r for r in lesson.recalls if r >= 0]):.0%} of the painted pixels were right ({each})."
        if each
        else "There is too little paint to leave any out, so the choice is untested.",
    ]
    if lone := [name for name, label in named.items() if label in cut]:
        notes.append(
            f"There is only one stroke of {', '.join(lone)}, so parts of it were left out instead, "
            "which flatters the score. Paint more strokes, in different places."
        )
    return notes
