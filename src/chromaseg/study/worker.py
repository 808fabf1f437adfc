"""Finding which images of a study are left to do, and doing them without replacing any result."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from chromaseg.model import Model
from chromaseg.notes import INPUT_ERRORS, cause_of
from chromaseg.parallel import stream
from chromaseg.study.changes import changed, content, contents, former_names, likeness, stamp
from chromaseg.study.inputs import Input
from chromaseg.study.ledger import OVERWRITE, Ledger
from chromaseg.study.one_image import Outputs, process
from chromaseg.study.opener import Opener


class Outcome(NamedTuple):
    """What came of an image. With neither field set, it is done."""

    failure: str = ""
    put_off: bool = False


@dataclass(frozen=True)
class Worker:
    """All that it takes to do an image. It can be sent to a cluster."""

    model: Model
    opener: Opener
    outputs: Outputs
    ledger: Ledger

    def sort(self, inputs: list[Input], gone: Iterable[str]) -> tuple[list[Input], dict[str, str]]:
        """Return the images to do, and why others may not be. ``gone`` have results but no image."""
        former = former_names(filter(None, map(self.ledger.read, gone)))
        waiting, refused = [], {}
        for entry in inputs:
            record, there = self.ledger.read(entry.name), entry.path.exists()
            paths = self.outputs.paths(self.ledger.out, entry.name).values()
            kept = [path.exists() for path in paths]
            places = changed(record, self.opener.files(entry)) if record and there else []
            if places and not any(kept):  # Its rows must not outlive it if it now fails.
                self.ledger.forget(entry.name)
                waiting.append(entry)
            elif places:
                what = "Its regions or exclusions have" if {1, 2} & set(places) else "It has"
                refused[entry.name] = (
                    f"{what} changed since its results were written, and they are kept. To do it "
                    f"again, delete {', '.join(path.name for path in paths)}."
                )
            elif (
                not record
                and there
                and former
                and (name := former.get(likeness(entry.path)) or former.get(content(entry.path)))
            ):
                refused[entry.name] = (
                    f"It seems to be {name} under another name, whose results are kept. {OVERWRITE}"
                )
            elif not record or not all(kept):
                waiting.append(entry)
        return waiting, refused

    @contextmanager
    def _paths(self, name: str) -> Iterator[dict[str, Path]]:
        """Yield where an image's files go. If it was done before, only the missing ones are kept."""
        paths = self.outputs.paths(self.ledger.out, name)
        if not self.ledger.read(name):
            self.ledger.claim(name, paths.values())
            yield paths
            return
        with TemporaryDirectory(dir=self.ledger.folder) as spare:
            yield {
                kind: Path(spare, path.name) if path.exists() else path
                for kind, path in paths.items()
            }

    def do(self, entry: Input, slides: bool = False) -> Outcome:
        """Do an image, but put off a slide unless ``slides`` is set."""
        try:
            before = stamp(files := self.opener.files(entry))
            pixels, regions = self.opener.open(entry)
            if pixels.lazy and not slides:
                return Outcome(put_off=True)
            with self._paths(entry.name) as paths:
                record = process(
                    self.model,
                    pixels,
                    self.opener.value_range,
                    regions,
                    paths,
                    self.outputs.objects,
                )
            record |= {"stamp": before, "contents": contents(files, before)}
            self.ledger.write(entry.name, record | {"likeness": likeness(entry.path)})
        except INPUT_ERRORS as error:
            return Outcome(cause_of(error))
        return Outcome()

    def do_all(self, entries: list[Input]) -> Generator[tuple[Input, Outcome]]:
        """Images share the cores between them. A slide has them all, for its tiles."""
        first, rest, slides = entries[:1], entries[1:], []
        for entry in first:  # On this thread, where the compiling of kernels can be shown.
            yield entry, self.do(entry, slides=True)
        for entry, outcome in zip(rest, stream(self.do, rest, "Segmenting"), strict=True):
            if outcome.put_off:
                slides.append(entry)
            else:
                yield entry, outcome
        for entry in slides:
            yield entry, self.do(entry, slides=True)
