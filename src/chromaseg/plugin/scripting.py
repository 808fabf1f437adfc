"""The widget's work without the widget: as one call, and as the text of a script."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from napari.layers import Labels

from chromaseg.classes import cluster_class
from chromaseg.cleanup import Cleanup
from chromaseg.files.reading import is_image, read
from chromaseg.fingerprints import Fingerprint
from chromaseg.image import Image, ValueRange
from chromaseg.model import Model
from chromaseg.plugin.output import Colors, label_levels, new_layer
from chromaseg.plugin.regions import Selection, selection_of
from chromaseg.plugin.source import Layer, Source, Stack, source_of
from chromaseg.segmentation import K, segment
from chromaseg.settings import Settings
from chromaseg.tiles import is_lazy


def segment_layer(
    layers: Layer | Sequence[Layer],
    k: K = Settings.k,
    *,
    include: Layer | None = None,
    exclude: Layer | None = None,
    stack: Stack = "auto",
    pixel_size: float | None = None,
    z_step: float | None = None,
    colors: Colors = "distinct",
    **options: Any,
) -> Labels:
    """Segment an image layer, or several that are channels, into the layer that the widget would add.

    ``include`` and ``exclude`` are Shapes or Labels layers. ``colors`` is "distinct" or "mean".
    ``stack``, ``pixel_size`` and ``z_step`` are as in `layer_image`, and the rest as in
    `chromaseg.segment`.
    """
    source = source_of(layers, stack, pixel_size, z_step)
    result = segment(source.image(), k, mask=selection_of(source, include, exclude).mask, **options)
    return new_layer(source, label_levels(source, result), result.model, colors)


@dataclass(frozen=True)
class Origin:
    """How a model came to be: fitted with ``options``, taught by ``strokes``, or ``elsewhere``."""

    options: dict[str, Any] = field(default_factory=dict)
    strokes: tuple[Layer, ...] = ()
    strokes_print: Fingerprint = field(default_factory=list)
    elsewhere: bool = False
    """Whether it was loaded, made on another image, or made with other regions."""
    file: str | None = None
    """Where it was loaded from, or last saved."""
    value_range: ValueRange | None = None
    """The range that was entered when it was made or applied."""


def _call(function: str, *arguments: str, **keywords: Any) -> str:
    named = (f"{name}={value!r}" for name, value in keywords.items())
    return f"{function}({', '.join([*arguments, *named])})"


def _found(layer: Layer) -> str:
    return f"viewer.layers[{layer.name!r}]"


def _standalone(source: Source) -> list[str] | None:
    """Return the lines that load the image without napari, if its layer is a file or the sample."""
    origin, data, template = source.layer.source, source.arrays[0][0], source.template
    path = source.whole_file.path if source.whole_file else origin.path
    if origin.sample and origin.sample[0] == "napari-chromaseg":
        from skimage.data import immunohistochemistry

        lines = [
            "from skimage.data import immunohistochemistry",
            "",
            "image = chromaseg.Image(immunohistochemistry())",
        ]
        found = Image(immunohistochemistry(), spatial_ndim=2)
    elif path and is_image(path):
        lines = ["", f"image = chromaseg.read({str(path)!r})"]
        try:
            found = read(path)
        except ValueError, OSError:
            return None
    else:
        return None
    shown = template.data if source.whole_file else data
    if not (source.whole_file and is_lazy(shown)) and (
        is_lazy(shown) or is_lazy(found.data) or not np.array_equal(found.data, shown)
    ):
        return None
    same = (
        found.spacing == template.spacing
        and found.spatial_ndim == template.spatial_ndim
        and found.value_range == template.value_range
        and (found.mask is None) == (template.mask is None)
    )
    as_stored = source.whole_file or (len(source.layers) == 1 and source.channel_axis is None)
    return lines if same and as_stored else None


def as_python(
    source: Source, selection: Selection, origin: Origin, model: Model, sizes: dict[str, float]
) -> str:
    """Return a script that makes the same labels."""
    stack = {} if source.stack == "auto" else {"stack": source.stack}
    regions = [
        f"{role}={_found(layer)}"
        for role, layer in zip(("include", "exclude"), selection.layers, strict=True)
        if layer is not None
    ]
    lines = None if regions or origin.strokes else _standalone(source)
    if lines is None:
        layers = ", ".join(map(_found, source.layers))
        lines = [
            "import chromaseg.plugin",
            "",
            "# `viewer` is the napari viewer, as in its console.",
            f"layers = [{layers}]",
        ]
        lines.append(
            "image = "
            + _call(
                "chromaseg.plugin.layer_image",
                "layers",
                **stack,
                **sizes,
            )
        )
    if regions:
        lines.append(
            "mask, regions = "
            + _call("chromaseg.plugin.layer_regions", "layers", *regions, **stack)
        )
    given = ["image", *["mask=mask"] * bool(regions)]
    ranged = {"value_range": origin.value_range} if origin.value_range else {}
    if origin.elsewhere:
        if not origin.file:
            raise ValueError(
                "This model was fitted on other pixels. Save it first, so that the script can load it."
            )
        given.append(f"model=chromaseg.load_model({origin.file!r})")
        lines.append("result = " + _call("chromaseg.segment", *given, **ranged))
    elif origin.strokes:
        layers = ", ".join(map(_found, origin.strokes))
        lines.append(
            "strokes = " + _call("chromaseg.plugin.layer_strokes", "layers", f"[{layers}]", **stack)
        )
        lines.append(
            "result = " + _call("chromaseg.teach", given[0], "strokes", *given[1:], **ranged)
        )
    else:
        lines.append("result = " + _call("chromaseg.segment", *given, **origin.options))
    if (
        origin.elsewhere
        or origin.strokes
        or model.classes != tuple(map(cluster_class, range(1, model.k + 1)))
    ):
        arguments = model.class_arguments()
        groups, ignore = arguments.pop("classes"), arguments["ignore"]
        if model.with_classes(groups, ignore=ignore).classes == model.classes:
            arguments = {"ignore": ignore} if ignore else {}
        lines.append("result = " + _call("result.with_classes", repr(groups), **arguments))
    if origin.elsewhere or model.cleanup != Cleanup():
        steps = {name: value for name, value in asdict(model.cleanup).items() if value}
        lines.append("result = " + _call("result.with_cleanup", **steps))
    return "\n".join(["import chromaseg", *lines, "labels = result.labels", ""])
