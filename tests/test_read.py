"""Reading files that the tests write themselves."""

import pickle
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import PIL.ImageOps
import psutil
import pytest
import tifffile
import zarr

from chromaseg.files import tiff
from chromaseg.files.reading import is_image, read


def noise(shape, dtype=np.uint8, top=256):
    return np.random.default_rng(0).integers(0, top, shape).astype(dtype)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "sample.tif"


def test_names():
    assert all(map(is_image, ["a.PNG", "b.ome.tif", "c.ome.zarr/", "d.svs"]))
    assert not any(map(is_image, ["a.txt", "png", "a.tif.partial"]))


@pytest.mark.parametrize("tile", [None, (16, 32)])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiff_orientation(path, orientation, tile):
    values = noise((40, 50, 3))
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite(
        path, values, tile=tile, extratags=tags, resolution=(1e4, 2e4), resolutionunit=3
    )
    picture = PIL.Image.fromarray(values)
    picture.getexif()[274] = orientation
    image = read(path)
    np.testing.assert_array_equal(
        image.data[3:30, 7:], np.asarray(PIL.ImageOps.exif_transpose(picture))[3:30, 7:]
    )
    assert image.spacing == ((0.5, 1) if orientation < 5 else (1, 0.5))


@pytest.mark.parametrize(
    ("stored", "shape", "options", "axes"),
    [
        ("TZCYX", (2, 5, 3, 20, 30), {"imagej": True}, "TZYXC"),
        ("TYX", (5, 20, 30), {"imagej": True}, "TYX"),
        ("ZYX", (5, 20, 30), {"imagej": True, "truncate": True}, "ZYX"),
        ("CZTYX", (4, 5, 2, 20, 30), {"ome": True, "tile": (16, 16)}, "TZYXC"),
        ("ZCYX", (1, 2, 1, 30), {"ome": True, "byteorder": ">"}, "YXC"),
        ("ZYX", (20, 20, 30), {"volumetric": True, "tile": (16, 16, 16)}, "ZYX"),
        ("YXC", (20, 30, 5), {}, "YXC"),
        ("CYX", (4, 20, 30), {"photometric": "rgb", "planarconfig": "separate"}, "YXC"),
        ("QYX", (5, 20, 30), {"compression": "lzw", "predictor": True, "rowsperstrip": 7}, "QYX"),
    ],
)
def test_axes(path, stored, shape, options, axes):
    values = noise(shape, np.uint16, 4096)
    options = {"photometric": "minisblack", **options}
    tifffile.imwrite(path, values, metadata={"axes": stored}, **options)
    image = read(path)
    assert (image.axes, image.rgb, image.value_range) == (axes, False, None)
    assert image.spatial_ndim == 2 + ("Z" in axes)
    expected = np.einsum(f"{stored}->{axes}", values)
    np.testing.assert_array_equal(np.asarray(image.data), expected, strict=True)


def test_pages_saved_one_by_one_are_frames(path):
    values = noise((5, 20, 30))
    for page in values:
        tifffile.imwrite(path, page, append=True, resolution=(2, 2), metadata={"unit": "um"})
    np.testing.assert_array_equal(read(path).data, values)
    assert read(path).spacing == (0.5, 0.5)
    tifffile.imwrite(path, noise((7, 7)), append=True)
    with pytest.warns(UserWarning, match="only the first"):
        read(path)


@pytest.mark.parametrize(
    ("resolution", "unit", "size"),
    [
        (72, 2, None),
        (1200, 2, None),
        (118.11, 3, None),
        (1, 3, None),
        (5e4, 1, None),
        (50800, 2, 0.5),
        (200, 3, 50),
    ],
)
def test_printer_resolution_is_no_calibration(path, resolution, unit, size):
    tifffile.imwrite(path, noise((4, 4)), resolution=(resolution,) * 2, resolutionunit=unit)
    assert read(path).spacing == (size and (size, size))


def test_ome_units_and_bit_depth(path):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    values = noise((8, 8), np.uint16, 4096)
    tifffile.imwrite(path, values, ome=True, metadata={"SignificantBits": 12, **sizes})
    image = read(path)
    assert (image.spacing, image.unit, image.value_range) == ((0.5, 0.25), "µm", (0, 4095))


