"""Files with the habits of particular programs: ImageJ, GDAL, libvips, Bio-Formats, scanners and cameras."""

import json
import pickle

import imagecodecs
import numpy as np
import openslide
import pandas as pd
import PIL.Image
import pytest
import tifffile
import zarr
from matplotlib import colormaps

import chromaseg
from chromaseg import read

GREY = np.random.default_rng(0).integers(1, 256, (40, 50), np.uint8)
LEFT = np.indices(GREY.shape)[1] < 20


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sample.tif"


def as_imagej(path, values, notes="", **options):
    tifffile.imwrite(path, values, description=f"ImageJ=1.54f\n{notes}", metadata=None, **options)
    return read(path).data


@pytest.mark.parametrize(("name", "ramp"), [("inferno", True), ("Greens", True), ("tab20", False)])
def test_a_ramp_in_imagej_is_only_for_display(path, name, ramp):
    table = colormaps[name](np.linspace(0, 1, 256), bytes=True)[:, :3]
    values = as_imagej(path, GREY, photometric="palette", colormap=table.T.astype(np.uint16) * 256)
    np.testing.assert_array_equal(values, GREY if ramp else table[GREY])


def test_inverted_and_signed_images_of_imagej_keep_the_values_that_it_measures(path):
    deep = GREY.astype(np.int16) - 100
    np.testing.assert_array_equal(as_imagej(path, GREY, photometric="miniswhite"), GREY)
    stored = (deep.astype(int) + 32768).astype(">u2")
    np.testing.assert_array_equal(as_imagej(path, stored, "cf=0\nc0=-32768.0\nc1=1.0\n"), deep)


@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.parametrize("fill", [np.uint8(0), np.int16(-9999), np.finfo(np.float32).min])
def test_gdal_no_data_takes_no_part(path, fill, tile):
    values = np.where(
        LEFT[..., None], np.dstack([GREY, GREY.T.reshape(GREY.shape), 0 * GREY]), fill
    )
    tag = 42113, "s", 0, repr(fill.item())
    tifffile.imwrite(path, values, photometric="rgb", tile=tile, extratags=[tag])
    expected = chromaseg.segment(values, mask=LEFT).labels
    np.testing.assert_array_equal(chromaseg.segment(read(path)).labels, expected)


@pytest.mark.parametrize("tile", [None, (16, 16)])
def test_an_internal_mask_is_applied(path, tile):
    with tifffile.TiffWriter(path) as file:
        file.write(GREY, tile=tile, metadata=None)
        file.write(LEFT, tile=tile, metadata=None, photometric="mask", subfiletype=4)
    image = pickle.loads(pickle.dumps(read(path)))
    assert not image.notes
    np.testing.assert_array_equal(np.asarray(chromaseg.segment(image).labels) > 0, LEFT)


def test_lerc_keeps_nan(path):
    stored = imagecodecs.lerc_encode(GREY.astype(np.float32), masks=LEFT)
    options = {"shape": GREY.shape, "dtype": "f4", "compression": "lerc", "rowsperstrip": len(GREY)}
    tifffile.imwrite(path, iter([stored]), **options)
    np.testing.assert_array_equal(read(path).data, np.where(LEFT, GREY, np.nan))


def test_jpeg_2000_in_ycbcr(path, ihc):
    def written(values, compression, mct, **tags):
        options = {"photometric": "rgb", "tile": (128, 128), "metadata": None}
        tifffile.imwrite(
            path, values, compression=compression, compressionargs={"mct": mct}, **options, **tags
        )
        return np.asarray(read(path).data, float)

    ycbcr = np.asarray(PIL.Image.fromarray(ihc).convert("YCbCr"))
    aperio = written(ycbcr, 33003, False, description="Aperio Image Library\n512x512|MPP = 0.5")
    with openslide.OpenSlide(path) as slide:
        expected = np.asarray(slide.read_region((0, 0), 0, (512, 512)))[..., :3]
    assert np.abs(aperio - expected).max() <= 2
    assert np.abs(written(ycbcr, 33004, True, software=False) - ihc).max() <= 3  # As libvips does.
    for compression in 33003, 33004:
        np.testing.assert_array_equal(written(ihc, compression, False), ihc)


