"""A choice of channels or axes holds wherever its model goes."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from dock import IMAGE, run

import chromaseg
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


@pytest.mark.parametrize("place", [0, 3])
def test_removing_an_unused_channel_changes_nothing(viewer, widget, layers, place):
    widget.image.value = layers[place]
    widget.inputs.pixel_size.value, widget.inputs.channels.value = 2, layers[1:3]
    run(widget)
    widget.live.value = True
    widget.wait()
    widget.layer.data[0], painted = 3, widget.layer
    viewer.layers.remove(layers[place])
    widget.wait()
    assert widget.layer is painted
    assert (widget.inputs.layers, widget.inputs.pixel_size.value) == (layers[1:3], 2)
    assert not widget.elsewhere.text()


@pytest.mark.parametrize("segmented", [False, True])
def test_a_second_dock_begins_with_the_latest_choices_and_then_has_its_own(
    viewer, widget, layers, qtbot, segmented
):
    widget.inputs.pixel_size.value, widget.inputs.channels.value = 2, layers[:1]
    widget.inputs.pixel_size.value, widget.inputs.channels.value = 3, layers[2:3]
    viewer.layers.selection.active = layers[3]
    if segmented:
        run(widget)
    again = SegmentationWidget(viewer)
    qtbot.addWidget(again.native)
    assert (again.inputs.layers, again.inputs.pixel_size.value) == (layers[2:3], 3)
    again.inputs.pixel_size.value = 7
    assert [one.source.template.spacing for one in widget.inputs.every().values()] == [(3, 3)]


def test_a_new_dock_gives_a_result_the_size_that_its_channel_had(viewer, widget, layers, qtbot):
    widget.inputs.pixel_size.value = 2
    run(widget)
    widget.image.value = layers[3]
    widget.inputs.channels.value, widget.inputs.pixel_size.value = layers[3:], 3
    again = SegmentationWidget(viewer)
    qtbot.addWidget(again.native)
    assert (again.inputs.layers, again.inputs.pixel_size.value) == (layers[1:3], 2)


def test_saved_labels_with_another_z_step_are_refused_as_regions(viewer, widget, tmp_path):
    viewer.add_image(np.tile(PLANES, (2, 1, 1)), scale=(2, 1, 1), units="um")
    widget.inputs.stack.value = "frames"
    run(widget)
    widget.measure.export_labels(path := tmp_path / "a.labels.tif")
    widget.wait()
    (widget.inputs.include.value,) = viewer.open(path, plugin="napari-chromaseg")
    run(widget)
    assert "another pixel size" in widget.message.text()


def test_a_model_of_one_channel_knows_its_name(viewer, widget, tmp_path):
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", PLANES[:2], metadata=metadata)
    layers = viewer.open(tmp_path / "a.ome.tif", plugin="napari-chromaseg")
    widget.inputs.channels.value = layers[1:]
    run(widget)
    widget.study.save_model(tmp_path / "m.json")
    model = chromaseg.load_model(tmp_path / "m.json")
    for name, flags in ("GFP", 0), ("DAPI", 1):
        study = chromaseg.segment_files(tmp_path, tmp_path / name, model=model, channels=[name])
        assert str(study.flagged).count("'DAPI' for 'GFP'") == flags


@pytest.mark.parametrize(
    ("axes", "stack", "reader", "size"),
    [
        ("QYX", "volume", "napari-chromaseg", 0),
        ("ZYX", "frames", "napari-chromaseg", 0),
        ("QYX", 0, "napari-chromaseg", 0),
        ("QQYX", 1, "napari-chromaseg", 0),
        ("QYX", "auto", "napari-chromaseg", 3),
        ("QYX", "auto", "napari", 3),
    ],
)
@pytest.mark.parametrize("pooled", [False, True])
def test_a_folder_is_measured_with_the_dock_s_axes(
    viewer, widget, tmp_path, axes, stack, reader, size, pooled
):
    values = PLANES[:3] if stack == 0 else np.tile(PLANES, (2, 1, 1))
    options = {
        "photometric": "minisblack",
        "resolution": (2, 2),
        "metadata": {"axes": axes, "unit": "um"},
    }
    tifffile.imwrite(
        path := tmp_path / "a.tif", np.stack([values] * 2, 1) if stack == 1 else values, **options
    )
    viewer.open(path, plugin=reader)
    widget.inputs.stack.value = stack
    widget.inputs.pixel_size.value = widget.inputs.z_step.value = size
    widget.study.images.value, widget.study.out.value = path, tmp_path / "out"
    widget.study.objects.value = widget.measure.objects.value = True
    for step in widget.study.fit_folder if pooled else widget.segment, widget.measure.measure:
        step()
        widget.wait()
    widget.study.run_folder()
    widget.wait()
    assert not widget.study.study.flagged
    table = pd.read_csv(tmp_path / "out" / "measurements.csv").drop(columns=["image", "note"])
    pd.testing.assert_frame_equal(
        table, widget.measure.tables["classes"].drop(columns="note"), check_dtype=False
    )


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
