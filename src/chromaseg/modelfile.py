"""Models as versioned JSON. docs/model-file.md describes the format."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from chromaseg.axes import MAX_CHANNELS
from chromaseg.channels import telling
from chromaseg.classes import make_classes
from chromaseg.engine import gamut
from chromaseg.files import FilePath
from chromaseg.files.atomic import atomic
from chromaseg.jit import Floats
from chromaseg.model import Model
from chromaseg.ranges import Scale
from chromaseg.representations import Context
from chromaseg.settings import Settings
from chromaseg.space import Space, unfitted_space

FORMAT = "chromaseg-model"
VERSION = 4
MAX_BYTES = 16_000_000

_Number = Annotated[float, Field(gt=-1e100, lt=1e100)]
_Positive = Annotated[float, Field(gt=1e-100, lt=1e100)]
_Cell = Annotated[int, Field(ge=0, le=gamut.CELLS)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _Settings(_Strict):
    k: int
    metric: str
    representation: str
    p: float
    standardize: bool
    smoothing: float
    features: int | list[str] | None
    white: list[_Number] | None
    starts: int | None
    seed: int


class _Image(_Strict):
    channels: Annotated[int, Field(ge=1, le=MAX_CHANNELS)]
    rgb: bool
    dtype: Annotated[str, Field(pattern="^(bool|float|u?int(8|16|32|64))$")]
    value_range: Annotated[list[_Number], Field(min_length=2, max_length=2)]
    range_is_certain: bool
    spacing_um: Annotated[list[_Positive], Field(min_length=1, max_length=3)] | None
    channel_names: list[str] | None = None


class _Class(_Strict):
    label: int
    name: str
    clusters: list[int]
    color: str
    ignored: bool


class _Cleanup(_Strict):
    majority: int
    fill_holes: _Number
    min_size: _Number
    split: _Number
    classes: list[str]
    unit: Literal["px", "µm"]


class _Features(_Strict):
    names: list[str]
    hue_turn: Annotated[float, Field(ge=0, le=1)]
    spread: list[_Positive] | None
    whitening: list[list[_Number]] | None
    mean: list[_Number] | None


class _File(_Strict):
    format: str
    version: int
    settings: _Settings
    image: _Image
    classes: list[_Class]
    cleanup: _Cleanup
    features: _Features
    centers: list[list[_Number]]
    mean_colors: list[list[_Number]]
    shares: list[Annotated[float, Field(ge=0, le=1)]]
    seen_cells: list[list[_Cell]]
    taught: bool = False


def _version(model: Model) -> int:
    """Return the lowest version that has the keys it needs, so that earlier releases may open it."""
    if model.channel_names:
        return 3 if model.channels > 1 else 4
    return 1 + model.taught


def to_json(model: Model) -> str:
    """Return the text of a model's file."""
    space = model.space
    document = {
        "format": FORMAT,
        "version": _version(model),
        **({"taught": True} if model.taught else {}),
        "settings": asdict(model.settings),
        "image": {
            "channels": model.channels,
            "rgb": model.color,
            "dtype": model.scale.dtype,
            "value_range": model.value_range,
            "range_is_certain": model.scale.certain,
            "spacing_um": model.spacing,
            **({"channel_names": model.channel_names} if model.channel_names else {}),
        },
        "classes": [asdict(entry) for entry in model.classes],
        "cleanup": asdict(model.cleanup),
        "features": {
            "names": model.feature_names,
            "hue_turn": space.context.hue_turn,
            "spread": space.spread,
            "whitening": space.whitening,
            "mean": space.mean,
        },
        "centers": model.points,
        "mean_colors": model.colors,
        "shares": model.shares,
        "seen_cells": [
            np.flatnonzero(np.diff(cells, prepend=False, append=False)) for cells in model.seen
        ],
    }
    text = json.dumps(
        document,
        indent=1,
        ensure_ascii=False,
        allow_nan=False,
        default=lambda array: array.tolist(),
    )
    # A list of numbers stands on one line. Line breaks inside strings are escaped, so none matches.
    return (
        re.sub(r"\[\n[-+\d.e,\s]+\]", lambda found: f"[{' '.join(found[0][1:-1].split())}]", text)
        + "\n"
    )


def save_model(model: Model, path: FilePath) -> None:
    """Write a model, or nothing if it could not be loaded again."""
    content = to_json(model).encode()
    if len(content) > MAX_BYTES:
        raise ValueError(
            f"This model takes {len(content) / 1e6:.0f} MB, and the limit is 16 MB. "
            "Use fewer features or clusters."
        )
    with atomic(Path(path)) as temporary:
        temporary.write_bytes(content)


