"""Running a study: fit or load one model, do each image once, and resume where a run stopped."""

import json
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Literal, Unpack

from chromaseg.channels import checked_channels
from chromaseg.files import FilePath
from chromaseg.files.tables import join_tables, write_rows
from chromaseg.image import ValueRange
from chromaseg.model import Model
from chromaseg.pixels import checked_range
from chromaseg.progress import report
from chromaseg.segmentation import K, Options
from chromaseg.settings import Settings
from chromaseg.study.digest import Digest
from chromaseg.study.flags import replaced_notes, size_notes, twin_notes, unit_notes
from chromaseg.study.inputs import Input, find_inputs
from chromaseg.study.ledger import Ledger, Record, checksum
from chromaseg.study.methods import study_methods
from chromaseg.study.one_image import Outputs
from chromaseg.study.opener import Opener
from chromaseg.study.pages import write_report
from chromaseg.study.recipe import Recipe
from chromaseg.study.starting import SUMMARIES, TABLES, begin, in_vain, make_way, resume
from chromaseg.study.worker import Worker

STAGE = "Segmenting images"
_UNMARKED = (
    "on_edge is empty in objects.csv for {} image(s) that an earlier release did. To fill it, run "
    "again with --overwrite and a copy of model.json."
)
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


def run_study(
    paths: Sequence[Path],
    out: Path,
    recipe: Recipe,
    opener: Opener,
    outputs: Outputs,
    overwrite: bool = False,
) -> Study:
    """Segment and measure every image among ``paths``, as `segment_files` describes."""
    ledger = Ledger(out.resolve())
    inputs = find_inputs(paths, ledger.out, [opener.regions, opener.exclude])
    given = {
        "inputs": sorted(str(path.resolve()) for path in paths),
        **recipe.describe(),
        **asdict(opener),
        **asdict(outputs),
    }
    settings = json.loads(json.dumps(given, default=str))
    with ledger.locked():
        run = None if overwrite else ledger.read_run()
        spent = in_vain(ledger, run) if run and run["settings"] != settings else []
        if run and not spent:
            model = resume(ledger, run, settings, recipe.model, inputs, opener)
        else:
            fitted = make_way(ledger, inputs, recipe, opener, outputs, overwrite, spent)
            model, run = fitted.model, begin(ledger, fitted, settings)
        if not (ledger.out / "model.json").exists():
            model.save(ledger.out / "model.json")
        notes = *run["notes"], *opener.notes(inputs, paths, out)
        study = Study(ledger.out, model, notes=notes)
        _do_images(Worker(model, opener, outputs, ledger), inputs, study)
        _summarize(ledger, run, study, outputs, opener.value_range or model.value_range)
    return study


def _do_images(worker: Worker, inputs: list[Input], study: Study) -> None:
    gone = set(worker.ledger.names()) - {entry.name for entry in inputs}
    waiting, study.failed = worker.sort(inputs, gone)
    study.resumed = len(inputs) - len(waiting) - len(study.failed)
    study.flagged = {name: [_GONE] for name in sorted(gone)}
    report(STAGE, 0, len(waiting))
    with closing(worker.do_all(waiting)) as outcomes:
        for count, (entry, outcome) in enumerate(outcomes, 1):
            if outcome.failure:
                study.failed[entry.name] = outcome.failure
            else:
                study.done += 1
            report(STAGE, count, len(waiting))


def _summarize(
    ledger: Ledger, run: Record, study: Study, outputs: Outputs, usual: ValueRange
) -> None:
    """Write the tables and the report from the records."""
    report("Writing the report")
    found = Digest()
    for record in ledger.records():
        found.add(record, usual)
        if record["flags"]:
            study.flagged.setdefault(record["image"], []).extend(record["flags"])
    study.notes += (*unit_notes(found.units), *size_notes(study.model, found.spacings))
    study.notes += (*replaced_notes(found.replaced), *twin_notes(found.twins))
    if 0 < found.unmarked < len(ledger.names()):
        study.notes += (_UNMARKED.format(found.unmarked),)
    reported = [found.stamps, study.flagged, study.failed]
    intact = "report.html" in run["checksums"] and all(
        (study.out / name).exists() for name in run["checksums"]
    )
    if intact and not study.done and run.get("reported") == reported:
        return
    # Forgotten first, so that a run that is killed here does not later take its own files for edits.
    run["checksums"] = {"model.json": run["checksums"]["model.json"]}
    ledger.write_run(run)
    for name in TABLES:
        rows = (
            {"image": record["image"], **row} for record in ledger.records() for row in record[name]
        )
        write_rows(study.out / f"{name}.csv", list(found.columns[name]), rows)
    if outputs.objects:
        join_tables(study.out / "objects.csv", "image", ledger.object_tables())
    write_report(
        study.out / "report.html",
        study.model,
        study_methods(
            study.model,
            [one for one, _ in found.ranges.most_common()] or [usual],
            run["settings"],
            found.excluded,
        ),
        ledger.records(),
        len(ledger.names()),
        study.failed,
        study.flagged,
        study.notes,
    )
    run["reported"] = reported
    run["checksums"] |= {
        name: checksum(study.out / name) for name in SUMMARIES if (study.out / name).exists()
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
    channel_axis: int | None = None,
    channels: Sequence[str] | None = None,
    stack: Literal["volume", "frames"] | None = None,
    rgb: bool = False,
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
    opener = Opener(
        regions=next(places),
        exclude=next(places),
        pixel_size=pixel_size,
        z_step=z_step,
        value_range=checked_range(value_range),
        channel_axis=channel_axis,
        channels=checked_channels(channels),
        stack=stack,
        rgb=rgb or None,
    )
    return run_study(
        given,
        Path(out),
        Recipe(model, k, options),
        opener,
        Outputs(overlay, objects, outlines, zarr),
        overwrite,
    )
