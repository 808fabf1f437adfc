"""Arguments in the forms that scripts give them: each means the same as its plain form, or is refused."""

import dask.array as da
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import xarray as xr
from oracles import BLUE, BROWN, WHITE, stripes

import chromaseg
from chromaseg import Image, measure, segment

RGB = stripes(BROWN, BLUE, WHITE, noise=3)
LEFT = np.indices(RGB.shape[:2])[1] < 35


@pytest.fixture(scope="module")
def result():
    return segment(RGB, 3)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("order", ["yxc", "cyx", "ycx"])
def test_an_xarray_names_its_channels(result, order, lazy):
    array = xr.DataArray(RGB, dims=tuple("yxc")).transpose(*order)
    array = array.chunk(11) if lazy else array
    np.testing.assert_array_equal(segment(array, 3).labels, result.labels)
    np.testing.assert_array_equal(chromaseg.fit(array, 3).predict(array), result.labels)


@pytest.mark.parametrize(
    ("axes", "shape", "unit", "frames"),
    [
        ("TYX", (10, 9, 8), "µm²", 10),
        ("ZYX", (3, 9, 3), "µm³", 1),
        ("CYX", (10, 9, 8), "µm²", 1),
        ("TCZYX", (2, 2, 1, 9, 8), "µm²", 2),
        ("TCZYXS", (1, 1, 4, 9, 8, 3), "µm³", 1),
    ],
)
def test_named_axes_settle_channels_frames_and_space(axes, shape, unit, frames):
    values = np.random.default_rng(0).random(shape)
    for image in Image(values, axes=axes), xr.DataArray(values, dims=tuple(axes)):
        table = measure(segment(image, 2, spacing=0.5))
        assert (set(table.unit), len(table)) == ({unit}, 2 * frames)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_masked_image_leaves_its_masked_pixels_out(lazy):
    image = np.ma.masked_array(RGB[..., 0], ~LEFT)
    labels = segment(da.from_array(image, 16) if lazy else image, 2).labels
    np.testing.assert_array_equal(labels, segment(image.data, 2, mask=LEFT).labels)


@pytest.mark.parametrize(
    "mask",
    [
        np.where(LEFT, -1, np.nan),
        np.ma.masked_array(np.ones(LEFT.shape, bool), ~LEFT),
        da.from_array(np.ma.masked_array(np.ones(LEFT.shape, bool), ~LEFT), 16),
        Image(np.ones(LEFT.shape, np.uint8), mask=LEFT),
        xr.DataArray(LEFT),
        PIL.Image.fromarray(LEFT),
    ],
)
def test_every_form_of_a_mask_keeps_the_same_pixels(result, mask):
    np.testing.assert_array_equal(segment(RGB, 2, mask=mask).labels > 0, LEFT)
    assert measure(result, mask=mask).pixels.sum() == LEFT.sum()
    assert measure(result, regions={"left": mask}).pixels.sum() == LEFT.sum()


def test_labels_can_be_an_image_that_was_read(result, tmp_path):
    with pytest.warns(PendingDeprecationWarning):
        matrix = np.asmatrix(result.labels)
    chromaseg.write_labels(tmp_path / "labels.tif", matrix, like=RGB)
    assert chromaseg.score(RGB, chromaseg.read(tmp_path / "labels.tif")) == result.scores


@pytest.mark.parametrize("form", [pd.Series, np.array, iter, set])
def test_names_can_come_in_any_collection(result, form):
    named = result.with_classes({"a": 1, "b": 2, "c": 3}, ignore=form(["c"]))
    assert [entry.ignored for entry in named.model.classes] == [False, False, True]
    assert chromaseg.measure_objects(named, classes=form(["a", "c"]))["class"].tolist() == [
        "a",
        "c",
    ]
    assert measure(named, objects=form(["a", "c"])).objects.notna().tolist() == [True, False, True]


