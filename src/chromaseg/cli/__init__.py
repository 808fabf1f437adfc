"""The ``chromaseg`` command."""

import atexit
import gc
import io
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from chromaseg.cli import options as o
from chromaseg.cli.console import plain_errors, report_failures, running, say, tell
from chromaseg.files.reading import is_image
from chromaseg.files.regions import read_label_image
from chromaseg.files.tables import write_csv
from chromaseg.metrics import METRICS
from chromaseg.model import Model
from chromaseg.notes import INPUT_ERRORS, cause_of
from chromaseg.preview import preview_of
from chromaseg.search import teaching
from chromaseg.search.comparing import comparisons
from chromaseg.settings import Settings
from chromaseg.study.inputs import LABEL_SUFFIXES, Input, find_inputs, sidecar
from chromaseg.study.ledger import refuse_existing
from chromaseg.study.one_image import Outputs
from chromaseg.study.pages import THUMBNAIL_SIDE, thumbnails, verdict, write_comparison
from chromaseg.study.running import run_study

app = typer.Typer(
    help="Segment colour and stain images by k-means, and measure the result.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

OutFolder = Annotated[
    Path, o.option(o.OUTPUT, "Folder for the results.", "--out", "-o", file_okay=False)
]
_OUT_MODEL = o.option(o.OUTPUT, "The model file to write.", "--out", "-o", dir_okay=False)
Replace = Annotated[
    bool, o.flag(o.OUTPUT, "Replace earlier files of the same name.", "--overwrite")
]


def _refuse_to_replace(overwrite: bool, *paths: Path) -> None:
    for path in filter(is_image, paths):
        raise ValueError(f"{path} is the name of an image. Give a model's, such as model.json.")
    refuse_existing(() if overwrite else paths, "Choose another name, or give --overwrite.")


@app.command()
def gui(
    files: Annotated[list[Path] | None, typer.Argument(help="Images to open.", exists=True)] = None,
) -> None:
    """Open napari with the widget, on your images or on a sample."""
    from chromaseg.plugin.launch import launch

    with plain_errors():
        launch(files or [])


@app.command()
def segment(
    paths: o.Paths,
    out: OutFolder,
    model: Annotated[
        Path | None, o.option(o.CLUSTERING, "Apply this saved model instead of fitting one.")
    ] = None,
    k: o.K = None,
    metric: o.Metric = None,
    representation: o.Representation = None,
    preset: o.Preset = None,
    p: o.P = None,
    standardize: o.Standardize = False,
    smoothing: o.Smoothing = None,
    features: o.Features = None,
    white: o.White = None,
    seed: o.Seed = None,
    classes: o.Classes = None,
    ignore: o.Ignore = None,
    majority: o.Majority = None,
    fill_holes: o.FillHoles = None,
    min_size: o.MinSize = None,
    split: o.Split = None,
    object_classes: o.ObjectClasses = None,
    regions: o.RegionsPath = None,
    exclude: o.ExcludePath = None,
    pixel_size: o.PixelSize = None,
    z_step: o.ZStep = None,
    value_range: o.Range = None,
    channel_axis: o.ChannelAxis = None,
    channels: o.Channels = None,
    stack: o.Stack = None,
    rgb: o.Rgb = False,
    scheduler: o.Scheduler = None,
    overlay: Annotated[
        bool, o.flag(o.OUTPUT, "Write a picture with a legend for each image.", default="on")
    ] = Outputs.overlay,
    objects: Annotated[
        bool, o.flag(o.OUTPUT, "Count objects, and list them in objects.csv.", "--objects")
    ] = Outputs.objects,
    outlines: Annotated[
        bool, o.flag(o.OUTPUT, "Write outlines as GeoJSON for QuPath.", "--outlines")
    ] = Outputs.outlines,
    zarr: Annotated[
        bool, o.flag(o.OUTPUT, "Write labels as OME-Zarr instead of TIFF.", "--zarr")
    ] = Outputs.zarr,
    overwrite: Annotated[
        bool, o.flag(o.OUTPUT, "Delete all earlier results, and start afresh.", "--overwrite")
    ] = False,
) -> None:
    """Label and measure images with one model, and write tables and a report.

    Run it again to resume. Example: chromaseg segment slides/ --model dab.json --out results/
    """
    values = locals()
    with running(scheduler):
        outputs = Outputs(overlay, objects, outlines, zarr)
        study = run_study(
            paths, out, o.recipe_from(values), o.opener_from(values), outputs, overwrite
        )
    tell(study.notes)
    tell(f"Flagged {name}: {' '.join(flags)}" for name, flags in study.flagged.items())
    earlier = f" ({study.resumed} more were already done)" if study.resumed else ""
    say(
        f"Segmented {study.done} image(s){earlier}. See {out / 'report.html'} and {out / 'measurements.csv'}."
    )
    report_failures(study.failed, nothing_done=not study.done + study.resumed)


def _save(model: Model, notes: tuple[str, ...], out: Path | None) -> None:
    if out:
        model.save(out)
    tell(notes)
    for entry in model.classes:
        color, share = model.swatch(entry.name), model.share_of(entry)
        name = entry.name + " (ignored)" * entry.ignored
        if entry.clusters != (entry.label,):  # These are the numbers that --class takes.
            name += f", of the clusters {','.join(map(str, entry.clusters))}"
        say(f"{entry.label:3}  {color}  {share:6.1%}  {name}")
    say(f"Wrote {out}." if out else "Nothing was saved. To save this model, add --out model.json.")


@app.command()
def fit(
    paths: o.Paths,
    out: Annotated[Path | None, _OUT_MODEL] = None,
    k: o.K = None,
    metric: o.Metric = None,
    representation: o.Representation = None,
    preset: o.Preset = None,
    p: o.P = None,
    standardize: o.Standardize = False,
    smoothing: o.Smoothing = None,
    features: o.Features = None,
    white: o.White = None,
    seed: o.Seed = None,
    classes: o.Classes = None,
    ignore: o.Ignore = None,
    majority: o.Majority = None,
    fill_holes: o.FillHoles = None,
    min_size: o.MinSize = None,
    split: o.Split = None,
    object_classes: o.ObjectClasses = None,
    regions: o.RegionsPath = None,
    exclude: o.ExcludePath = None,
    pixel_size: o.PixelSize = None,
    z_step: o.ZStep = None,
    value_range: o.Range = None,
    channel_axis: o.ChannelAxis = None,
    channels: o.Channels = None,
    stack: o.Stack = None,
    rgb: o.Rgb = False,
    scheduler: o.Scheduler = None,
    overwrite: Replace = False,
) -> None:
    """Fit one model on the pooled images, list its classes, and with --out save it.

    Example: chromaseg fit slides/ -k 4 --class DAB=1 --class glass=4 --ignore glass --out dab.json
    """
    values, failed = locals(), dict[str, str]()
    with running(scheduler):
        targets = [out] if out else []
        _refuse_to_replace(overwrite, *targets)
        recipe, opener = o.recipe_from(values), o.opener_from(values)
        inputs = find_inputs(paths, None, [regions, exclude])
        opener.refuse_needed(inputs, list(filter(Path.exists, targets)))
        fitted = recipe.make(inputs, opener, failed)
        _save(fitted.model, (*fitted.notes, *opener.notes(inputs, paths)), out)
    report_failures(failed)


@app.command()
def teach(
    image: Annotated[Path, typer.Argument(help="The image.")],
    strokes: Annotated[
        Path,
        typer.Argument(help="A label image of strokes: 1, 2, … and 0 where nothing is painted."),
    ],
    out: Annotated[Path, _OUT_MODEL],
    names: Annotated[
        list[str] | None,
        o.option(
            o.CLASSES,
            "Name the class of the strokes with this value, as in DAB=1. Repeat for each.",
            "--name",
            metavar="NAME=N",
        ),
    ] = None,
    ignore: o.Ignore = None,
    pixel_size: o.PixelSize = None,
    z_step: o.ZStep = None,
    value_range: o.Range = None,
    channel_axis: o.ChannelAxis = None,
    channels: o.Channels = None,
    stack: o.Stack = None,
    rgb: o.Rgb = False,
    overwrite: Replace = False,
) -> None:
    """Learn a model from a few painted strokes, and save it."""
    opener = o.opener_from(locals())
    with running():
        _refuse_to_replace(overwrite, out)
        pixels = opener.pixels(Input(image, image.name))
        groups = o.named_numbers(names, "--name")
        named = {label: name for name, labels in groups.items() for label in labels}
        result = teaching.teach(pixels, read_label_image(strokes, pixels.shape), names=named)
        if unused := [name for name in groups if name not in result.model.class_names]:
            raise ValueError(
                f"--name gives {unused[0]} a value that no stroke has, or that another name takes."
            )
        classes: dict[str, Any] = result.model.class_arguments() | {"ignore": ignore or ()}
        _save(result.model.with_classes(**classes), result.notes, out)


@app.command()
def compare(
    paths: o.Paths,
    out: OutFolder,
    k: Annotated[
        str,
        o.option(
            o.CLUSTERING, "Numbers of clusters, such as 3,4,5.", "-k", "--k", default=Settings.k
        ),
    ] = str(Settings.k),
    metric: Annotated[
        list[str] | None,
        o.option(o.CLUSTERING, "A metric to try; repeat for more.", default="the papers'"),
    ] = None,
    representation: Annotated[
        list[str] | None, o.option(o.CLUSTERING, "A representation to try; repeat for more.")
    ] = None,
    p: o.P = None,
    standardize: o.Standardize = False,
    smoothing: o.Smoothing = None,
    seed: o.Seed = None,
    reference: Annotated[
        Path | None,
        o.option(
            o.IMAGES,
            "True labels to score against: an image, or a folder with one for each.",
            exists=True,
        ),
    ] = None,
    regions: o.RegionsPath = None,
    exclude: o.ExcludePath = None,
    value_range: o.Range = None,
    channel_axis: o.ChannelAxis = None,
    channels: o.Channels = None,
    stack: o.Stack = None,
    rgb: o.Rgb = False,
    overwrite: Replace = False,
) -> None:
    """Try many metrics and representations, and write compare.csv and compare.html."""
    import pandas as pd

    opener, failed, rows, pictures = o.opener_from(locals()), dict[str, str](), [], []
    with running():
        _refuse_to_replace(overwrite, out / "compare.csv", out / "compare.html")
        options: dict[str, Any] = o.settings_from(
            {"p": p, "standardize": standardize, "smoothing": smoothing, "seed": seed}
        )
        run: Any = partial(
            comparisons,
            k=o.numbers(k, int, "-k"),
            metrics=_listed(metric),
            representations=_listed(representation),
            **options,
        )
        o.check_exponent(p, _listed(metric) or METRICS)
        inputs = find_inputs(paths, out, [regions, exclude, reference])
        tell(opener.notes(inputs, paths, out))
        for entry in inputs:
            try:
                pixels, truth = opener.pixels(entry), sidecar(reference, entry, LABEL_SUFFIXES)
                notes: dict[str, None] = {}
                if reference and not truth:
                    raise ValueError(f"{reference} has no label image of that name.")
                for row, result in run(
                    pixels, reference=truth and read_label_image(truth, pixels.shape)
                ):
                    preview = preview_of(result.labelled(), result.model.classes, THUMBNAIL_SIDE)
                    pictures.append(thumbnails(preview))
                    rows.append({"image": entry.name, **row})
                    notes |= dict.fromkeys(result.notes)
                tell(f"{entry.name}: {note}" for note in notes)
            except INPUT_ERRORS as error:
                failed[entry.name] = cause_of(error)
        if rows:
            table = pd.DataFrame(rows)
            write_csv(out / "compare.csv", table)
            write_comparison(out / "compare.html", table, pictures, failed)
            say(f"{verdict(table)} See {out / 'compare.html'}.")
    report_failures(failed, nothing_done=not rows)


def _listed(given: list[str] | None) -> list[str] | None:
    return [name for names in given for name in names.split(",")] if given else None


def main() -> None:
    """Run the command as a program."""
    # A last collection of numba's many objects would add a quarter of a second to every run.
    atexit.register(gc.freeze)
    # On Windows, output that goes to a file or a pipe has a code page that lacks most letters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="chromaseg")
