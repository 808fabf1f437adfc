"""The public sample files, each against a decoder that the reader does not use for it."""

import numpy as np
import PIL.Image
import PIL.ImageOps
import PIL.ImageSequence
import pytest
import tifffile

from chromaseg.files.reading import is_image, read


def as_rgba(image):
    """8-bit (frames, rows, columns, 4), with the colour of invisible pixels zeroed."""
    values = np.asarray(image.data)
    values = (values >> 8).astype(np.uint8) if values.dtype == np.uint16 else values
    if image.channel_axis is None:
        values = np.stack([values] * 3, axis=-1)
    if values.shape[-1] == 3:
        visible = np.ones(values.shape[:-1], bool) if image.mask is None else image.mask
        values = np.concatenate([values, 255 * visible[..., None].astype(np.uint8)], axis=-1)
    return values.reshape(-1, *values.shape[-3:])


def pillow_frames(path):
    with PIL.Image.open(path) as picture:
        frames = [PIL.ImageOps.exif_transpose(f) for f in PIL.ImageSequence.Iterator(picture)]
    return [frame for frame in frames if frame.size == frames[0].size]


@pytest.mark.filterwarnings("ignore:.*separate images")
@pytest.mark.parametrize(
    "folder", ["bmp", "converted", "exif", "icc", "jpeg", "pngsuite", "tiff", "webp"]
)
def test_samples_look_as_in_pillow(data, folder):
    paths = [p for p in (data / "formats" / folder).iterdir() if is_image(p)]
    assert paths
    for path in (p for p in paths if p.name != "rgb32bf.bmp"):
        image, frames = read(path), pillow_frames(path)
        assert image.data.dtype.isnative, path
        assert (image.spacing, image.unit, image.spatial_ndim) == (None, "px", 2), path
        if frames[0].mode[0] in "IF":
            np.testing.assert_array_equal(image.data, frames[0], path.name)
            continue
        ours = as_rgba(image).astype(int)
        theirs = np.stack([frame.convert("RGBA") for frame in frames]).astype(int)
        assert ours.shape == theirs.shape, path
        # Pillow misses a transparent colour that is not given in 8 bits.
        if path.name not in ("tbbn0g04.png", "tbbn2c16.png", "tbgn2c16.png"):
            alpha = theirs[..., 3] if image.rgb else 255 * (theirs[..., 3] > 0)
            assert (abs(ours[..., 3] - alpha) <= (1 if image.rgb else 0)).mean() > 0.99, path
        error = abs(ours - theirs)[..., :3] * theirs[..., 3:] / 255
        assert error.max() <= (2 if folder == "tiff" else 0), path


def test_png_keeps_16_bits_and_transparent_colours(data):
    folder = data / "formats" / "pngsuite"
    deep = read(folder / "basn2c16.png")
    assert (deep.data.dtype, deep.rgb, deep.value_range) == (np.uint16, True, (0, 65535))
    assert ((deep.data >> 8) != (deep.data & 255)).any()
    np.testing.assert_array_equal(deep.data, read(folder / "basi2c16.png").data)
    for name in ("tbbn0g04.png", "tbwn0g16.png"):
        mask = read(folder / name).mask
        assert (mask[0, 0], mask[16, 16]) == (False, True)
    alpha = read(folder / "tbbn2c16.png").data[..., 3]
    assert (alpha[0, 0], alpha[16, 16]) == (0, 65535)


def test_unsupported_variant_is_refused_by_name(data):
    with pytest.raises(ValueError, match=r"rgb32bf\.bmp"):
        read(data / "formats" / "bmp" / "rgb32bf.bmp")


@pytest.mark.parametrize(
    ("name", "axes", "spacing"),
    [
        ("xyc_16bit__cell_dna_mts_actin.tif", "YXC", (1 / 7.547649,) * 2),
        ("xyc_16bit__nuclei_golgi.tif", "YXC", (1 / 1.938918,) * 2),
        ("xyzc_16bit__dna_conf_wf.tif", "ZYXC", (0.4994126, 1 / 1.953591, 1 / 1.953591)),
        ("xyzc_16bit__spots.tif", "ZYXC", (0.4, 1 / 10.623103, 1 / 10.623103)),
        ("converted_cell_dna_mts_actin.ome.tif", "YXC", (1 / 7.547649,) * 2),
        ("imc_5ch.ome.tiff", "YXC", None),
    ],
)
def test_fluorescence(data, name, axes, spacing):
    path = data / "fluorescence" / name
    image = read(path)
    assert (image.axes, image.rgb, image.channel_axis, image.value_range) == (axes, False, -1, None)
    assert image.spacing == (spacing and pytest.approx(spacing, rel=1e-3))
    np.testing.assert_array_equal(image.data, np.moveaxis(tifffile.imread(path), -3, -1))


@pytest.mark.parametrize(
    ("name", "levels", "size"),
    [
        ("CMU-1-Small-Region.svs", 1, 0.499),
        ("small.svs", 1, 0.499),
        ("tcga-cr-7395-01a-01-ts1.svs", 2, None),
        ("test3-TRITC-2-560.ndpi", 4, 1e4 / 43826),
        ("boxes.tiff", 4, None),
    ],
)
@pytest.mark.filterwarnings("error")
def test_slides_match_openslide(data, name, levels, size):
    openslide = pytest.importorskip("openslide")
    image = read(data / "slides" / name)
    assert (len(image.levels), image.rgb, image.axes, image.mask) == (levels, True, "YXC", None)
    assert image.spacing == (size and pytest.approx((size, size)))
    with openslide.OpenSlide(data / "slides" / name) as slide:
        width, height = slide.dimensions
        assert image.data.shape == (height, width, 3)
        for top, left in [(height // 2, width // 2), (max(0, height - 300), max(0, width - 300))]:
            ours = image.data[top : top + 300, left : left + 300].compute()
            theirs = slide.read_region((left, top), 0, ours.shape[1::-1]).convert("RGB")
            assert abs(ours.astype(int) - theirs).max() <= 1
        corner = image.levels[-1][:300, :300]
        level = [size[::-1] for size in slide.level_dimensions].index(image.levels[-1].shape[:2])
        theirs = slide.read_region((0, 0), level, corner.shape[1::-1]).convert("RGB")
        assert abs(corner.astype(int) - theirs).mean() <= 1


def test_ome_zarr_sample(data):
    import zarr

    path = data / "slides" / "tubhiswt4D_sub.zarr"
    image = read(path)
    assert (image.axes, image.spacing, image.unit) == ("TZYX", (1, 1, 1), "µm")
    assert (image.channel_axis, image.spatial_ndim, len(image.levels)) == (None, 3, 3)
    np.testing.assert_array_equal(image.data, zarr.open_array(path / "0", mode="r")[:, 0])
    assert read(path / "labels" / "embryo").data.shape == image.data.shape
