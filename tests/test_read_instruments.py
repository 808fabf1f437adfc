"""Files that are built from the descriptions of instruments' formats."""

import json
import struct

import numpy as np
import PIL.Image
import pytest
import tifffile

from chromaseg import read

RGB = np.random.default_rng(0).integers(0, 256, (3, 32, 48, 3), np.uint8)
GREY = RGB[0, ..., 0]


def per_centimetre(size):
    return {"resolution": (1e4 / size,) * 2, "resolutionunit": "centimeter", "metadata": None}


@pytest.mark.parametrize(("sizes", "notes"), [((16.44, 0.5), 1), ((16.44, 2, 0.25), 2)])
@pytest.mark.filterwarnings("ignore::chromaseg.ChromasegWarning")
def test_leica_s_photograph_of_the_slide_is_passed_over_though_it_is_larger(tmp_path, sizes, notes):
    images = (f'<image><pixels><dimension ifd="{n}"/></pixels></image>' for n in range(len(sizes)))
    text = f"<scn><collection>{''.join(images)}</collection></scn>"
    with tifffile.TiffWriter(tmp_path / "a.scn", bigtiff=True) as file:
        for n, size in enumerate(sizes):
            file.write(RGB[n, n:], tile=(16, 16), description=text, **per_centimetre(size))
    image = read(tmp_path / "a.scn")
    np.testing.assert_array_equal(image.data, RGB[1, 1:])
    assert (image.spacing[0], len(image.notes)) == (sizes[1], notes)


def test_akoya_s_channels_are_named_by_marker_or_else_by_filter(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as file:
        for text in "<Name>DAPI</Name>", "<Name>Opal 520</Name><Biomarker>CD8</Biomarker>":
            text = f"<PerkinElmer-QPI-ImageDescription>{text}</PerkinElmer-QPI-ImageDescription>"
            file.write(GREY, software="PerkinElmer-QPI", description=text, **per_centimetre(0.5))
    assert read(tmp_path / "a.qptiff").channel_names == ("DAPI", "CD8")


def test_zeiss_lsm_has_a_voxel_size_and_a_palette_only_for_display(tmp_path):
    info = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    info["MagicNumber"], info["StructureSize"] = 0x0400494C, info.itemsize
    for name, count in {"X": 48, "Y": 32, "Z": 3, "Channels": 1, "Time": 1}.items():
        info[f"Dimension{name}"] = count
    info["VoxelSizeX"], info["VoxelSizeY"], info["VoxelSizeZ"] = 2e-7, 3e-7, 1e-6
    green = np.uint16(np.outer([0, 257, 0], range(256)))
    tag = 34412, 1, info.itemsize, info.tobytes(), False
    with tifffile.TiffWriter(tmp_path / "a.lsm") as file:
        for plane in RGB[..., 0]:
            file.write(plane, photometric="palette", colormap=green, extratags=[tag], metadata=None)
            file.write(np.zeros((3, 8, 8), np.uint8), subfiletype=1, metadata=None)
    image = read(tmp_path / "a.lsm")
    np.testing.assert_array_equal(image.data, RGB[..., 0])
    assert image.spacing == (1, 0.3, 0.2)


def micro_manager(path, density):
    """Write RGB as its stacks have it: each plane follows 13 tags, or 14 if it is the first."""
    summary = json.dumps({"MicroManagerVersion": "2.0.1", "Frames": len(RGB)}).encode().ljust(64)
    index = 40 + len(summary)
    data = bytearray(40) + summary + struct.pack("<2I", 3453623, len(RGB)) + bytes(20 * len(RGB))
    header = b"II", 42, len(data), 54773648, index, 0, 0, 0, 0, 2355492, len(summary)
    struct.pack_into("<2sH9I", data, 0, *header)
    texts = b'{"Camera":"A"}\0\0', b"ImageJ=1.51s\nunit=um\n\0"
    for frame, plane in enumerate(RGB):
        struct.pack_into("<5I", data, index + 8 + 20 * frame, 0, 0, frame, 0, len(data))
        bits = len(data) + 6 + 12 * (13 + (frame == 0))
        after = bits + 6 + plane.nbytes
        tags = [
            *((256, 4, 1, 48), (257, 4, 1, 32), (258, 3, 3, bits), (259, 3, 1, 1), (262, 3, 1, 2)),
            *[(270, 2, len(texts[1]), after + 24)] * (frame == 0),
            *((273, 4, 1, bits + 6), (277, 3, 1, 3), (278, 3, 1, 32), (279, 4, 1, plane.nbytes)),
            *((282, 5, 1, after), (283, 5, 1, after), (296, 3, 1, 3), (51123, 2, 15, after + 8)),
        ]
        tail = struct.pack("<2I", density, 1) + b"".join(texts)
        data += struct.pack("<H", len(tags)) + b"".join(struct.pack("<2H2I", *tag) for tag in tags)
        data += struct.pack("<I3H", (after + len(tail)) * (frame < len(RGB) - 1), 8, 8, 8)
        data += plane.tobytes() + tail
    path.write_bytes(data)


@pytest.mark.parametrize(("density", "size"), [(20_000, 0.5), (10_000, None), (2**32 - 1, None)])
def test_micro_manager_s_colour_frames_and_its_pixels_per_centimetre(tmp_path, density, size):
    micro_manager(tmp_path / "a_MMStack.tif", density)
    image = read(tmp_path / "a_MMStack.tif")
    np.testing.assert_array_equal(image.data, RGB)
    assert image.spacing == (size and (size, size))


@pytest.mark.parametrize(("name", "kind"), [("a.mrxs", "JPEG"), ("a.VSI", "TIFF")])
def test_the_preview_of_a_slide_is_not_taken_for_it(tmp_path, name, kind):
    PIL.Image.fromarray(GREY).save(tmp_path / name, kind)
    with pytest.raises(ValueError, match="only a preview"):
        read(tmp_path / name)