@pytest.mark.parametrize(("top", "expected"), [(4096, None), (65536, (0, 65535))])
def test_16_bit_colour_states_its_range_only_if_it_uses_it(path, top, expected):
    tifffile.imwrite(path, noise((8, 8, 3), np.uint16, top))
    assert read(path).value_range == expected


def test_alpha(path):
    tifffile.imwrite(
        path, np.uint8([[[100, 50, 0, 102], [0, 0, 0, 0]]]), extrasamples=[1], photometric="rgb"
    )
    assert read(path).data.tolist() == [[[250, 125, 0, 102], [0, 0, 0, 0]]]
    values = noise((20, 20, 2), top=3)
    for tile in (None, (16, 16)):
        tifffile.imwrite(path, values, photometric="minisblack", extrasamples=[2], tile=tile)
        image = read(path)
        np.testing.assert_array_equal(image.data, values[..., 0])
        np.testing.assert_array_equal(image.mask, values[..., 1] > 0)


@pytest.mark.parametrize("planar", [False, True])
def test_windows_of_a_pyramid(path, planar):
    values = noise((150, 210, 3))
    with tifffile.TiffWriter(path, ome=True) as file:
        for level, options in [(values, {"subifds": 1}), (values[::2, ::2], {"subfiletype": 1})]:
            stored = np.moveaxis(level, -1, 0) if planar else level
            file.write(stored, tile=(32, 48), photometric="rgb", compression="zlib", **options)
    image = read(path)
    assert (image.rgb, image.mask) == (True, None)
    np.testing.assert_array_equal(image.levels[1], values[::2, ::2])
    copy = pickle.loads(pickle.dumps(image.levels[0]))
    rng = np.random.default_rng(0)
    windows = [
        tuple(slice(*sorted(rng.integers(0, n + 1, 2))) for n in values.shape) for _ in range(60)
    ]
    with ThreadPoolExecutor(4) as pool:
        for window, part in zip(windows, pool.map(copy.__getitem__, windows), strict=True):
            np.testing.assert_array_equal(part, values[window])
    assert not [file for file in psutil.Process().open_files() if path.name in file.path]
    tifffile.imwrite(path, values)
    with pytest.raises(ValueError, match="has changed"):
        copy[:5]


def test_a_large_stack_is_lazy(path, monkeypatch):
    monkeypatch.setattr(tiff, "LAZY_STACK_BYTES", 1000)
    values = noise((9, 20, 30))
    tifffile.imwrite(path, values, imagej=True, metadata={"axes": "ZYX"})
    np.testing.assert_array_equal(read(path).levels[0][2:5, 3:], values[2:5, 3:])


def test_unscanned_tiles_are_white_and_masked(path):
    tile = noise((16, 16, 3))
    tifffile.imwrite(
        path,
        iter([tile, None, tile, tile]),
        shape=(30, 30, 3),
        dtype="u1",
        tile=(16, 16),
        compression="zlib",
    )
    image = read(path)
    expected = np.ones((30, 30), bool)
    expected[:16, 16:] = False
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(image.mask)), expected)
    assert (image.levels[0][:16, 16:] == 255).all()


