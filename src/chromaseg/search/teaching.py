"""Learning a model from a few brush strokes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np
from threadpoolctl import threadpool_limits

from chromaseg.classes import distinct_color, make_classes
from chromaseg.engine import gamut
from chromaseg.engine.colors import batches, colors_at
from chromaseg.engine.windows import fitting_windows, is_sampled
from chromaseg.fitting import model_of
from chromaseg.image import ChannelAxis, Image, ValueRange
from chromaseg.jit import Floats
from chromaseg.notes import warn
from chromaseg.parallel import map_threads
from chromaseg.pixels import Spacing, as_pixels
from chromaseg.pool import gather
from chromaseg.result import Result, make_result
from chromaseg.search.examples import Examples, read_examples, sample_places
from chromaseg.search.lesson import FEATURES, SMOOTHINGS, Lesson, learn
from chromaseg.search.prototypes import Prototypes
from chromaseg.search.strokes import Scribbles, read_strokes, split_strokes
from chromaseg.settings import Settings
from chromaseg.tiles import Array, Window, tile_grid
from chromaseg.view import View

_SAMPLE = 4000
_LISTED = 16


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
    sampled = is_sampled(pixels)
    loaded = pixels if sampled else pixels.holding(pool.only.raw)
    examples = read_examples(loaded, value_range, places, SMOOTHINGS, FEATURES)
    painted = painted.rows(examples.valid[: len(painted.labels)])
    if hidden := sorted(set(labels) - set(painted.labels.tolist())):
        raise ValueError(
            f"Every stroke of label {hidden[0]} lies outside the mask, or on transparent or NaN "
            "pixels. Paint it where pixels take part."
        )
    examples = examples.columns(examples.valid)
    split = split_strokes(painted)
    classes = np.searchsorted(labels, painted.labels)
    # The rounding of matrix products depends on how many threads share them.
    with threadpool_limits(1, "blas"):
        lesson = learn(examples, classes, split, pixels.color, seed)
        colors, shares = _describe(lesson.prototypes, examples, len(classes))

    space, centers, owners = lesson.prototypes
    seen = _seen(View(loaded, value_range, space.settings), examples)
    model = replace(model_of(pool, space, centers, colors, shares, seen), taught=True).with_classes(
        {name: (np.flatnonzero(owners == index) + 1).tolist() for index, name in enumerate(named)},
        colors={name: distinct_color(label) for name, label in named.items()},
        labels=named,
    )
    warn(pool.notes)
    notes = (*_notes(lesson, named, split.cut), *pool.notes)
    return make_result(model, model.bind(pixels, value_range, unclassified=sampled), notes=notes)


def _class_names(labels: list[int], names: Mapping[int, str]) -> dict[str, int]:
    """Return the label of each class by its name, refusing bad names before any work is done."""
    if not isinstance(names, Mapping) or not all(isinstance(key, Integral) for key in names):
        raise ValueError(f"names goes from label to name, as in {{1: 'DAB'}}, unlike {names!r}.")
    named = {names.get(label, f"class {label}"): label for label in labels}
    if len(named) < len(labels):
        raise ValueError(f"Two classes have the same name in {dict(names)}. Give each its own.")
    make_classes({name: place for place, name in enumerate(named, 1)}, len(named), (), {}, {})
    return named


def _seen(view: View, examples: Examples) -> gamut.Cells:
    """Return the cells that hold every pixel of an image, or those that a fit reads of a slide.

    Only colours count. An unfamiliar texture is no reason to leave a pixel unclassified.
    """
    pixels, settings = view.pixels, view.settings
    seen = np.ones((gamut.groups(settings.prepared_channels(pixels.channels)), gamut.CELLS), bool)
    own = seen[: pixels.channels // 3] if settings.spatial else seen
    own[:] = False
    view = replace(view, settings=replace(settings, representation="channels"))

    def mark(colors: Floats) -> None:
        own[gamut.census(colors)[: len(own)] > 0] = True

    def look(window: Window) -> None:
        block = view.read(window).prepared
        indices = block.indices()
        for part in batches(len(indices), block.channels):
            mark(colors_at(block, view.prepared_range, indices[part]))

    mark(np.ascontiguousarray(examples.colors(settings.smoothing, ()), float))
    map_threads(
        look,
        fitting_windows(pixels, settings.seed)[0]
        if is_sampled(pixels)
        else tile_grid(pixels.shape, 512),
        "Noting the colours",
    )
    return seen


def _describe(prototypes: Prototypes, examples: Examples, painted: int) -> tuple[Floats, Floats]:
    """Return each cluster's mean colour and share. Paint counts where the sample has nothing."""
    space = prototypes.space
    colors = examples.colors(space.settings.smoothing, space.settings.spatial)
    found = prototypes.clusters(space.features(colors))
    weights = np.where(np.arange(len(found)) < painted, 1e-6, 1)
    shares = (found == np.arange(len(prototypes.centers))[:, None]) * weights + 1e-15
    totals = shares.sum(axis=1)
    return shares @ examples.smoothed[0.0].T / totals[:, None], totals / totals.sum()


def _notes(lesson: Lesson, named: dict[str, int], cut: list[int]) -> Iterator[str]:
    space = lesson.prototypes.space
    settings, features, names = space.settings, space.feature_names, list(named)
    smoothing = f"smoothing of {settings.smoothing:g} px" if settings.smoothing else "no smoothing"
    listed = f" ({', '.join(features)})" if len(features) <= _LISTED else ""
    yield (
        f"Of {lesson.tried} candidates, chose {settings.metric} in {settings.representation} with "
        f"{smoothing}, {settings.k} clusters, and {len(features)} of "
        f"{len(settings.feature_names(space.channels))} features{listed}."
    )
    if lesson.recalls:
        each = ", ".join(f"{names[index]} {share:.0%}" for index, share in lesson.recalls.items())
        mean = sum(lesson.recalls.values()) / len(lesson.recalls)
        yield f"On strokes left out, {mean:.0%} of the paint came out right ({each})."
    if lone := [name for name, label in named.items() if label in cut]:
        yield (
            f"There is only one stroke of {', '.join(lone)}, so no whole stroke could be left out, "
            "which flatters the score. Paint more strokes, in different places."
        )
    if lesson.missed:
        yield (
            f"{lesson.missed} of the strokes came out mostly as another class. Check their labels, "
            "or paint more strokes like them."
        )
