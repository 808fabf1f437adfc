"""The options that several commands share, and their meaning in the library's terms."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from chromaseg.channels import checked_channels
from chromaseg.cli.console import tell
from chromaseg.metrics import METRICS
from chromaseg.modelfile import load_model
from chromaseg.representations import REPRESENTATIONS
from chromaseg.search.presets import PRESETS
from chromaseg.settings import Settings
from chromaseg.spatial import SPATIAL_FEATURES
from chromaseg.study.opener import Opener
from chromaseg.study.recipe import Recipe

CLUSTERING = "Clustering"
CLASSES = "Classes and clean-up"
IMAGES = "Images and regions"
OUTPUT = "Output"


def option(panel: str, text: str, *names: str, default: object = None, **more: Any) -> Any:
    """Declare an option. Unset options are None, so that the library's defaults apply."""
    shown = False if default is None else str(default)
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=shown, **more)


def flag(panel: str, text: str, *names: str, **more: Any) -> Any:
    """Declare an option that takes no value. typer's help would ask for a ``<bool>``."""
    return option(panel, text, *names, metavar="", **more)


# typer does not look inside a `type` statement.
Paths = Annotated[
    list[Path], typer.Argument(help="Image files, or folders of them.", show_default=False)
]
K = Annotated[
    str | None,
    option(
        CLUSTERING,
        "Number of clusters, 1 to 255, or 'auto'.",
        "-k",
        "--k",
        default=Settings.k,
        metavar="N",
    ),
]
Metric = Annotated[
    str | None,
    option(CLUSTERING, f"One of: {', '.join(METRICS)}.", default=Settings.metric, metavar="NAME"),
]
Representation = Annotated[
    str | None,
    option(
        CLUSTERING,
        f"One of: {', '.join(REPRESENTATIONS)}. "
        f"Join several with '+', also with: {', '.join(SPATIAL_FEATURES)}.",
        default="rgb, channels or lab, to suit",
        metavar="NAME",
    ),
]
Preset = Annotated[
    str | None,
    option(CLUSTERING, f"Start from the settings for: {', '.join(PRESETS)}.", metavar="NAME"),
]
P = Annotated[
    float | None,
    option(CLUSTERING, "Exponent of minkowski, 1 to 16.", "-p", "--p", default=Settings.p),
]
Standardize = Annotated[
    bool, flag(CLUSTERING, "Divide each feature by its standard deviation.", "--standardize")
]
Smoothing = Annotated[
    float | None, option(CLUSTERING, "Gaussian sigma in pixels, before clustering.")
]
Features = Annotated[int | None, option(CLUSTERING, "Keep this many features, the most varied.")]
White = Annotated[
    str | None,
    option(CLUSTERING, "Incident light for 'od', such as 240,238,235.", metavar="VALUES"),
]
Seed = Annotated[
    int | None, option(CLUSTERING, "The same seed gives the same result.", default=Settings.seed)
]

Classes = Annotated[
    list[str] | None,
    option(
        CLASSES,
        "Name and merge clusters, as in DAB=1,2. Repeat for each class.",
        "--class",
        metavar="NAME=N,…",
    ),
]
Ignore = Annotated[
    list[str] | None,
    option(
        CLASSES,
        "Leave a class, such as glass, out of the fractions. Repeat for more.",
        metavar="CLASS",
    ),
]
Majority = Annotated[int | None, option(CLASSES, "Radius in pixels of a majority filter.")]
FillHoles = Annotated[
    float | None, option(CLASSES, "Fill holes up to this area: µm² if calibrated, else pixels.")
]
MinSize = Annotated[float | None, option(CLASSES, "Remove objects below this area, likewise.")]
Split = Annotated[
    float | None,
    option(CLASSES, "Split touching objects whose centres are this far apart, in µm or pixels."),
]
ObjectClasses = Annotated[
    list[str] | None,
    option(
        CLASSES,
        "A class whose objects are cleaned up, listed and outlined.",
        "--object-class",
        default="all that are not ignored",
        metavar="CLASS",
    ),
]

