"""Reading PNG, JPEG, BMP and WebP."""

from pathlib import Path
from typing import IO, Any

import imagecodecs
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ExifTags, ImageFile, ImageSequence
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from chromaseg.files.arranging import arrange, full_16_bit_range, numbers_behind
from chromaseg.files.calibration import from_density
from chromaseg.files.limits import check_memory, check_pixels
from chromaseg.image import Image

# Opening by class avoids Pillow's process-wide cap on pixels; the limits module has ours.
_FORMATS: dict[bytes, type[ImageFile.ImageFile]] = {
    b"\x89P": PngImageFile,
    b"\xff\xd8": JpegImageFile,
    b"BM": BmpImageFile,
    b"RI": WebPImageFile,
}


def read_picture(path: Path, labels: bool) -> Image:
    """Read a picture or an animation into memory."""
    with path.open("rb") as file:
        opener = _FORMATS.get(file.read(2))
        if opener is None:
            raise ValueError("it is not a PNG, JPEG, BMP, WebP or TIFF file.")
        file.seek(0)
        picture = opener(file)
        frames = getattr(picture, "n_frames", 1)
        check_pixels((picture.height, picture.width))
        check_memory(frames * picture.height * picture.width * _bytes_per_pixel(picture))
        # The PNG class's own getexif decodes the whole picture in search of a late EXIF block.
        exif = PIL.Image.Image.getexif(picture)
        orientation, dpi = exif.get(ExifTags.Base.Orientation, 1), _dpi(picture, exif)
        indexed = labels and frames == 1 and picture.mode == "P"
        values = _numbers(picture) if indexed else None
        values = _decode(picture, file, frames) if values is None else values

    mask = None
    if values.shape[-1] == 2:
        values, mask = values[..., :1], values[..., 1:] > 0
    return arrange(
        [values],
        "TYXC",
        rgb=values.shape[-1] > 1,
        sizes={axis: from_density(float(d), "inch") for axis, d in zip("XY", dpi, strict=True)},
        mask=mask,
        orientation=orientation,
        value_range=full_16_bit_range(values[..., :3]),
    )


def _bytes_per_pixel(picture: PIL.Image.Image) -> int:
    return {"1": 1, "L": 1, "I;16": 2}.get(picture.mode, 4)


def _dpi(picture: PIL.Image.Image, exif: PIL.Image.Exif) -> tuple[float, float]:
    across, down = picture.info.get("dpi", (0, 0))
    x, y = exif.get(ExifTags.Base.XResolution, 0), exif.get(ExifTags.Base.YResolution, 0)
    # Where a JPEG has its resolution in EXIF alone, Pillow takes that of X for both axes.
    from_exif = picture.format == "JPEG" and not picture.info.get("jfif_unit")
    if from_exif and across == down and float(x) > 0 and float(y) > 0:
        return across, float(down) * float(y) / float(x)
    return across, down


def _numbers(picture: PIL.Image.Image) -> NDArray[Any] | None:
    """Return the indices of a label image, unless its numbers are what it shows."""
    palette, indices = np.array(picture.getpalette(), np.uint8).reshape(-1, 3), np.asarray(picture)
    used = palette[np.bincount(indices.reshape(-1), minlength=256)[: len(palette)] > 0]
    greys_of_colors = np.ptp(palette, axis=1).any() and not np.ptp(used, axis=1).any()
    if greys_of_colors or not numbers_behind(palette):
        return None
    if picture.has_transparency_data:
        indices = indices * (np.asarray(picture.convert("RGBA"))[..., 3] > 0)
    return indices[None, ..., None]


def _decode(picture: PIL.Image.Image, file: IO[bytes], frames: int) -> NDArray[Any]:
    """Return (frames, rows, columns, samples) of grey or RGB, with any alpha last."""
    if picture.format == "PNG" and frames == 1:
        # Pillow cuts 16-bit colour to 8 bits and skips the checksums of the pixels.
        file.seek(0)
        return np.atleast_3d(imagecodecs.png_decode(file.read()))[None]
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    mode = "I;16" if picture.mode == "I;16" else mode + "A" * picture.has_transparency_data
    return np.stack(
        [
            np.atleast_3d(np.asarray(frame if frame.mode == mode else frame.convert(mode)))
            for frame in ImageSequence.Iterator(picture)
        ]
    )
