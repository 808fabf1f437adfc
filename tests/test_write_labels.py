import pickle

import dask.array as da
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

from chromaseg import tiles
from chromaseg.files import labels_tiff
from chromaseg.files.labels import stream_labels, write_labels
from chromaseg.files.reading import read
from chromaseg.image import Image

COLORS = [(1, 0, 0), (0, 0.5, 1)]


def noise(shape):
    # Only multiples of 85, so that an averaged pixel would show.
    return np.random.default_rng(0).integers(0, 4, shape, np.uint8) * 85


def calibrated(*spacing, unit="µm"):
    return Image(None, spacing=spacing, unit=unit, spatial_ndim=len(spacing))


@pytest.mark.parametrize("form", ["plain.tif", "lazy.tif", "a.zarr"])
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [
        ((1, 1), (0.499, 0.25)),
        ((1, 600), (2.0, 2.0)),
        ((700, 3), (50.0, 50.0)),
        ((515, 1030), (0.499, 0.25)),
        ((3, 40, 50), (0.3, 0.7)),
        ((4, 300, 270), (2.5, 0.3, 0.7)),
        ((2, 3, 33, 4), (2.5, 0.3, 0.7)),
        ((2, 3, 20, 300), (0.3, 0.7)),
    ],
)
def test_round_trip(tmp_path, monkeypatch, form, shape, spacing):
    labels = noise(shape)
    if form != "plain.tif":
        monkeypatch.setattr(tiles, "TILE_SIDE", 256)
    given = da.from_array(labels, 170) if form == "lazy.tif" else labels
    write_labels(tmp_path / form, given, like=calibrated(*spacing), colors=COLORS)
    image = read(tmp_path / form)
    np.testing.assert_array_equal(image.data, labels, strict=True)
    assert (image.spacing, image.unit, image.spatial_ndim) == (spacing, "µm", len(spacing))
    assert image.channel_axis is None
    for number, level in enumerate(image.levels):
        np.testing.assert_array_equal(level, labels[..., :: 4**number, :: 4**number])
    if form.endswith(".tif"):
        np.testing.assert_array_equal(tifffile.imread(tmp_path / form), labels)
    assert [path.name for path in tmp_path.iterdir()] == [form]


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("shape", [(9, 8), (3, 9, 8), (1, 9, 8), (2, 3, 2, 9, 8)])
def test_uncalibrated_labels_stay_so(tmp_path, name, lazy, shape):
    labels = noise(shape)
    write_labels(tmp_path / name, da.from_array(labels) if lazy else labels)
    image = read(tmp_path / name)
    assert (image.spacing, image.unit) == (None, "px")
    np.testing.assert_array_equal(image.data, labels.squeeze())


@pytest.mark.parametrize("name", ["labels.tif", "labels.ome.tif", "labels.zarr"])
def test_frames_of_a_lone_slice_keep_their_axes_and_pixel_size(tmp_path, name):
    labels = np.random.default_rng(0).integers(1, 4, (3, 1, 40, 50), np.uint8)
    write_labels(tmp_path / name, labels, like=Image(None, spacing=0.5, spatial_ndim=2))
    image = read(tmp_path / name)
    assert (image.axes, image.spacing) == ("TYX", (0.5, 0.5))
    np.testing.assert_array_equal(image.data, labels[:, 0])


def test_plain_file_opens_in_pillow_with_its_values(tmp_path):
    labels = noise((60, 70))[::-1, ::2]
    write_labels(tmp_path / "a.tif", labels, like=calibrated(2, 2, unit="mm"), colors=COLORS)
    with PIL.Image.open(tmp_path / "a.tif") as picture:
        np.testing.assert_array_equal(picture.convert("L"), labels)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.pages[0].resolution, file.imagej_metadata["unit"]) == ((1 / 2000,) * 2, "um")
        assert file.pages[0].colormap[:, 1].tolist() == [65535, 0, 0]


def test_every_page_has_the_colour_table_that_imagej_needs_to_stack_them(tmp_path):
    write_labels(tmp_path / "a.tif", noise((3, 8, 8)), colors=COLORS)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert ["ColorMap" in page.aspage().tags for page in file.pages] == [True] * 3


