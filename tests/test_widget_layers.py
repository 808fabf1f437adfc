"""The dock on layers that other readers, and napari's own actions, have made."""

import numpy as np
import PIL.Image
import pytest
import tifffile
import xarray as xr
import zarr
from dock import IMAGE, run

import chromaseg

LEFT = np.indices(IMAGE.shape[:2])[1] < 45
EXPECTED = chromaseg.segment(IMAGE, 3).labels
ON_LEFT = chromaseg.segment(IMAGE, 3, mask=LEFT).labels


def measured(widget):
    widget.measure.measure()
    widget.wait()
    return widget.measure.tables["classes"]


@pytest.mark.parametrize("lazy", [False, True])
def test_xarray_layers(viewer, widget, lazy):
    image, mask = xr.DataArray(IMAGE, dims=tuple("yxs")), xr.DataArray(LEFT.astype(np.uint8))
    viewer.add_image(image.chunk(16) if lazy else image, rgb=True)
    widget.inputs.include.value = viewer.add_labels(mask)
    np.testing.assert_array_equal(run(widget).data, ON_LEFT)
    assert measured(widget).pixels.sum() == LEFT.sum()


def test_the_channels_of_a_masked_array_without_a_duplicate_of_one(viewer, widget):
    from napari.layers._layer_actions import _duplicate_layer

    viewer.add_image(np.ma.masked_array(IMAGE, np.dstack([~LEFT] * 3)), channel_axis=2)
    _duplicate_layer(viewer.layers)
    np.testing.assert_array_equal(run(widget).data, ON_LEFT)
    assert widget.result.model.channels == 3


@pytest.mark.parametrize("action", ["_duplicate_layer", "_split_rgb"])
def test_a_layer_that_is_made_from_a_file_keeps_its_mask(viewer, widget, tmp_path, action):
    from napari.layers import _layer_actions

    image = np.tile(IMAGE * LEFT[..., None], (2, 1, 1))
    tifffile.imwrite(tmp_path / "a.tif", image, extratags=[(42113, "s", 0, "0")])
    viewer.open(tmp_path / "a.tif", plugin="napari-chromaseg")
    getattr(_layer_actions, action)(viewer.layers)
    widget.image.value = viewer.layers[-1]
    np.testing.assert_array_equal(run(widget).data > 0, image.any(axis=-1))


def test_a_folder_of_pictures_is_no_volume(viewer, widget, tmp_path):
    for name in "a.png", "b.png":
        PIL.Image.fromarray(np.tile(IMAGE, (2, 1, 1))).save(tmp_path / name)
    viewer.open(tmp_path, plugin="napari")
    run(widget)
    assert set(measured(widget).frame) == {0, 1}


def test_painting_on_regions_in_zarr(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    widget.inputs.include.value = regions = viewer.add_labels(zarr.array(LEFT.astype(np.uint8)))
    run(widget)
    regions.paint((15, 52), 2)
    assert set(measured(widget).label) == {1, 2, 3}


def test_paint_outlives_a_change_of_type(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    layer = run(widget)
    layer.paint((15, 10), 3)
    layer.data = painted = layer.data.astype(np.int32)
    widget.classes.merge("cluster 1", "cluster 2")
    widget.wait()
    np.testing.assert_array_equal(widget.layer.data, 1 + (painted == 3))


def test_a_result_that_is_linked_to_its_image(viewer, widget):
    image = viewer.add_image(IMAGE, rgb=True)
    widget.k.value = 2
    viewer.layers.link_layers([image, run(widget)])
    widget.k.value = 3
    np.testing.assert_array_equal(run(widget).data, EXPECTED)
    assert (widget.result.model.k, image.metadata) == (3, {})


def test_regions_that_would_miss_their_place_are_refused(viewer, widget):
    viewer.add_image(IMAGE, rgb=True, scale=(0.5, 0.5), units=("um", "um"))
    widget.inputs.exclude.value = viewer.add_shapes([[[0, 0], [0, 9], [9, 9]]], shape_type="path")
    assert run(widget) is None
    assert "polygon" in widget.message.text()
    widget.inputs.exclude.value = viewer.add_labels(LEFT)
    assert run(widget) is None
    assert "pixel size" in widget.message.text()
