"""The tab that saves and loads models, and runs one over a folder."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, FileEdit
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog

from chromaseg.fitting import Fit
from chromaseg.model import Model
from chromaseg.modelfile import load_model
from chromaseg.plugin.input_panel import InputPanel
from chromaseg.plugin.parts import ask_to_save, button, form, page, row, text
from chromaseg.plugin.run import same_fit
from chromaseg.plugin.scripting import Origin
from chromaseg.plugin.settings_panel import SettingsPanel
from chromaseg.plugin.source import Source, file_options, in_file_order, source_of
from chromaseg.plugin.workspace import ON_ITS_WAY, Workspace
from chromaseg.study.inputs import find_inputs
from chromaseg.study.opener import Opener
from chromaseg.study.recipe import Recipe
from chromaseg.study.running import Study, segment_files

_NOT_DRAWN = (
    "The layers under Include and Exclude were not used. A folder takes its regions from files."
)
# A cancelled run finishes the images that it has begun, and the next one must wait for that.
_WRITING = threading.Lock()
_LISTED = 20


def _folder(label: str, tooltip: str) -> FileEdit:
    field = FileEdit(
        label=label, mode=FileDialogMode.EXISTING_DIRECTORY, tooltip=tooltip, nullable=True
    )
    field.line_edit.value, field.choose_btn.text = "", "…"
    return field


def _path(field: FileEdit) -> Path | None:
    return Path(field.line_edit.value).expanduser() if field.line_edit.value.strip() else None


def _listed(what: str, causes: dict[str, str]) -> list[str]:
    return [f"{what} {name}: {cause}" for name, cause in list(causes.items())[:_LISTED]]


class StudyTab:
    """Takes the current model to other images."""

    def __init__(self, workspace: Workspace, inputs: InputPanel, settings: SettingsPanel) -> None:
        self.workspace, self.inputs, self.settings = workspace, inputs, settings
        self.study: Study | None = None
        self.save_button = button(
            workspace,
            "Save model…",
            "Save the centres, classes and clean-up as JSON.",
            self._ask_to_save,
        )
        self.load_button = button(
            workspace,
            "Load model…",
            "Open a saved model, and apply it to the chosen image.",
            self._ask_to_load,
        )
        self.apply_button = button(
            workspace,
            "Apply",
            "Label the chosen image with the current model, without refitting.",
            self.apply,
        )
        self.images = _folder("Images", "The folder of images, with its subfolders.")
        self.regions = _folder(
            "Regions",
            "Optional: a folder with a GeoJSON file or label image named after each image.",
        )
        self.exclude = _folder("Exclude", "Optional: likewise, the areas to leave out.")
        self.out = _folder("Results", "The folder for labels, tables and the report.")
        self.objects = CheckBox(
            text="objects", tooltip="Count objects, and list them in objects.csv."
        )
        self.outlines = CheckBox(text="outlines", tooltip="Write outlines that QuPath opens.")
        self.overwrite = CheckBox(
            text="overwrite", tooltip="In the next run, delete earlier results instead of resuming."
        )
        self.fit_button = button(
            workspace,
            "Fit on folder",
            "Fit one model on all its images, with the settings of the Segment tab.",
            self.fit_folder,
        )
        self.run_button = button(
            workspace,
            "Run folder",
            "Apply the current model to every image. A stopped run resumes.",
            self.run_folder,
        )
        self.run_button.native.setStyleSheet("font-weight: bold")
        self.report_button = button(
            workspace, "Open report", "Open report.html in your browser.", self._open_report
        )
        self.report_button.enabled = False
        self.outcome = text()
        self._form = form(self.images, self.regions, self.exclude, self.out)
        self.native = page(
            row(self.save_button, self.load_button, self.apply_button),
            text(
                "Apply the current model, with its classes and clean-up, to a whole folder. Every "
                "file is read like the model's image: its channels, Stack, and any pixel size or "
                "value range that you have entered."
            ),
            self._form,
            row(self.objects, self.outlines, self.overwrite),
            row(self.fit_button, self.run_button, self.report_button),
            self.outcome,
        )

    def _ask_to_save(self) -> None:
        self.workspace.current_model()
        if path := ask_to_save(self.native, "Save the model", "model.json", "Model (*.json)"):
            self.save_model(path)

    def _ask_to_load(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self.native, "Load a model", "", "Model (*.json)")
        if path:
            self.load_model(Path(path))

    def save_model(self, path: Path) -> None:
        workspace = self.workspace
        workspace.current_model().save(path)
        workspace.origin = replace(workspace.origin, file=str(Path(path).absolute()))
        if workspace.run:
            workspace.run = replace(workspace.run, origin=workspace.origin)
        workspace.said.emit(f"Saved {path}.", False)

    def load_model(self, path: Path) -> None:
        self._adopt(load_model(path), Origin(elsewhere=True, file=str(Path(path).absolute())))

    def _adopt(self, model: Model, origin: Origin) -> None:
        shown = self.inputs.layer is not None
        self.workspace.adopt(self.inputs.given if shown else None, model, origin)
        if not shown:
            self.workspace.said.emit(
                "The model is ready. Open an image and press Apply, or run a folder.", False
            )

    def apply(self) -> None:
        workspace = self.workspace
        workspace.apply(
            self.inputs.given(workspace.choices),
            workspace.current_model(),
            Origin(file=workspace.origin.file, elsewhere=True),
        )

    def _images(self) -> Path:
        """Return the folder of images for a new job, whose outcome is not known yet."""
        if not (images := _path(self.images)):
            raise ValueError("Choose the folder of images.")
        if not images.exists():
            raise ValueError(f"There is no folder {images}.")
        self.outcome.setText("")
        return images

    def _reading(self, source: Source | None) -> dict[str, Any]:
        """Return the options that read each file like a source, or else like the chosen image."""
        inputs = self.inputs
        with suppress(ValueError):  # A folder needs no open image.
            source = source or source_of(in_file_order(inputs.layers), inputs.stack.value)
        return {
            "regions": _path(self.regions),
            "exclude": _path(self.exclude),
            "value_range": self.settings.entered_range(),
            **inputs.sizes(),
            **(file_options(source, bool(inputs.z_step.value)) if source else {}),
        }

    def fit_folder(self) -> None:
        """Fit on the pooled images of the folder, and show that model on the chosen image."""
        images = self._images()
        options: Any = self.settings.options()
        out = _path(self.out)
        options.pop("value_range", None)
        reading = self._reading(None)
        opener = Opener(**reading)
        recipe, failed = Recipe(None, options.pop("k"), options), dict[str, str]()

        def work() -> Fit:
            inputs = find_inputs([images], out, [opener.regions, opener.exclude])
            fit = recipe.make(inputs, opener, failed)
            return fit._replace(notes=(*fit.notes, *opener.notes(inputs, [images], out)))

        def fitted(fit: Fit) -> None:
            lines = (
                "Fitted. Once it is shown on an image, name its classes on the Segment tab.",
                *self._used(reading),
                *fit.notes,
                *_listed("Skipped", failed),
            )
            self.outcome.setText("\n".join(lines))
            earlier = self.workspace.model
            model = earlier if earlier and same_fit(fit.model, earlier) else fit.model
            self._adopt(model, Origin(elsewhere=True))

        self.workspace.runner.start("fitting", work, fitted)

    def run_folder(self) -> None:
        if not (out := _path(self.out)):
            raise ValueError("Choose the folder for the results.")
        if self.workspace.runner.running("folder"):
            raise ValueError("A folder is already running. Wait for it, or cancel it.")
        if self.workspace.runner.running("fitting") or self.workspace.awaited == "model":
            raise ValueError(ON_ITS_WAY)
        if self.workspace.awaited:  # They may bring the model a pixel size that was just entered.
            self.workspace.later(self.run_folder)
            return
        model, run = self.workspace.current_model(), self.workspace.run
        # The choices that the model is shown with hold, whichever have been looked at since.
        reading = self._reading(run.given.source if run else None)
        if len(reading.get("channels", ())) != model.channels:
            reading.pop("channels", None)
        work = partial(
            segment_files,
            self._images(),
            out,
            model=model,
            **reading,
            objects=self.objects.value,
            outlines=self.outlines.value,
            overwrite=self.overwrite.value,
        )
        self.study, self.report_button.enabled = None, False
        self.overwrite.value = False  # One tick must not delete the results of later runs.

        def in_turn() -> Study:
            with _WRITING:
                return work()

        self.workspace.runner.start("folder", in_turn, partial(self._finished, reading))

    def _used(self, reading: dict[str, Any]) -> Iterator[str]:
        """Say which of the choices for the open image a folder has taken, and which not."""
        if "channels" in reading or len(self.inputs.channels.choices) > 1:
            yield f"Channels used: {', '.join(reading.get('channels', ['all']))}."
        if "stack" in reading:
            yield f"Stacks were read as: {reading['stack']}."
        if self.inputs.include.value is not None or self.inputs.exclude.value is not None:
            yield _NOT_DRAWN

    def _finished(self, reading: dict[str, Any], study: Study) -> None:
        self.study, self.report_button.enabled = study, True
        done = study.done + study.resumed
        counts = f"{done} done, {len(study.flagged)} flagged, {len(study.failed)} failed."
        flagged = _listed("Flagged", {name: " ".join(own) for name, own in study.flagged.items()})
        lines = (
            counts,
            *self._used(reading),
            *study.notes,
            *_listed("Skipped", study.failed),
            *flagged,
        )
        self.outcome.setText("\n".join(lines))
        self.workspace.said.emit(f"{counts} The results are in {study.out}.", bool(study.failed))

    def _open_report(self) -> None:
        if self.study:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.study.out / "report.html")))
