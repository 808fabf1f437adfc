"""A methods paragraph that says how a model labels and measures."""

from collections.abc import Collection
from importlib.metadata import version

from chromaseg.classes import chosen
from chromaseg.image import MICROMETRES, PIXELS, ValueRange
from chromaseg.model import Model, check_model
from chromaseg.pixels import checked_range


def _pixels(model: Model) -> str:
    """Name the model's own pixels, whose size holds on any calibrated image."""
    return f"pixels of {model.spacing[-1]:.4g} {MICROMETRES}" if model.spacing else "pixels"


def _clustering(model: Model, value_range: ValueRange) -> str:
    settings, (low, high) = model.settings, value_range
    metric = model.metric + (f" (p = {settings.p:g})" if model.metric == "minkowski" else "")
    steps = [f"scaled from the range {low:g}–{high:g}"]
    if settings.smoothing:
        steps.append(f"smoothed with a Gaussian of σ = {settings.smoothing:g} {_pixels(model)}")
    steps.append(f"converted to the {model.representation} representation")
    if settings.features:
        steps.append(f"reduced to the features {', '.join(model.feature_names)}")
    if settings.standardize:
        steps.append("standardized")
    centres = (
        f"centres under the {metric} metric, which were learned from painted strokes"
        if model.taught
        else f"k-means centres under the {metric} metric"
    )
    white = ", ".join(
        f"{low + (high - low) * share:.5g}" for share in model.space.context.white or ()
    )
    return (
        f"Images were segmented with napari-chromaseg {version('napari-chromaseg')}. Pixel values were "
        f"{', '.join(steps[:-1])} and {steps[-1]}. Each pixel was assigned to the nearest of {model.k} "
        f"{centres} (seed {settings.seed}), with one model for all images."
        + (white and f" Optical densities were referred to the white point {white}.")
    )


def _cleanup(model: Model) -> str:
    cleanup = model.cleanup
    power = {0: "² (µm³ in a volume)", 3: "³"}.get(len(model.spacing or ()), "²")
    length = _pixels(model) if cleanup.unit == PIXELS else cleanup.unit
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
            f"All classes passed a majority filter of radius {cleanup.majority} pixels."
        )
    if taken := [step for step in steps if isinstance(step, str)]:
        names = [entry.name for entry in chosen(model.classes, cleanup.classes or None)]
        sentences.append(f"Clean-up of {', '.join(names)} was {'; '.join(taken)}.")
    return " ".join(sentences) or "No clean-up was applied."


def methods_paragraph(model: Model, value_range: ValueRange | None = None) -> str:
    """Describe a model and the scores in words, as a start for a paper's methods section.

    ``value_range`` is the range that the images were read with, if not the model's own.
    """
    check_model(model)
    classes = "; ".join(
        f"{entry.name} ({', '.join(map(str, entry.clusters))})" for entry in model.classes
    )
    ignored = [entry.name for entry in model.classes if entry.ignored]
    return " ".join(
        [
            _clustering(model, checked_range(value_range) or model.value_range),
            f"The classes, with their clusters, were: {classes}.",
            _cleanup(model),
            "Pixels well beyond every fitted colour were left unclassified. Fractions are of the "
            "classified pixels" + (f" other than {', '.join(ignored)}." if ignored else "."),
            "Scores were taken on the image's own channels and averaged over them. For regions r "
            "with area A_r,",
            "mean m_r and variance v_r, and N = ΣA_r: Levine–Nazif uniformity, intra = Σ v_r / 255 on 0–255;",
            "Levine–Nazif contrast, inter = Σ_r (A_r/N) Σ_s (l_rs/l_r) |m_r − m_s| / (|m_r| + "
            "|m_s|), where l_rs",
            "counts the pixel faces between r and s and l_r = Σ_s l_rs; MSE = mean (x − m_r)² on 0–1; and",
            "SNR = 10 log10(Σx² / Σ(x − m_r)²) dB. Of the several published variants of "
            "Levine–Nazif, these are",
            "the closest to the tables of Sanda Mahama, Dossa and Gouton.",
        ]
    )


def study_methods(model: Model, ranges: Collection[ValueRange]) -> str:
    """Return the paragraph for images that were read on these value ranges."""
    first, *others = sorted(ranges)
    listed = ", ".join(f"{low:g}–{high:g}" for low, high in others)
    more = f" Some images were scaled from {listed} instead." * bool(others)
    return methods_paragraph(model, first) + more
