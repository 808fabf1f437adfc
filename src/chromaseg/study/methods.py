"""A methods paragraph that says how a model labels and measures."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from chromaseg.classes import chosen
from chromaseg.image import MICROMETRES, PIXELS, ValueRange
from chromaseg.model import Model, check_model
from chromaseg.pixels import checked_range
from chromaseg.study.ledger import Record

_SCORES = (
    "Scores were taken on the image's own channels, over all classes, ignored or not. For classes r "
    "with area A_r, mean m_r and variance v_r, and N = ΣA_r: Levine–Nazif uniformity, "
    "intra = Σ v_r / 255 on 0–255; Levine–Nazif contrast, inter = Σ_r (A_r/N) Σ_s (l_rs/l_r) "
    "|m_r − m_s| / (|m_r| + |m_s|), where l_rs counts the pixel faces between r and s and "
    "l_r = Σ_s l_rs; and MSE = mean (x − m_r)² on 0–1, each averaged over the channels. "
    "SNR = 10 log10(Σx² / Σ(x − m_r)²) dB, with the sums over all channels. Of the several published "
    "variants of Levine–Nazif, these are the closest to the tables of Sanda Mahama, Dossa and Gouton."
)


def _pixels(model: Model, axes: int = 2) -> str:
    """Name the model's own pixels, whose size holds on any calibrated image."""
    if not model.spacing:
        return "pixels"
    sides = [f"{side:.4g}" for side in model.spacing[::-1][:axes]]
    return f"pixels of {' × '.join(sides) if len(set(sides)) > 1 else sides[0]} {MICROMETRES}"


def _features(model: Model, ranges: Sequence[ValueRange]) -> str:
    settings, (low, high) = model.settings, ranges[0]
    first, *others = (f"{low:g}–{high:g}" for low, high in ranges)
    steps = [
        f"scaled from the range {first}" + f" (in some images {', '.join(others)})" * bool(others)
    ]
    if settings.smoothing:
        steps.append(f"smoothed with a Gaussian of σ = {settings.smoothing:g} {_pixels(model)}")
    steps.append(f"converted to the {model.representation} representation")
    if settings.features:
        steps.append(f"reduced to the features {', '.join(model.feature_names)}")
    if settings.standardize:
        steps.append("standardized")
    text = f"Pixel values were {', '.join(steps[:-1])} and {steps[-1]}."
    if model.channel_names:
        text += f" The channels, from c1 on, were {', '.join(model.channel_names)}."
    if settings.smoothing and settings.spatial:
        names = " and ".join(feature.name for feature in settings.spatial)
        text += f" The features of {names} were taken from the unsmoothed luminance."
    if shares := model.space.context.white:
        white = ", ".join(f"{low + (high - low) * share:.5g}" for share in shares)
        clustered = any(part.name == "od" for part in settings.parts)
        which = "Optical densities" if clustered else "Measured optical densities"
        text += f" {which} were referred to the white point {white}."
    return text


def _assignment(model: Model) -> str:
    settings = model.settings
    metric = model.metric + (f" (p = {settings.p:g})" if model.metric == "minkowski" else "")
    rule = f"the nearest of {model.k} k-means centres under the {metric} metric"
    if model.taught and model.space.metric.whitens:
        rule = (
            f"one of {model.k} clusters by a linear discriminant with an offset for each, which was "
            "learned from painted strokes together with unpainted pixels of the same image"
        )
    elif model.taught:
        rule = (
            f"the nearest of {model.k} centres under the {metric} metric, which were learned from "
            "painted strokes"
        )
    return (
        f"Each pixel was assigned to {rule} (seed {settings.seed}), with one model for all images."
    )


def _cleanup(model: Model) -> str:
    cleanup = model.cleanup
    power = {0: "² (µm³ in a volume)", 3: "³"}.get(len(model.spacing or ()), "²")
    length = _pixels(model, 3) if cleanup.unit == PIXELS else cleanup.unit
    area = length if cleanup.unit == PIXELS else length + power
    steps = [
        cleanup.fill_holes and f"filling of holes up to {cleanup.fill_holes:g} {area}",
        cleanup.min_size and f"removal of objects below {cleanup.min_size:g} {area}",
        cleanup.split
        and f"watershed splitting of objects with centres at least {cleanup.split:g} {length} apart",
    ]
    sentences = []
    if cleanup.majority:
        sentences.append(
            f"All classes passed a majority filter of radius {cleanup.majority} {_pixels(model)}."
        )
    if taken := [step for step in steps if isinstance(step, str)]:
        names = [entry.name for entry in chosen(model.classes, cleanup.classes or None)]
        sentences.append(f"Clean-up of {', '.join(names)} was {'; '.join(taken)}.")
    return " ".join(sentences) or "No clean-up was applied."


def _paragraph(model: Model, ranges: Sequence[ValueRange], *more: str) -> str:
    classes = "; ".join(
        f"{entry.name} ({', '.join(map(str, entry.clusters))})" for entry in model.classes
    )
    ignored = [entry.name for entry in model.classes if entry.ignored]
    return " ".join(
        [
            f"Images were segmented with napari-chromaseg {version('napari-chromaseg')}.",
            _features(model, ranges),
            _assignment(model),
            *more,
            f"The classes, with their clusters, were: {classes}.",
            _cleanup(model),
            "Pixels well beyond every fitted colour were left unclassified. Fractions are of the "
            "classified pixels" + (f" other than {', '.join(ignored)}." if ignored else "."),
            _SCORES,
        ]
    )


def methods_paragraph(model: Model, value_range: ValueRange | None = None) -> str:
    """Describe a model and the scores in words, as a start for a paper's methods section.

    ``value_range`` is the range that the images were read with, if not the model's own.
    """
    check_model(model)
    return _paragraph(model, [checked_range(value_range) or model.value_range])


def _of_run(settings: Record, excluded: int) -> Iterator[str]:
    if channels := settings.get("channels"):
        yield f"Of each file's channels, only {', '.join(channels)} took part."
    if size := settings["pixel_size"]:
        yield f"The pixel size was given as {size:g} {MICROMETRES}."
    if stack := settings.get("stack"):
        yield f"Each stack was taken as {'a volume' if stack == 'volume' else 'separate frames'}."
    if stack != "frames" and (step := settings.get("z_step")):
        yield f"The distance between slices was given as {step:g} {MICROMETRES}."
    if settings["k"] == "auto":
        yield "The number of clusters was chosen by the silhouette and the explained variance."
    if settings["regions"]:
        yield "Only pixels within the regions of each image, less any marked to ignore, were used."
    if excluded:
        yield f"Marked areas were excluded from {excluded} image{'s' * (excluded > 1)}."


def study_methods(
    model: Model, ranges: Sequence[ValueRange], settings: Record, excluded: int
) -> str:
    """Return the paragraph for a run, in which so many images had ``excluded`` areas.

    ``ranges`` are those that its images were read on, the commonest first.
    """
    return _paragraph(model, ranges, *_of_run(settings, excluded))