def load_model(path: FilePath) -> Model:
    """Read a model that `Model.save` wrote. Nothing in the file is ever run as code."""
    with Path(path).open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is over 16 MB, which is the limit for a model file.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged or is not a model: it is not valid JSON ({error})."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a chromaseg model. Choose a saved one.")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than version {VERSION} that "
            "this release reads. Upgrade napari-chromaseg."
        )
    try:
        return _model(_File.model_validate(document))
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except ValueError as error:
        cause = str(error)
    raise ValueError(f"The model file {path} is damaged. {cause}")


def _require(condition: object, name: str) -> None:
    if not condition:
        raise ValueError(f"'{name}' does not agree with the rest of the file.")


def _array(values: list[Any], shape: tuple[int, ...], name: str) -> Floats:
    _require(len(values) == shape[0] > 0, name)
    _require(len(shape) == 1 or all(len(row) == shape[1] for row in values), name)
    return np.array(values, float)


def _space(file: _File, scale: Scale) -> Space:
    stored, channels = file.features, file.image.channels
    settings = Settings(**file.settings.model_dump()).checked(channels, file.image.rgb)
    names, count = settings.feature_names(channels), len(stored.names)
    if settings.features is None:
        _require(tuple(stored.names) == names, "features.names")
    else:
        _require(stored.names == [name for name in names if name in stored.names], "features.names")
        _require(settings.features in (count, tuple(stored.names)), "features.names")
    space = unfitted_space(settings, channels, scale.value_range)
    whitens = space.metric.whitens
    _require(
        (stored.whitening is not None) == (stored.mean is not None) == whitens, "features.whitening"
    )
    _require(
        (stored.spread is not None) == (settings.standardize and not whitens), "features.spread"
    )
    matrix = stored.whitening
    return Space(
        settings,
        channels,
        Context(stored.hue_turn, space.context.white),
        None if settings.features is None else tuple(map(names.index, stored.names)),
        None if stored.spread is None else _array(stored.spread, (count,), "features.spread"),
        None if matrix is None else _array(matrix, (len(matrix), count), "features.whitening"),
        None if stored.mean is None else _array(stored.mean, (count,), "features.mean"),
    )


def _seen(runs: list[list[int]], channels: int) -> gamut.Cells:
    _require(len(runs) == gamut.groups(channels), "seen_cells")
    changes = np.zeros((len(runs), gamut.CELLS + 1), bool)
    for row, edges in zip(changes, runs, strict=True):
        _require(edges and len(edges) % 2 == 0 and (np.diff(edges) > 0).all(), "seen_cells")
        row[edges] = True
    return np.logical_xor.accumulate(changes[:, :-1], axis=1)


def _model(file: _File) -> Model:
    image, (low, high), k = file.image, file.image.value_range, len(file.centers)
    _require(high - low > 1e-100, "image.value_range")
    _require(image.channels == 3 or not image.rgb, "image.rgb")
    scale = Scale((low, high), image.dtype, image.range_is_certain)
    space = _space(file, scale)
    _require(k <= space.settings.k, "centers")
    width = len(space.feature_names if space.whitening is None else space.whitening)
    points = _array(file.centers, (k, width), "centers")
    _require(space.metric.needs != "non-negative" or points.min() >= 0, "centers")
    classes = make_classes(
        {entry.name: entry.clusters for entry in file.classes},
        k,
        [entry.name for entry in file.classes if entry.ignored],
        {entry.name: entry.color for entry in file.classes},
        {entry.name: entry.label for entry in file.classes},
    )
    _require([entry.name for entry in classes] == [entry.name for entry in file.classes], "classes")
    model = Model(
        space=space,
        scale=scale,
        color=image.rgb,
        spacing=None if image.spacing_um is None else tuple(image.spacing_um),
        points=points,
        colors=_array(file.mean_colors, (k, image.channels), "mean_colors"),
        shares=_array(file.shares, (k,), "shares"),
        seen=_seen(file.seen_cells, space.settings.prepared_channels(image.channels)),
        classes=classes,
        taught=file.taught,
        channel_names=None if image.rgb else telling(image.channel_names, image.channels),
    )
    _require(model.channel_names or image.channel_names is None, "image.channel_names")
    # One of version 3 or 4 may have had its channel names deleted.
    _require(file.version in (_version(model), 3, 4), "version")
    _require(set(file.cleanup.classes) <= set(model.class_names), "cleanup.classes")
    return model.with_cleanup(**file.cleanup.model_dump())
