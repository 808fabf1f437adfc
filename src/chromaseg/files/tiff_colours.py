"""From a TIFF's stored samples to the values that a viewer shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TIFF, TiffPage

from chromaseg.files.arranging import numbers_behind

_SAMPLES = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_PILLOW_MODES = {PHOTOMETRIC.YCBCR: "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}
_INK_SET = 332
_RAMP_STEP = 8
_SIGNED = {"cf": 0, "c0": -32768, "c1": 1}
_JPEG_2000 = (33003, 33004, 33005, 34712)
_CODESTREAM, _CODING_STYLE = b"\xff\x4f\xff\x51", b"\xff\x52"


@dataclass(frozen=True, eq=False)
class Colours:
    """What the samples of a page mean. Shown values are grey, RGB or channels, then any alpha."""

    model: PHOTOMETRIC
    bits: int
    alpha: bool = False
    premultiplied: bool = False
    palette: NDArray[np.uint8] | None = None
    rgb: bool = False
    signed: bool = False
    """Whether 16-bit values are stored 32,768 too high, as ImageJ does with signed ones."""

    @property
    def grey_alpha(self) -> bool:
        return self.alpha and not self.rgb

    def show(self, samples: NDArray[Any]) -> NDArray[Any]:
        """Convert (rows, columns, samples)."""
        if self.palette is not None:
            return self.palette[samples[..., 0].astype(np.intp)]
        if self.signed:
            return (samples ^ np.uint16(0x8000)).view(np.int16)
        if self.bits < 8:
            samples = (samples.astype(np.uint16) * 255 // (2**self.bits - 1)).astype(np.uint8)
        if not self.alpha:
            return self._convert(samples)
        colour, alpha = samples[..., :-1], samples[..., -1:]
        if self.premultiplied:
            colour = colour * (self.full_scale(samples.dtype) / np.where(alpha > 0, alpha, np.inf))
            if samples.dtype.kind != "f":
                colour = np.minimum(colour.round(), self.full_scale(samples.dtype))
        return np.concatenate([self._convert(colour.astype(samples.dtype)), alpha], axis=-1)

    def full_scale(self, dtype: np.dtype[Any]) -> int:
        """Return white, among shown values of type ``dtype``."""
        if dtype.kind == "f":
            return 1
        return min(np.iinfo(dtype).max, 2 ** max(8, self.bits) - 1)

    def _convert(self, colour: NDArray[Any]) -> NDArray[Any]:
        if self.model == PHOTOMETRIC.MINISWHITE:
            if colour.dtype.kind == "f":
                return colour
            return self.full_scale(colour.dtype) - colour if colour.dtype.kind == "u" else ~colour
        if self.model == PHOTOMETRIC.SEPARATED:
            white = self.full_scale(colour.dtype)
            light = white - colour.astype(np.float32)
            return (light[..., :3] * light[..., 3:] / white).round().astype(colour.dtype)
        if mode := _PILLOW_MODES.get(self.model):
            picture = PIL.Image.frombytes(mode, colour.shape[1::-1], colour.tobytes())
            return np.asarray(picture.convert("RGB"))
        return colour


def label_colours(page: TiffPage, colours: Colours) -> Colours:
    """Reinterpret the page of a label image, whose colours may be only for display."""
    inverted = colours.model == PHOTOMETRIC.MINISWHITE
    if inverted and not page.parent.is_shaped:
        raise ValueError(
            "it stores white as 0, so either black or white may be what is marked. "
            "Save it with black as 0, or as PNG."
        )
    if inverted or (colours.palette is not None and numbers_behind(colours.palette)):
        # Indices of fewer than 8 bits must not be stretched as greys are.
        bits = colours.bits if inverted else max(8, colours.bits)
        return Colours(PHOTOMETRIC.MINISBLACK, bits, colours.alpha)
    return colours


def _palette(page: TiffPage) -> NDArray[np.uint8]:
    table = np.asarray(page.colormap).T
    # Some writers store 8-bit entries where the standard asks for 16.
    return (table >> 8 if table.max() > 255 else table).astype(np.uint8)


def _is_for_display(page: TiffPage) -> bool:
    """Whether ImageJ only shows a page inverted or through a ramp of colours, and measures its values."""
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return page.photometric == PHOTOMETRIC.MINISWHITE and page.samplesperpixel == 1
    steps = np.abs(np.diff(_palette(page).astype(int), axis=0)).max(axis=1)
    return bool(np.median(steps) > 0 and np.percentile(steps, 95) <= _RAMP_STEP)


def _decodes_to_rgb(page: TiffPage) -> bool:
    """Under a tag of YCbCr, codecs convert whole pixels, and Bio-Formats stores planes of RGB."""
    return page.compression in TIFF.IMAGE_COMPRESSIONS and (
        page.planarconfig == PLANARCONFIG.CONTIG
        or "Bio-Formats" in page.parent.pages.first.software
    )


def _stays_ycbcr(page: TiffPage) -> bool:
    """Whether JPEG 2000 decodes to YCbCr, as Aperio's and that of libvips can under a tag of RGB."""
    if page.compression not in _JPEG_2000 or page.shaped[-1] != 3:
        return False
    file = page.parent
    file.filehandle.seek(max(page.dataoffsets))
    head = file.filehandle.read(256)
    # The codec converts a stream that is subsampled, or in a container that names its colours.
    if not head.startswith(_CODESTREAM) or head[43:45] + head[46:48] + head[49:51] != b"\1" * 6:
        return False
    if page.compression == COMPRESSION.JPEG_2000_LOSSY and not file.pages.first.software:
        return True
    transformed = head[head.find(_CODING_STYLE) + 8]
    aperio = page.compression == COMPRESSION.APERIO_JP2000_YCBC and file.is_svs
    return not transformed and (aperio or page.photometric == PHOTOMETRIC.YCBCR)