@pytest.mark.parametrize(("unit", "density"), [(3, 10_000), (2, 25_400)])
def test_a_jpeg_with_oblong_pixels(tmp_path, unit, density):
    exif = PIL.Image.Exif()
    exif.update({282: 2 * density, 283: density, 296: unit})
    PIL.Image.fromarray(GREY).save(tmp_path / "a.jpg", exif=exif)
    assert read(tmp_path / "a.jpg").spacing == pytest.approx((1, 0.5))


@pytest.mark.parametrize(
    "attributes", [{"ome": {"version": "0.6"}}, {"multiscales": [{"version": "0.3"}]}]
)
def test_another_version_of_ome_zarr_is_named(tmp_path, attributes):
    zarr.create_group(tmp_path / "a.zarr", attributes=attributes)
    with pytest.raises(ValueError, match=r"0\.[36] is not supported"):
        read(tmp_path / "a.zarr")


def ome(images, uuid="urn:uuid:0"):
    namespace = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0"?><OME xmlns="{namespace}" UUID="{uuid}">{images}</OME>'


def ome_image(files, size, name=""):
    """Describe a volume with a plane in each file."""
    planes = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{file}">urn:uuid:{file}</UUID></TiffData>'
        for z, file in enumerate(files)
    )
    sizes = " ".join(f'PhysicalSize{axis}="{size}"' for axis in "XYZ")
    return (
        f'<Image ID="Image:0" Name="{name}"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" '
        f'{sizes} SizeX="50" SizeY="40" SizeZ="{len(files)}" SizeC="1" SizeT="1">'
        f'<Channel ID="Channel:0" SamplesPerPixel="1"/>{planes}</Pixels></Image>'
    )


def write_set(folder, planes, images):
    for name, plane in planes.items():
        tifffile.imwrite(
            folder / name, plane, description=ome(images, f"urn:uuid:{name}"), metadata=None
        )