class Pattern:
    """Labels that depend on position alone; the value returned is the window."""

    def __call__(self, window):
        rows, columns = np.ogrid[window]
        return ((rows * 7 + columns // 3) % 251).astype(np.uint8), window


@pytest.mark.parametrize("side", [256, 512, 1024, 4096])
def test_stream_calls_each_window_once_and_builds_every_level(tmp_path, monkeypatch, side):
    monkeypatch.setattr(tiles, "TILE_SIDE", side)
    shape, calls = (1100, 4300), []

    def label_tile(window):
        calls.append(window)
        return Pattern()(window)

    values = stream_labels(tmp_path / "a.tif", shape, label_tile)
    assert values == sorted(calls, key=lambda w: (w[0].start, w[1].start)) == tiles.tile_grid(shape)
    expected, _ = Pattern()(tiles.whole(shape))
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.is_ome, file.is_bigtiff) == (True, False)
        levels = [level.asarray() for level in file.series[0].levels]
    assert max(levels[-1].shape) <= 512
    for number, level in enumerate(levels):
        np.testing.assert_array_equal(level, expected[:: 4**number, :: 4**number])


def test_stream_runs_on_a_cluster(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(tiles, "TILE_SIDE", 256)
    labels = noise((600, 700))
    write_labels(tmp_path / "a.tif", labels)
    source = read(tmp_path / "a.tif").levels[0]
    assert len(pickle.dumps(source)) < 1500
    with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
        write_labels(tmp_path / "b.tif", source)
        assert client.cluster.scheduler.n_tasks > 1
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "b.tif"), labels)


def test_bigtiff_when_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(labels_tiff, "_CLASSIC_TIFF_BYTES", 1000)
    write_labels(tmp_path / "a.tif", da.from_array(noise((600, 600))))
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert file.is_bigtiff
    np.testing.assert_array_equal(read(tmp_path / "a.tif").data, noise((600, 600)))


@pytest.mark.parametrize("shape", [(600, 700), (2, 3, 600, 20), (2, 2, 2, 8, 8)])
def test_zarr_passes_two_validators(tmp_path, shape):
    import yaozarrs

    write_labels(tmp_path / "a.zarr", noise(shape), colors=COLORS)
    yaozarrs.validate_zarr_store(tmp_path / "a.zarr")
    second = pytest.importorskip("ome_zarr_models.v04.image_label")  # `.ci/run` installs it.
    model = second.ImageLabel.from_zarr(zarr.open_group(tmp_path / "a.zarr", mode="r"))
    assert model.attributes.image_label.colors[1].rgba == (0, 128, 255, 255)


def test_zarr_replaces_labels_but_not_an_image(tmp_path):
    for shape in [(600, 600), (5, 5)]:
        write_labels(tmp_path / "a.zarr", noise(shape))
    assert read(tmp_path / "a.zarr").data.shape == (5, 5)
    assert not (tmp_path / "a.zarr" / "1").exists()
    zarr.create_group(tmp_path / "image.zarr")
    with pytest.raises(ValueError, match="more than labels"):
        write_labels(tmp_path / "image.zarr", noise((5, 5)))


@pytest.mark.parametrize(
    ("name", "labels", "options", "message"),
    [
        ("a.png", noise((4, 4)), {}, "end the name"),
        ("a.tif", np.full((4, 4), 300), {}, "uint8"),
        ("a.tif", noise((4,)), {}, "rows and columns"),
        ("a.tif", noise((4, 4)), {"like": calibrated(1, 1, 1)}, "spatial axes"),
        ("a.tif", noise((4, 4)), {"like": calibrated(1, 1, unit="cubit")}, "cubit"),
        ("a.tif", noise((4, 4)), {"colors": [(255, 0, 0)]}, "from 0 to 1"),
        ("a.zarr", noise((2,) * 6), {}, "two axes of frames"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, name, labels, options, message):
    with pytest.raises(ValueError, match=message):
        write_labels(tmp_path / name, labels, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("spacing", [0.5, (0.5, 0.5)])
def test_a_pixel_size_without_a_unit_is_in_micrometres(tmp_path, spacing):
    write_labels(tmp_path / "a.tif", noise((4, 4)), like=Image(None, spacing=spacing))
    assert read(tmp_path / "a.tif").spacing == (0.5, 0.5)
