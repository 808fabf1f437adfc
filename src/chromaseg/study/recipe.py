"""Where the model of a study comes from."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from chromaseg.fitting import Fit
from chromaseg.image import MICROMETRES, PIXELS
from chromaseg.model import Model
from chromaseg.modelfile import to_json
from chromaseg.notes import cause_of
from chromaseg.segmentation import K, Options, check_given, fit_sources
from chromaseg.settings import Settings
from chromaseg.study.inputs import Input, first_usable, none_usable
from chromaseg.study.ledger import Record
from chromaseg.study.opener import Opener


@dataclass(frozen=True)
class Recipe:
    """A model that is given, or fitted with ``k`` and ``options``; then edited."""

    model: Model | None = None
    k: K = Settings.k
    options: Options = field(default_factory=Options)
    classes: dict[str, Any] = field(default_factory=dict)
    """The arguments of `Model.with_classes`, if any."""
    cleanup: dict[str, Any] = field(default_factory=dict)
    """The arguments of `Model.with_cleanup` that differ from the model's own."""

    def __post_init__(self) -> None:
        if self.model is not None:
            check_given(self.model, self.k, self.options)

    def make(self, inputs: Sequence[Input], opener: Opener, failed: dict[str, str]) -> Fit:
        """Return the model. Images that cannot be fitted on are added to ``failed``."""

        def skip(index: int, error: Exception) -> None:
            failed[inputs[index].name] = cause_of(error)

        if self.model:
            model, notes = self.model, tuple[str, ...]()
        else:
            sources = [partial(opener.pixels, entry) for entry in inputs]
            try:
                model, notes, _ = fit_sources(
                    sources, self.k, self.options, skip, [entry.name for entry in inputs]
                )
            except ValueError:
                if not failed or len(failed) < len(inputs):
                    raise
                raise none_usable(failed) from None
        model = model.with_classes(**self.classes) if self.classes else model
        if self.cleanup:
            kept: dict[str, Any] = asdict(model.cleanup)
            if not model.cleanup.has_sizes:
                calibrated = model.spacing or first_usable(inputs, opener.pixels).spacing
                kept["unit"] = MICROMETRES if calibrated else PIXELS
            model = model.with_cleanup(**(kept | self.cleanup))
        return Fit(model, notes, None)

    def describe(self) -> Record:
        given: dict[str, Any] = {**self.options}
        digest = self.model and hashlib.sha256(to_json(self.model).encode()).hexdigest()
        settings = asdict(Settings(**given)) | {"k": self.k}
        return {
            "model": digest,
            **settings,
            "classes": repr(self.classes),
            "clean-up": self.cleanup,
        }