def test_another_model_reads_a_result_on_its_own_range():
    image = RGB[..., 0].astype(np.uint16) * 16
    model, dim = chromaseg.fit(image, 3), segment(image // 8, 3)
    assert dim.with_model(model).value_range == (0, 4095) != dim.value_range


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: segment(Image("a.png")), "chromaseg.read"),
        (lambda r: segment(Image(RGB, axes="YX")), "letter for each"),
        (lambda r: segment(Image(RGB, axes="YXT")), "frames first"),
        (lambda r: segment(Image(RGB, axes="YXZ")), "Z before Y"),
        (lambda r: segment(RGB[..., 0]).with_model(r.model), "3 channel"),
        (lambda r: measure(RGB, r), "not Result"),
        (lambda r: measure(RGB, r.labels, model=r), r"\.model"),
        (lambda r: measure(r, regions=(LEFT, None)), "read_regions"),
        (lambda r: chromaseg.methods_paragraph(r), r"\.model"),
        (lambda r: chromaseg.save_labels("a.tif", r.labels), "write_labels"),
        (lambda r: chromaseg.save_overlay(r, "a.png"), "Result, not str"),
        (lambda r: chromaseg.write_labels("a.tif", r), "not Result"),
        (lambda r: chromaseg.write_csv(measure(r), "a.csv"), "path comes first"),
        (lambda r: r.with_classes(["a", "b"]), "names of the classes"),
        (lambda r: chromaseg.teach(RGB, r.labels, names={"a": 1}), "label to name"),
        (lambda r: chromaseg.Polygon(np.zeros((4, 2))), "list of rings"),
        (lambda r: chromaseg.Polygon([np.full((4, 2), np.nan)]), "finite"),
        (lambda r: r.with_classes({"a": 1.0}), "names cluster 1.0"),
        (lambda r: measure(r, regions=np.where(LEFT, np.inf, 1)), "whole numbers"),
        (lambda r: chromaseg.save_overlay("a.png", segment(RGB[0, :, 0])), "two axes"),
    ],
)
def test_a_slip_is_named(result, call, message):
    with pytest.raises(ValueError, match=message):
        call(result)


@pytest.mark.parametrize("with_model", [False, True])
def test_masked_pixels_have_no_say_in_the_range_of_a_measurement(result, with_model):
    values, options = RGB / np.float32(255), {"model": result.model} if with_model else {}
    expected = measure(values, result.labels, mask=LEFT, **options)
    values[~LEFT] = -9999
    pd.testing.assert_frame_equal(measure(values, result.labels, mask=LEFT, **options), expected)


def test_a_mask_of_dark_pixels_leaves_an_image_its_depth(result):
    deep, dark = np.uint16(RGB) * 6, result.labels == 1
    assert deep[dark].max() < 1024 < deep.max()
    whole, masked = (measure(deep, result.labels, mask=mask) for mask in (None, dark))
    assert masked.od_red[0] == pytest.approx(whole.od_red[0])


def test_unsigned_vertices_are_numbers():
    corners = np.array([[0, 50], [28, 3], [25, 58]])
    signed, unsigned = (
        np.asarray(chromaseg.PolygonMask(LEFT.shape, [chromaseg.Polygon([ring])]))
        for ring in (corners, corners.astype(np.uint16))
    )
    np.testing.assert_array_equal(unsigned, signed)


def test_positions_go_by_the_names_of_the_axes(result):
    upright = chromaseg.measure_objects(RGB, result.labels)
    turned = chromaseg.measure_objects(Image(RGB.swapaxes(0, 1), axes="XYS"), result.labels.T)
    pd.testing.assert_frame_equal(turned[["x", "y"]], upright[["x", "y"]])


def test_another_model_leaves_unseen_colours_unclassified(result):
    other = result.with_model(chromaseg.fit(stripes(BROWN, BLUE, noise=3), 2))
    np.testing.assert_array_equal(other.labels == 0, result.labels == 3)
    assert "unclassified" in other.notes[0]


def test_teach_and_compare_warn_as_segment_does(result):
    with pytest.warns(chromaseg.ChromasegWarning, match="outside the value range"):
        chromaseg.teach(RGB, result.labels, value_range=(0, 100))
    with pytest.warns(chromaseg.ChromasegWarning, match="Found 2 classes"):
        chromaseg.compare(stripes(BROWN, BLUE), 5, metrics="euclidean")
