import json

import numpy as np
import PIL.Image
import pytest
import tifffile

import chromaseg

LABELS = np.repeat(np.uint8([[0, 0, 1, 2]]), 5, axis=0)
COLORS = [0, 0, 0, 200, 0, 0, 0, 200, 0]
INVERTING = np.repeat(range(255, -1, -1), 3).tolist()


def indexed(path, indices, palette):
    picture = PIL.Image.fromarray(indices)
    picture.putpalette(palette)
    picture.save(path)


def regions(path):
    return np.asarray(chromaseg.read_regions(path, LABELS.shape)[1])


@pytest.mark.parametrize("name", ["labels.png", "labels.tif", "labels.bmp"])
@pytest.mark.parametrize(
    "palette", [COLORS, INVERTING, [0] * 768], ids=["colours", "inverting", "blank"]
)
def test_a_table_of_display_colours_does_not_change_the_numbers(tmp_path, name, palette):
    indexed(tmp_path / name, LABELS, palette)
    assert np.array_equal(regions(tmp_path / name), LABELS)


def test_a_grey_mask_that_an_optimiser_has_indexed_is_read_as_shown(tmp_path):
    indexed(tmp_path / "small.png", (LABELS == 0).astype(np.uint8), [255, 255, 255, 0, 0, 0])
    assert np.array_equal(regions(tmp_path / "small.png") > 0, LABELS > 0)


def test_written_labels_serve_as_regions(tmp_path):
    result = chromaseg.segment(LABELS * 100, 2, mask=LABELS > 0)
    chromaseg.save_labels(tmp_path / "labels.tif", result)
    assert np.array_equal(regions(tmp_path / "labels.tif"), LABELS)


def test_min_is_white_masks_of_imagej_and_tifffile(tmp_path):
    tifffile.imwrite(tmp_path / "bool.tif", LABELS > 0)
    description = "ImageJ=1.54f\n"
    tifffile.imwrite(
        tmp_path / "fiji.tif",
        LABELS,
        photometric="miniswhite",
        description=description,
        metadata=None,
    )
    for name in "bool.tif", "fiji.tif":
        assert np.array_equal(regions(tmp_path / name) > 0, LABELS > 0)
        assert np.array_equal(chromaseg.read_exclusions(tmp_path / name, LABELS.shape), LABELS == 0)


def test_a_mask_whose_background_is_unclear_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "fax.tif", LABELS > 0, metadata=None)
    with pytest.raises(ValueError, match="either black or white"):
        regions(tmp_path / "fax.tif")
    indexed(tmp_path / "painted.png", LABELS, COLORS[::-1])
    with pytest.raises(ValueError, match="in colour"):
        regions(tmp_path / "painted.png")


def squares(path, *planes):
    ring = [[0, 0], [2, 0], [2, 2], [0, 2]]
    shapes = [{"type": "Polygon", "coordinates": [ring], **plane} for plane in planes]
    path.write_text(json.dumps(shapes))
    return path


def on(z=0, t=0):
    return {"plane": {"c": -1, "z": z, "t": t}}


@pytest.mark.parametrize(
    ("planes", "stack", "expected"),
    [
        ([{}], (3,), [4, 4, 4]),
        ([on(z=2)], (3,), [0, 0, 4]),
        ([{}, on(t=1)], (3,), [4, 4, 0]),
        ([on(z=2, t=1)], (2, 3), [[0, 0, 0], [0, 0, 4]]),
        ([on(z=2)], (), 4),
    ],
)
def test_annotations_keep_to_their_planes(tmp_path, planes, stack, expected):
    mask, _ = chromaseg.read_regions(squares(tmp_path / "a.geojson", *planes), (*stack, 5, 5))
    assert np.asarray(mask).sum(axis=(-2, -1)).tolist() == expected


@pytest.mark.parametrize(
    ("planes", "stack"), [([on(z=3)], (3,)), ([on(1, 1)], (3,)), ([{}, on(1)], ())]
)
def test_annotations_on_missing_planes_are_refused(tmp_path, planes, stack):
    with pytest.raises(ValueError, match="does not have"):
        chromaseg.read_regions(squares(tmp_path / "a.geojson", *planes), (*stack, 5, 5))


def test_transparent_indices_are_unmarked_and_greys_keep_their_numbers(tmp_path):
    picture = PIL.Image.fromarray(LABELS)
    picture.putpalette(COLORS)
    picture.save(tmp_path / "clear.png", transparency=2)
    assert np.array_equal(regions(tmp_path / "clear.png"), LABELS == 1)
    PIL.Image.fromarray(LABELS * 51).convert("RGB").convert("P").save(tmp_path / "web.png")
    assert np.array_equal(regions(tmp_path / "web.png"), LABELS * 51)


@pytest.mark.parametrize("tile", [None, (16, 16)])
def test_transparent_pixels_are_in_no_region(tmp_path, tile):
    values = np.dstack([np.ones_like(LABELS), 255 * (LABELS > 0).astype(np.uint8)])
    tifffile.imwrite(tmp_path / "a.tif", values, photometric=1, extrasamples=[2], tile=tile)
    assert np.array_equal(regions(tmp_path / "a.tif"), LABELS > 0)


def test_indices_of_four_bits_are_not_stretched(tmp_path):
    table = np.zeros((3, 256), np.uint16)
    table[0, 1] = table[1, 2] = 65535
    tifffile.imwrite(tmp_path / "a.tif", LABELS, colormap=table, bitspersample=4)
    assert np.array_equal(regions(tmp_path / "a.tif"), LABELS)


@pytest.mark.parametrize(("kind", "columns"), [("annotation", [0]), ("detection", [0, 3])])
def test_detections_count_only_where_nothing_was_drawn(tmp_path, kind, columns):
    def column(x, kind):
        ring = [[x, 0], [x + 1, 0], [x + 1, 5], [x, 5]]
        properties = {"objectType": kind, "classification": {"name": "Tumor"}}
        return {"geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": properties}

    (tmp_path / "a.geojson").write_text(json.dumps([column(0, kind), column(3, "cell")]))
    tumor = chromaseg.read_regions(tmp_path / "a.geojson", LABELS.shape)[1]["Tumor"]
    assert np.flatnonzero(np.asarray(tumor)[2]).tolist() == columns