@pytest.mark.parametrize("compression", ["jpeg", "zlib", "lzw", "packbits"])
def test_a_corrupt_tile_is_named(path, compression):
    tifffile.imwrite(path, noise((128, 192, 3)), tile=(64, 64), compression=compression)
    with tifffile.TiffFile(path) as file:
        offset, length = file.pages[0].dataoffsets[5], file.pages[0].databytecounts[5]
    with path.open("r+b") as file:
        file.seek(offset + length // 2)
        file.write((b"\xff" if compression == "lzw" else b"\0") * (length - length // 2))
    level = read(path).levels[0]
    assert level[:64].any()
    with pytest.raises(ValueError, match=r"sample\.tif, level 0, tile at row 64, column 128"):
        level[60:70]


@pytest.mark.parametrize("kept", [0, 0.001, 0.3, 0.6, 0.95])
@pytest.mark.parametrize(
    "name", ["a.png", "a.jpg", "a.bmp", "a.webp", "pages.tif", "imagej.tif", "ome.tif", "tiled.tif"]
)
def test_truncated_files_are_refused(tmp_path, name, kept):
    path, values = tmp_path / name, noise((5, 64, 64, 3))
    options = {
        "pages.tif": {"metadata": None, "compression": "zlib"},
        "imagej.tif": {"imagej": True},
        "ome.tif": {"ome": True},
        "tiled.tif": {"tile": (16, 16)},
    }
    if name in options:
        tifffile.imwrite(path, values, **options[name])
    else:
        PIL.Image.fromarray(values[0]).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=name):
        read(path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_huge_headers_are_refused_under_a_memory_cap(tmp_path):
    for name, side, tile in [("absurd.tif", 2_000_000, (16, 16)), ("untiled.tif", 30_000, None)]:
        tifffile.imwrite(tmp_path / name, noise((16, 16, 3)), tile=tile, metadata=None)
        with tifffile.TiffFile(tmp_path / name, mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip")[: 2 if tile else 3]:
                file.pages[0].tags[tag].overwrite(side, dtype="I")
    PIL.Image.new("RGB", (4, 4)).save(tmp_path / "wide.png")
    png = (tmp_path / "wide.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 25_000, 25_000) + png[24:29]
    (tmp_path / "wide.png").write_bytes(
        png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:]
    )
    script = """
import pathlib, psutil, resource, sys
from chromaseg.files.reading import read
cap = psutil.Process().memory_info().vms + 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        read(path)
    except ValueError as error:
        print(ascii(error))
print([name for name in ("dask", "zarr") if name in sys.modules])
"""
    lines = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path], text=True
    ).splitlines()
    assert "limit of 10^12" in lines[0]
    assert ["too large for memory" in line for line in lines[1:3]] == [True, True]
    assert lines[3] == "[]"


def test_ome_zarr_05_with_rgb_and_a_corrupt_chunk(tmp_path):
    values = noise((3, 40, 50))
    space = [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    multiscale = {
        "axes": [{"name": "c", "type": "channel"}, *space],
        "datasets": [
            {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 100, 250]}]}
        ],
        "coordinateTransformations": [{"type": "scale", "scale": [1, 2, 2]}],
    }
    omero = {"channels": [{"color": color} for color in ("FF0000", "00FF00", "0000FF")]}
    attributes = {"ome": {"version": "0.5", "multiscales": [multiscale], "omero": omero}}
    group = zarr.create_group(tmp_path / "a.zarr", attributes=attributes)
    group.create_array("s0", data=values, chunks=(1, 16, 16))
    image = read(tmp_path / "a.zarr")
    assert (image.axes, image.rgb, image.spacing) == ("YXC", True, (0.2, 0.5))
    copy = pickle.loads(pickle.dumps(image.levels[0]))
    np.testing.assert_array_equal(copy, np.moveaxis(values, 0, -1))
    (tmp_path / "a.zarr/s0/c/0/1/1").write_bytes(b"damaged")
    with pytest.raises(ValueError, match=r"a\.zarr, level 0, window \[0:3, 16:20"):
        copy[16:20]
    with pytest.raises(ValueError, match=tmp_path.name):
        read(tmp_path)

    outer = zarr.create_group(tmp_path / "b.zarr", attributes={"ome": {"bioformats2raw.layout": 3}})
    for number, multiscale["name"] in enumerate(["macro", "scene 1", "scene 2", "macro image"]):
        series = outer.create_group(str(number), attributes=attributes)
        series.create_array("s0", data=values[:, number:])
    with pytest.warns(UserWarning, match="holds 2 separate images|taken for an overview") as told:
        assert (len(read(tmp_path / "b.zarr").data), len(told)) == (39, 2)


def test_a_folder_of_another_kind_is_named(tmp_path):
    import zarr

    zarr.save(tmp_path / "plain.zarr", noise((5, 5)))
    for folder in tmp_path, tmp_path / "plain.zarr":
        with pytest.raises(ValueError, match="not that of an OME-Zarr image"):
            read(folder)
