"""A choice of channels holds wherever its model goes."""

import numpy as np
import pytest
import tifffile
from dock import IMAGE, run

from chromaseg.plugin import SegmentationWidget

PLANES = np.stack([*np.moveaxis(IMAGE, -1, 0), IMAGE[:, ::-1, 0]])


@pytest.fixture
def layers(viewer, widget, tmp_path):
    """The four channels of a file, of which the second and the third are chosen."""
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in" / "a.tif", PLANES, imagej=True, metadata={"axes": "CYX"})
    layers = viewer.open(tmp_path / "in" / "a.tif", plugin="napari-chromaseg")
    widget.inputs.channels.value = layers[1:3]
    return layers


@pytest.mark.parametrize("pooled", [False, True])
def test_a_folder_is_run_on_the_channels_of_the_model(widget, layers, tmp_path, pooled):
    widget.study.images.value, widget.study.out.value = tmp_path / "in", tmp_path / "out"
    (widget.study.fit_folder if pooled else widget.segment)()
    widget.wait()
    widget.inputs.channels.value = layers[::3]
    widget.study.run_folder()
    widget.wait()
    assert "Channels used: c2, c3." in widget.study.outcome.text()
    written = tifffile.imread(tmp_path / "out" / "a.tif.labels.tif")
    np.testing.assert_array_equal(written, widget.layer.data)


def test_a_dock_that_is_opened_again_has_the_choices_of_the_last(viewer, widget, layers, qtbot):
    region = viewer.add_shapes([[(-0.5, -0.5), (9.5, 29.5)]], shape_type="rectangle")
    widget.inputs.include.value, widget.inputs.pixel_size.value = region, 0.5
    labels = run(widget).data.copy()
    again = SegmentationWidget(viewer)
    qtbot.addWidget(again.native)
    again.measure.measure()
    again.wait()
    np.testing.assert_array_equal(again.layer.data, labels)
    assert again.measure.tables["classes"]["area"].sum() == 10 * 30 * 0.25


def test_removing_an_unused_channel_changes_nothing(viewer, widget, layers):
    run(widget)
    viewer.layers.remove(layers[0])
    assert widget.inputs.layers == layers[1:3]
    assert not widget.elsewhere.text()


def test_undo_brings_back_the_stack_and_automatic_k(viewer, widget):
    viewer.add_image(PLANES)
    widget.inputs.stack.value, widget.main.settings.auto_k.value = 0, True
    run(widget)
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    widget.inputs.stack.value, widget.main.settings.auto_k.value = "volume", False
    run(widget)
    widget.workspace.undo()
    widget.wait()
    assert (widget.inputs.stack.value, widget.main.settings.auto_k.value) == (0, True)
    widget.measure.measure()
    widget.wait()
    assert widget.measure.tables["classes"]["pixels"].sum() == PLANES[0].size
