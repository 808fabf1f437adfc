"""Running a study: fit or load one model, do each image once, and resume where a run stopped."""

import json
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Unpack

from chromaseg.files import FilePath
from chromaseg.files.tables import write_rows
from chromaseg.fitting import Fit
from chromaseg.image import ValueRange
from chromaseg.model import Model
from chromaseg.modelfile import load_model
from chromaseg.progress import report
from chromaseg.segmentation import K, Options
from chromaseg.settings import Settings
from chromaseg.study.inputs import Input, Opener, find_inputs
from chromaseg.study.ledger import OVERWRITE, Ledger, Record, checksum, refuse_existing
from chromaseg.study.methods import methods_paragraph
from chromaseg.study.one_image import Outputs
from chromaseg.study.pages import write_report
from chromaseg.study.recipe import Recipe
from chromaseg.study.worker import Worker

STAGE = "Segmenting images"
_TABLES = ("measurements", "scores", "borders")
_SUMMARIES = (*(f"{name}.csv" for name in (*_TABLES, "objects")), "report.html")
_GONE = "It is no longer among the images. Its earlier results are kept, and stand in the tables."


@dataclass
class Study:
    """How a run went. The results are the files in ``out``."""

    out: Path
    model: Model
    done: int = 0
    resumed: int = 0
    """Images that an earlier run had already done."""
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, by image."""
    flagged: dict[str, list[str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def _begin(
    ledger: Ledger,
    run: Record,
    inputs: list[Input],
    outputs: Outputs,
    make: Callable[[], Fit],
    overwrite: bool,
) -> Fit:
    """Return the model to use, having made sure that no earlier result is replaced unasked."""
    out, earlier = ledger.out, None if overwrite else ledger.read_run()
    if earlier:
        if changed := [
            name
            for name, value in run["settings"].items()
            if earlier["settings"].get(name) != value
        ]:
            raise ValueError(
                f"{out} holds a run with different settings ({', '.join(changed)}). Resume it "
                f"with the same ones. {OVERWRITE}"
            )
        for name, expected in earlier["checksums"].items():
            if (out / name).exists() and checksum(out / name) != expected:
                raise ValueError(f"{out / name} has changed since it was written. {OVERWRITE}")
        run |= earlier
        fitted = Fit(load_model(ledger.folder / "model.json"), tuple(run["notes"]), None)
    else:
        # Nothing of another model may stay beside the new results.
        names = {*(entry.name for entry in inputs), *ledger.names()}
        kinds = [Outputs(outlines=True), Outputs(zarr=True)] if overwrite else [outputs]
        earlier_files = [
            *(path for name in names for one in kinds for path in one.paths(out, name).values()),
            *(out / name for name in (*_SUMMARIES, "model.json")),
        ]
        if not overwrite:
            refuse_existing(sorted(earlier_files))
        fitted = make()
        ledger.clear()
        for path in earlier_files:
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        fitted.model.save(ledger.folder / "model.json")
        run |= {
            "notes": fitted.notes,
            "checksums": {"model.json": checksum(ledger.folder / "model.json")},
        }
        ledger.write_run(run)
    if not (out / "model.json").exists():
        fitted.model.save(out / "model.json")
    return fitted


def run_study(
    paths: Sequence[Path],
    out: Path,
    recipe: Recipe,
    opener: Opener,
    outputs: Outputs,
    overwrite: bool = False,
) -> Study:
    """Segment and measure every image among ``paths``, as `segment_files` describes."""
    out = out.resolve()
    inputs = find_inputs(paths, out, [opener.regions, opener.exclude])
    ledger = Ledger(out)
    given = {
        "inputs": sorted(str(path.resolve()) for path in paths),
        **recipe.describe(),
        **asdict(opener),
        **asdict(outputs),
    }
    run = {"settings": json.loads(json.dumps(given, default=str))}
    model, notes, _ = _begin(
        ledger, run, inputs, outputs, partial(recipe.make, inputs, opener, {}), overwrite
    )
    study = Study(out, model, notes=notes)
    worker = Worker(model, opener, outputs, ledger)
    gone = set(ledger.names()) - {entry.name for entry in inputs}
    waiting, study.failed = worker.sort(inputs, gone)
    study.resumed = len(inputs) - len(waiting) - len(study.failed)
    study.flagged = {name: [_GONE] for name in sorted(gone)}
    report(STAGE, 0, len(waiting))
    with closing(worker.do_all(waiting)) as outcomes:
        for count, (entry, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, str):
                study.failed[entry.name] = outcome
            else:
                study.done += 1
            report(STAGE, count, len(waiting))
    _summarize(ledger, run, study, outputs, methods_paragraph(model, opener.value_range))
    return study


def _summarize(ledger: Ledger, run: Record, study: Study, outputs: Outputs, methods: str) -> None:
    """Write the tables and the report from the records."""
    report("Writing the report")
    columns: dict[str, dict[str, None]] = {name: {"image": None} for name in (*_TABLES, "objects")}
    for record in ledger.records():
        for name in _TABLES:
            columns[name] |= dict.fromkeys(record[name][0] if record[name] else ())
        columns["objects"] |= dict.fromkeys(record["object_columns"])
        if record["flags"]:
            study.flagged.setdefault(record["image"], []).extend(record["flags"])
    reported = [len(ledger.names()), sum(map(len, study.flagged.values())), study.failed]
    intact = "report.html" in run["checksums"] and all(
        (study.out / name).exists() for name in run["checksums"]
    )
    if intact and not study.done and run.get("reported") == reported:
        return
    # Forgotten first, so that a run that is killed here does not later take its own files for edits.
    run["checksums"] = {"model.json": run["checksums"]["model.json"]}
    ledger.write_run(run)
    for name in _TABLES:
        rows = (
            {"image": record["image"], **row} for record in ledger.records() for row in record[name]
        )
        write_rows(study.out / f"{name}.csv", list(columns[name]), rows)
    if outputs.objects:
        write_rows(study.out / "objects.csv", list(columns["objects"]), ledger.objects())
    write_report(
        study.out / "report.html",
        study.model,
        methods,
        ledger.records(),
        len(ledger.names()),
        study.failed,
        study.flagged,
        study.notes,
    )
    run["reported"] = reported
    run["checksums"] |= {
        name: checksum(study.out / name) for name in _SUMMARIES if (study.out / name).exists()
    }
    ledger.write_run(run)


def segment_files(
    paths: FilePath | Iterable[FilePath],
    out: FilePath,
    k: K = Settings.k,
    *,
    model: Model | None = None,
    regions: FilePath | None = None,
    exclude: FilePath | None = None,
    pixel_size: float | None = None,
    z_step: float | None = None,
    value_range: ValueRange | None = None,
    overlay: bool = Outputs.overlay,
    objects: bool = Outputs.objects,
    outlines: bool = Outputs.outlines,
    zarr: bool = Outputs.zarr,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Study:
    """Do what ``chromaseg segment`` does: label and measure files and folders with one model.

    Without ``model``, one is fitted on all the images. An image that fails is named in the returned
    ``failed`` and the rest are finished. Run again with the same arguments, it does only what is
    left to do. The arguments are the command's options; an active ``distributed.Client`` is used.
    """
    given = [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))
    places = (Path(place).resolve() if place else None for place in (regions, exclude))
    opener = Opener(next(places), next(places), pixel_size, value_range, z_step=z_step)
    return run_study(
        given,
        Path(out),
        Recipe(model, k, options),
        opener,
        Outputs(overlay, objects, outlines, zarr),
        overwrite,
    )