def colours_of(page: TiffPage, *, channels: bool) -> Colours:
    """Interpret a page. ``channels`` says that its samples are measurements, whatever its tags."""
    # Unequal depths, as in 5-6-5 RGB, are unpacked to 8 bits each.
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8
    described = page.parent.imagej_metadata or {}
    if page.dtype == np.uint16 and _SIGNED.items() <= described.items():
        return Colours(PHOTOMETRIC.MINISBLACK, bits, signed=True)
    untagged = page.is_mask or "PhotometricInterpretation" not in page.tags
    if channels or untagged or (described and _is_for_display(page)):
        return Colours(PHOTOMETRIC.MINISBLACK, bits)
    model = PHOTOMETRIC(page.photometric)
    extra = page.samplesperpixel - _SAMPLES.get(model, 0)
    if _stays_ycbcr(page):
        model = PHOTOMETRIC.YCBCR
    elif model == PHOTOMETRIC.YCBCR and (extra < 0 or _decodes_to_rgb(page)):
        model, extra = (PHOTOMETRIC.MINISBLACK, 0) if extra < 0 else (PHOTOMETRIC.RGB, extra)
    kinds = tuple(page.extrasamples) or (EXTRASAMPLE.UNASSALPHA,) * (model == PHOTOMETRIC.RGB)
    alpha = extra == 1 and bool(kinds) and kinds[0] != EXTRASAMPLE.UNSPECIFIED
    if extra > alpha and model in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB):
        return Colours(PHOTOMETRIC.MINISBLACK, bits)
    if (
        model not in _SAMPLES
        or extra != alpha
        or (model in _PILLOW_MODES and page.dtype != np.uint8)
        or (model == PHOTOMETRIC.PALETTE and (alpha or page.colormap is None))
        or (model == PHOTOMETRIC.SEPARATED and page.dtype not in (np.uint8, np.uint16))
        or page.tags.valueof(_INK_SET, 1) != 1
    ):
        raise ValueError(
            f"{model.name} colour with {page.samplesperpixel} samples of {bits} bits is not "
            "supported. Save it as RGB or grey."
        )
    palette = _palette(page) if model == PHOTOMETRIC.PALETTE else None
    premultiplied = alpha and kinds[0] == EXTRASAMPLE.ASSOCALPHA
    rgb = model not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    return Colours(model, bits, alpha, premultiplied, palette, rgb)
