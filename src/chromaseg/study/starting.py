"""Taking up an earlier run or beginning a new one, without replacing any result unasked."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from textwrap import shorten

import numpy as np

from chromaseg.files.atomic import remove
from chromaseg.fitting import Fit
from chromaseg.measurements.subject import region_numbers
from chromaseg.model import Model
from chromaseg.modelfile import load_model, to_json
from chromaseg.study.changes import changed
from chromaseg.study.inputs import Input, first_usable
from chromaseg.study.ledger import OVERWRITE, Ledger, Record, checksum, refuse_existing
from chromaseg.study.one_image import Outputs, bound
from chromaseg.study.opener import Opener
from chromaseg.study.recipe import Recipe

TABLES = ("measurements", "scores", "borders")
SUMMARIES = (*(f"{name}.csv" for name in (*TABLES, "objects")), "report.html")
_PATHS = ("inputs", "regions", "exclude")


def _knows(ledger: Ledger, inputs: Sequence[Input], opener: Opener) -> bool:
    """Whether some images are done, and all of those are among the inputs, unchanged."""
    named, records = {entry.name: entry for entry in inputs}, ledger.records()
    found = [
        (entry := named.get(record["image"])) is not None
        and entry.path.exists()
        and not changed(record, opener.files(entry))
        for record in records
    ]
    return bool(found) and all(found)


def _refuse_edited(out: Path, run: Record) -> None:
    for name, expected in run["checksums"].items():
        if (out / name).exists() and checksum(out / name) != expected:
            raise ValueError(
                f"{out / name} has changed since it was written. Rename it to keep it, and run again."
            )


def in_vain(ledger: Ledger, run: Record) -> list[Path]:
    """List the files of an earlier run if every image failed in it, so that it holds no result."""
    if "reported" not in run or ledger.names():
        return []
    _refuse_edited(ledger.out, run)
    return [ledger.out / name for name in run["checksums"]]


def resume(
    ledger: Ledger,
    run: Record,
    settings: Record,
    given: Model | None,
    inputs: Sequence[Input],
    opener: Opener,
) -> Model:
    """Return the model of an earlier run, if it had these settings and its tables are untouched."""
    out, earlier = ledger.out, run["settings"]
    model = load_model(ledger.folder / "model.json")
    # Loading a model can turn a 5 in its text into 5.0, and so change its checksum.
    if given and earlier["model"] and json.loads(to_json(given)) == json.loads(to_json(model)):
        settings = settings | {"model": earlier["model"]}
    other = [name for name, value in settings.items() if earlier.get(name) != value]
    moved = all(name in _PATHS and earlier[name] and settings[name] for name in other)
    if other and not (moved and _knows(ledger, inputs, opener)):
        told = earlier
        if earlier["model"]:  # Its own settings are not among those that were recorded.
            told = earlier | {"model": "other clusters, classes or clean-up"}
            other = [name for name in other if name not in asdict(model.settings)]
        listed = ", ".join(f"{name}: {shorten(str(told.get(name)), 120)}" for name in other)
        raise ValueError(
            f"{out} holds a run with different settings ({listed}). Resume it with the same ones. "
            f"{OVERWRITE}"
        )
    _refuse_edited(out, run)
    if other:
        run["settings"] = settings
        ledger.write_run(run)
    return model


def _try(model: Model, opener: Opener, outputs: Outputs, entry: Input) -> None:
    """Raise what an image would fail with, as far as that is quick to see."""
    pixels, regions = opener.open(entry)
    bound(model, pixels, opener.value_range, outputs.outlines)
    if isinstance(regions, np.ndarray):
        region_numbers(regions)


def make_way(
    ledger: Ledger,
    inputs: Sequence[Input],
    recipe: Recipe,
    opener: Opener,
    outputs: Outputs,
    overwrite: bool,
    spent: Collection[Path],
) -> Fit:
    """Make the model of a new run, and delete all that another has left, if that is allowed."""
    out, names = ledger.out, {*(entry.name for entry in inputs), *ledger.names()}
    kinds = [Outputs(outlines=True), Outputs(zarr=True)] if overwrite else [outputs]
    shared = (*SUMMARIES, "model.json")
    paths = {
        *(path for name in names for one in kinds for path in one.paths(out, name).values()),
        *(out / name for name in shared),
    }
    earlier = sorted(filter(Path.exists, paths), key=lambda path: (path.name not in shared, path))
    opener.refuse_needed(inputs, earlier)
    if not overwrite:
        refuse_existing(path for path in earlier if path not in spent)
    fitted = recipe.make(inputs, opener, {})
    if earlier:  # A slip in the options must not trade them for a run in which every image fails.
        first_usable(inputs, partial(_try, fitted.model, opener, outputs))
    ledger.clear()
    for path in earlier:
        remove(path)
    return fitted


def begin(ledger: Ledger, fitted: Fit, settings: Record) -> Record:
    """Record a new run, from which it can resume."""
    fitted.model.save(path := ledger.folder / "model.json")
    run = {"settings": settings, "notes": fitted.notes, "checksums": {"model.json": checksum(path)}}
    ledger.write_run(run)
    return run