PLANES = {"a.ome.tif": GREY, "b.ome.tif": GREY // 2}


@pytest.mark.parametrize("companion", [False, True])
def test_a_study_does_an_image_in_several_files_once(tmp_path, companion):
    images = ome_image(PLANES, 2)
    if companion:
        (tmp_path / "set.companion.ome").write_text(ome(images))
        images = '<BinaryOnly MetadataFile="set.companion.ome" UUID="urn:uuid:0"/>'
    write_set(tmp_path, PLANES, images)
    assert chromaseg.segment_files(tmp_path, tmp_path / "out").done == 1
    table = pd.read_csv(tmp_path / "out/measurements.csv")
    assert (table.area.sum(), set(table.unit)) == (2 * GREY.size * 2**3, {"µm³"})
    write_set(tmp_path, {"b.ome.tif": GREY}, images)
    assert "changed" in chromaseg.segment_files(tmp_path, tmp_path / "out").failed["a.ome.tif"]
    if companion:
        (tmp_path / "set.companion.ome").unlink()
        with pytest.warns(chromaseg.ChromasegWarning, match="set.companion.ome"):
            read(tmp_path / "a.ome.tif")


@pytest.mark.parametrize("recorded", [True, False])
def test_a_study_notices_a_corrected_companion(tmp_path, recorded):
    companion, out = tmp_path / "set.companion.ome", tmp_path / "out"
    companion.write_text(ome(ome_image(PLANES, 2)))
    write_set(tmp_path, PLANES, '<BinaryOnly MetadataFile="set.companion.ome" UUID="urn:uuid:0"/>')
    chromaseg.segment_files(tmp_path, out)
    if not recorded:  # As 0.7.0 left it.
        record = json.loads((path := out / ".chromaseg/images/a.ome.tif.jsonl").read_bytes())
        del record["stamp"][-1], record["contents"][-1]
        path.write_text(json.dumps(record))
    assert chromaseg.segment_files(tmp_path, out).resumed == 1
    companion.write_text(ome(ome_image(PLANES, 30)))
    assert bool(chromaseg.segment_files(tmp_path, out).failed) == recorded


@pytest.mark.parametrize(
    "text", ['{"shape": (1, 2)}', '{"roi": {"shape": [1, 2]}, "unit": "um"}', '{"shape": "disc"}']
)
def test_a_description_that_only_resembles_tifffile_s_is_passed_over(tmp_path, text):
    tifffile.imwrite(tmp_path / "a.tif", GREY, description=text, metadata=None)
    image = read(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.data, GREY)
    assert image.spacing is None


def test_each_file_of_a_set_gives_its_own_series(tmp_path):
    write_set(tmp_path, PLANES, ome_image(["a.ome.tif"], 2) + ome_image(["b.ome.tif"], 3))
    for (name, plane), size in zip(PLANES.items(), (2, 3), strict=True):
        image = read(tmp_path / name)
        np.testing.assert_array_equal(image.data, plane)
        assert (image.spacing, image.notes) == ((size, size), ())
    assert chromaseg.segment_files(tmp_path, tmp_path / "out").done == 2


@pytest.mark.filterwarnings("ignore::chromaseg.ChromasegWarning")
@pytest.mark.parametrize(("name", "rows"), [("label image", 9), ("macro", 9), ("Macrophages", 40)])
def test_a_label_that_comes_first_is_passed_over(path, name, rows):
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(GREY, metadata={"Name": name})
        file.write(GREY[:9], metadata={"Name": "20x"})
    assert len(read(path).data) == rows


def test_bio_formats_stores_planes_of_rgb_under_a_tag_of_ycbcr(path, ihc):
    planes = [imagecodecs.jpeg8_encode(ihc[..., c].copy(), level=95) for c in range(3)]
    options = {
        "shape": (3, 512, 512),
        "dtype": "u1",
        "tile": (512, 512),
        "planarconfig": "separate",
    }
    tifffile.imwrite(
        path,
        iter(planes),
        compression="jpeg",
        photometric="ycbcr",
        subsampling=(1, 1),
        software="OME Bio-Formats 7.3.1",
        metadata=None,
        **options,
    )
    assert np.abs(np.asarray(read(path).data, float) - ihc).mean() < 2


def test_overlapping_tiles_are_refused(path):
    tifffile.imwrite(
        path, GREY, tile=(16, 16), description="OverlapsXY=4 4;", software="MedScan", metadata=None
    )
    with pytest.raises(ValueError, match="tiles overlap"):
        read(path)


def test_a_study_passes_over_bins_and_thumbnails(tmp_path):
    for name in (
        "a.png",
        "#recycle/a.png",
        "$RECYCLE.BIN/a.png",
        "@eaDir/a.png/small.png",
        "b.png/c.png",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(GREY).save(tmp_path / name)
    assert not chromaseg.segment_files(tmp_path, tmp_path / "out").failed
    assert set(pd.read_csv(tmp_path / "out/scores.csv").image) == {"a.png", "b.png/c.png"}


def test_a_file_of_a_set_is_read_without_opening_those_of_other_series(tmp_path, monkeypatch):
    write_set(tmp_path, PLANES, ome_image(["a.ome.tif"], 2) + ome_image(["b.ome.tif"], 3))
    opened, plain = set(), tifffile.FileHandle.open
    monkeypatch.setattr(
        tifffile.FileHandle, "open", lambda file: (plain(file), opened.add(file.name))
    )
    read(tmp_path / "b.ome.tif")
    assert opened == {"b.ome.tif"}


def test_trestle_states_micrometres_per_pixel_as_its_resolution(tmp_path):
    options = {"software": "MedScan 3.4", "description": "Objective Power=10", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", GREY, tile=(16, 16), resolution=(0.5, 0.25), **options)
    assert read(tmp_path / "a.tif").spacing == pytest.approx((0.25, 0.5))