RegionsPath = Annotated[
    Path | None,
    option(
        IMAGES,
        "Measure each region: a GeoJSON file or label image, or a folder with one named after each image.",
        exists=True,
        resolve_path=True,
    ),
]
ExcludePath = Annotated[
    Path | None,
    option(IMAGES, "Areas to leave out, given like --regions.", exists=True, resolve_path=True),
]
PixelSize = Annotated[
    float | None, option(IMAGES, "Pixel width in µm, in place of the files' own.")
]
ZStep = Annotated[
    float | None, option(IMAGES, "Distance in µm between the slices of a volume, likewise.")
]
Range = Annotated[
    tuple[float, float] | None,
    option(IMAGES, "The values of black and full scale.", metavar="LOW HIGH"),
]
ChannelAxis = Annotated[
    int | None, option(IMAGES, "The axis that holds channels, for stacks whose files do not say.")
]
Channels = Annotated[
    str | None,
    option(
        IMAGES,
        "Use only these channels, as in DAPI,GFP or, by their places, c1,c3.",
        metavar="NAME,…",
    ),
]
Stack = Annotated[
    str | None,
    option(
        IMAGES, "Take each stack for a volume, or for separate frames.", metavar="volume|frames"
    ),
]
Rgb = Annotated[
    bool,
    flag(IMAGES, "Take the channels for red, green and blue, where files do not say.", "--rgb"),
]
Scheduler = Annotated[
    str | None,
    option(IMAGES, "Run on the dask.distributed cluster at this address.", metavar="ADDRESS"),
]


def numbers(text: str, kind: type, name: str) -> list[Any]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{name} takes numbers with commas between them, not {text!r}.") from None


def named_numbers(texts: list[str] | None, option_name: str) -> dict[str, list[int]]:
    """Return the numbers for each name, from an option that was repeated."""
    groups: dict[str, list[int]] = {}
    for text in texts or ():
        name, equals, listed = text.rpartition("=")
        if not equals:
            raise ValueError(
                f"{option_name} takes a name and its number, as in DAB=1, not {text!r}."
            )
        groups.setdefault(name, []).extend(numbers(listed, int, option_name))
    return groups


def _given(values: dict[str, Any], *names: str) -> dict[str, Any]:
    return {
        name: values[name]
        for name in names
        if values.get(name) is not None and values[name] is not False
    }


def settings_from(values: dict[str, Any]) -> dict[str, Any]:
    """Return the clustering options that were given, over those of the preset."""
    if (preset := values.get("preset")) and preset not in PRESETS:
        raise ValueError(f"Unknown preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    settings = PRESETS[preset].options if preset else {}
    settings |= _given(
        values, "k", "metric", "representation", "p", "standardize", "smoothing", "features", "seed"
    )
    if isinstance(settings.get("k"), str) and settings["k"].isdecimal():
        settings["k"] = int(settings["k"])
    if values.get("white"):
        settings["white"] = numbers(values["white"], float, "--white")
    return settings


def check_exponent(p: float | None, metrics: Collection[str | None]) -> None:
    if p is not None and "minkowski" not in metrics:
        tell(["-p has no effect without --metric minkowski."])


def recipe_from(values: dict[str, Any]) -> Recipe:
    """Turn a command's arguments into the recipe for its model."""
    settings: Any = settings_from(values)
    model = load_model(values["model"]) if values.get("model") else None
    if model and settings:
        typed = "preset" if values["preset"] else ", ".join(settings)
        raise ValueError(f"--model brings its own settings. Leave out: {typed}.")
    check_exponent(values["p"], [settings.get("metric")])
    groups = named_numbers(values["classes"], "--class")
    classes: dict[str, Any] = {"classes": groups, "ignore": list(values["ignore"] or ())}
    if model and not groups:
        own = model.class_arguments()
        classes = own | {"ignore": list(dict.fromkeys(own["ignore"] + classes["ignore"]))}
    cleanup = _given(values, "majority", "fill_holes", "min_size", "split")
    if values["object_classes"]:
        cleanup["classes"] = list(values["object_classes"])
    return Recipe(
        model,
        settings.pop("k", Settings.k),
        settings,
        classes if groups or values["ignore"] else {},
        cleanup,
    )


def opener_from(values: dict[str, Any]) -> Opener:
    channels = values["channels"]
    return Opener(
        channels=checked_channels(None if channels is None else channels.split(",")),
        **_given(
            values,
            "regions",
            "exclude",
            "pixel_size",
            "z_step",
            "value_range",
            "channel_axis",
            "stack",
            "rgb",
        ),
    )
