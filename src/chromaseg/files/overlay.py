"""A picture with its labels blended over it, and a legend."""

import importlib.util
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ImageDraw, ImageFont

from chromaseg.files.label_info import Color, color_bytes

OPACITY = 0.5
MIN_SIDE = 256
_LONGEST_NAME = 40


def overlay(
    picture: NDArray[np.uint8],
    labels: NDArray[np.uint8],
    colors: Sequence[Color],
    names: Sequence[str],
) -> PIL.Image.Image:
    """Tint an RGB ``picture`` by its ``labels``, and add a legend below.

    ``colors`` (r, g, b on 0-1) and ``names`` describe labels 1, 2, …; other pixels are left as
    they are. A tiny picture is enlarged by a whole factor.
    """
    swatches = [color_bytes(color) for color in colors]
    table = np.zeros((256, 4), np.uint8)
    for label, swatch in enumerate(swatches, 1):
        table[label] = (*swatch, round(255 * OPACITY))
    tint = PIL.Image.fromarray(table.take(labels, axis=0))
    blend = PIL.Image.fromarray(picture)
    blend.paste(tint, mask=tint)
    zoom = math.ceil(MIN_SIDE / max(blend.size))
    blend = blend.resize((blend.width * zoom, blend.height * zoom), PIL.Image.Resampling.NEAREST)
    return _with_legend(blend, swatches, names) if swatches else blend


def _with_legend(
    blend: PIL.Image.Image, swatches: list[tuple[int, ...]], names: Sequence[str]
) -> PIL.Image.Image:
    size = max(14, max(blend.size) // 60)
    font, line = _font(size), size * 3 // 2
    texts = [_one_line(name) for name in names]
    cell = line + math.ceil(max(font.getlength(text) for text in texts)) + size
    # A long legend widens the page rather than growing far taller than the picture.
    most_rows = max(16, blend.height // line)
    columns = max((blend.width - size // 2) // cell, math.ceil(len(texts) / most_rows))
    rows = math.ceil(len(texts) / columns)
    width = max(blend.width, size // 2 + columns * cell)
    page = PIL.Image.new("RGB", (width, blend.height + rows * line + size // 2), "white")
    page.paste(blend)
    draw = ImageDraw.Draw(page)
    for index, (swatch, text) in enumerate(zip(swatches, texts, strict=True)):
        row, column = divmod(index, columns)
        x, y = size // 2 + column * cell, blend.height + size // 2 + row * line
        draw.rectangle((x, y, x + size, y + size), fill=swatch, outline="black")
        draw.text((x + line, y + size // 2), text, fill="black", font=font, anchor="lm")
    return page


def _one_line(name: str) -> str:
    text = "".join(c if c.isprintable() else " " for c in name[: _LONGEST_NAME + 1])
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def _font(size: int) -> ImageFont.FreeTypeFont:
    # Importing matplotlib would take far longer than drawing the overlay.
    spec = importlib.util.find_spec("matplotlib")
    assert spec
    assert spec.origin
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
