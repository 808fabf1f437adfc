"""The dock on a viewer without a canvas, so that these run with or without a display."""

import gc
import io
import random
import threading
import weakref

import dask.array as da
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from dock import IMAGE, cells, run
from oracles import BLUE, BROWN, WHITE, stripes
from qtpy.QtCore import QLocale, Qt
from qtpy.QtWidgets import QApplication

import chromaseg
from chromaseg.plugin import (
    SegmentationWidget,
    layer_regions,
    segment_layer,
    segment_tab,
    teach_tab,
)


def test_folded_fields_that_are_in_use_are_named(viewer, widget):
    def titles():
        return [part.fold.toggleButton().text() for part in (widget.inputs, widget.main.settings)]

    viewer.add_image(IMAGE)
    widget.inputs.exclude.value = shapes = viewer.add_shapes([[[0, 0], [4, 4]]])
    widget.main.settings.smoothing.value = 2
    assert titles() == ["▸ Regions and pixel size: exclude", "▸ More options: smoothing"]
    viewer.layers.remove(shapes)
    widget.main.settings.smoothing.value = 0
    assert titles() == ["▸ Regions and pixel size", "▸ More options"]


def test_strokes_for_a_large_image_lie_around_the_middle_of_the_view(viewer, widget, monkeypatch):
    monkeypatch.setattr(teach_tab, "_LARGEST_CANVAS", 20)
    image = viewer.add_image(np.zeros((90, 120)), scale=(2, 3), translate=(5, 7), rotate=30)
    viewer.scene.camera.center = image.data_to_world((40, 70))
    widget.teach.add_strokes()
    strokes = widget.teach.strokes.value
    assert strokes.data.shape == (20, 20)
    np.testing.assert_allclose(image.world_to_data(strokes.data_to_world((10, 10))), (40, 70))


@pytest.fixture
def gate(monkeypatch):
    """Holds each segmentation back until the test lets it go."""
    gates, real = [], segment_tab._segment

    def held(*arguments):
        result = real(*arguments)
        gates.append(threading.Event())
        gates[-1].wait(20)
        return result

    monkeypatch.setattr(segment_tab, "_segment", held)
    yield gates
    for one in gates:
        one.set()


def test_the_main_job(viewer, widget, ihc):
    image = viewer.add_image(ihc, name="<b>ihc</b>")
    widget.metric.value = "canberra"
    layer, expected = run(widget), chromaseg.segment(ihc, 3, metric="canberra")
    np.testing.assert_array_equal(layer.data, expected.labels)
    np.testing.assert_array_equal(segment_layer(image, 3, metric="canberra").data, expected.labels)
    assert layer.metadata["chromaseg"]["metric"] == "canberra"
    assert [widget.main.scores.item(0, c).value for c in range(1, 5)] == pytest.approx(
        expected.scores
    )
    assert cells(widget.classes.table, 3) == [
        f"{(expected.labels == j).mean():.2%}" for j in (1, 2, 3)
    ]
    assert widget.message.textFormat() == Qt.TextFormat.PlainText

    widget.k.value = 5
    assert run(widget) is layer
    assert (layer.data.max(), len(viewer.layers), widget.main.scores.rowCount()) == (5, 2, 2)
    widget.main.colors.value = "mean"
    mean = ihc[layer.data == 1].mean(0) / 255
    np.testing.assert_allclose(layer.get_color(1)[:3], mean, atol=0.02)


def test_only_valid_choices_are_offered(viewer, widget):
    color, grey = viewer.add_image(IMAGE, rgb=True), viewer.add_image(IMAGE[..., 0])
    for layer in color, grey:
        widget.image.value = layer
        for metric in widget.metric.choices:
            widget.metric.value = metric
            for index, name in enumerate(widget.representation.choices):
                chromaseg.Settings(metric=metric, representation=name).checked(
                    3 if layer.rgb else 1, layer.rgb
                )
                assert widget.representation.native.itemData(index, Qt.ItemDataRole.ToolTipRole)
        assert len(widget.metric.choices) == (12 if layer.rgb else 9)


@pytest.mark.parametrize("how", ["brush", "array"])
def test_a_painted_layer_is_never_overwritten(viewer, widget, how):
    viewer.add_image(IMAGE, rgb=True)
    first = run(widget)
    if how == "brush":
        first.paint((5, 5), 3)
    else:
        first.data[5, 5] = 3
    widget.measure.measure()
    widget.wait()
    assert widget.measure.tables["classes"].pixels[0] == (first.data == 1).sum() < 600
    assert run(widget) is not first
    assert first.data[5, 5] == 3
    assert first in viewer.layers


def test_labels_lie_exactly_on_a_transformed_series(viewer, widget):
    frames = np.stack([stripes(BROWN, WHITE, shape=(64, 32)), stripes(BLUE, WHITE, shape=(64, 32))])
    affine = np.array([[1, 0, 0, 0], [0, 1, 0, 7], [0, 0, 2, -3], [0, 0, 0, 1.0]])
    image = viewer.add_image(
        frames,
        scale=(5, 0.5, 0.25),
        translate=(1, 20, -4),
        rotate=30,
        shear=[0, 0, 0.2],
        affine=affine,
        units=("s", "um", "um"),
        axis_labels=("t", "y", "x"),
    )
    layer = run(widget)
    for point in (0, 0, 0), (1, 63, 20):
        np.testing.assert_allclose(
            layer.data_to_world(point), image.data_to_world(point), atol=1e-9
        )
    assert (layer.units, layer.axis_labels) == (image.units, image.axis_labels)
    assert layer.data[:, 0, [0, 63]].tolist() == [[1, 3], [2, 3]]
    assert widget.result.pixels.spatial_ndim == 2


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_a_pyramid_is_labelled_at_full_resolution(viewer, widget, ihc, wrap):
    viewer.add_image([wrap(ihc[:256:step, :256:step]) for step in (1, 2, 4)], multiscale=True)
    layer = run(widget)
    np.testing.assert_array_equal(
        layer.data[0] if layer.multiscale else layer.data,
        chromaseg.segment(ihc[:256, :256], 3).labels,
    )


def test_dask_chunks_that_split_the_channels(viewer, widget):
    viewer.add_image(da.from_array(IMAGE, (17, 23, 1)), rgb=True)
    np.testing.assert_array_equal(run(widget).data, chromaseg.segment(IMAGE, 3).labels)


def test_channels_first_is_never_a_silent_grey_stack(viewer, widget):
    viewer.add_image(np.moveaxis(IMAGE, -1, 0), scale=(1, 2, 2))
    assert run(widget) is None
    assert "may hold channels" in widget.message.text()
    widget.inputs.stack.value = 0
    np.testing.assert_array_equal(run(widget).data, chromaseg.segment(IMAGE, 3).labels)
    assert widget.layer.scale.tolist() == [2, 2]


def test_an_inner_channel_axis_keeps_the_slices_aligned(viewer, widget):
    stack = np.stack([np.moveaxis(stripes(color, WHITE), -1, 0) for color in (BROWN, BLUE)])
    viewer.add_image(stack, axis_labels=("z", "c", "y", "x"))
    layer = run(widget)
    for z, c in np.ndindex(2, 3):
        assert layer.data[tuple(np.round(layer.world_to_data((z, c, 0, 0))).astype(int))] == z + 1


def test_split_channel_layers_are_one_image(viewer, widget):
    layers = viewer.add_image(IMAGE, channel_axis=-1)
    run(widget)
    assert widget.result.model.channels == 3
    widget.inputs.channels.value = layers[:2]
    run(widget)
    assert "2 channels" in widget.message.text()


def test_regions_are_in_world_coordinates(viewer):
    image = viewer.add_image(np.zeros((64, 64)), scale=(0.5, 0.5))
    expected = np.zeros((64, 64), bool)
    expected[20:40, 20:40] = True
    shapes = viewer.add_shapes([[(10, 10), (20, 20)]], shape_type="rectangle")
    np.testing.assert_array_equal(layer_regions(image, shapes)[0], expected)
    np.testing.assert_array_equal(layer_regions(image, exclude=shapes)[0], ~expected)
    coarse = viewer.add_labels(np.ones((10, 10), int), translate=(10.25, 10.25))
    np.testing.assert_array_equal(layer_regions(image, coarse)[0], expected)
    assert not np.asarray(layer_regions(image, shapes, coarse)[0]).any()
    disc = viewer.add_shapes([[(16, 16), (10, 10)]], shape_type="ellipse")
    assert np.sum(np.asarray(layer_regions(image, disc)[0])) == pytest.approx(np.pi * 400, rel=0.02)


def test_an_empty_region_gets_a_message_and_the_widget_goes_on(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    for empty in viewer.add_shapes(), viewer.add_labels(np.zeros((30, 60), int)):
        widget.inputs.include.value = empty
        assert run(widget) is None
        assert "empty" in widget.message.text()
    widget.inputs.include.value = None
    assert run(widget).data.all()


def test_classes_are_edited_without_refitting_and_undone(viewer, widget, monkeypatch):
    viewer.add_image(IMAGE, rgb=True)
    layer, table = run(widget), widget.classes.table
    monkeypatch.setattr("chromaseg.fitting.survey", None)
    table.item(2, 2).setText("<i>glass")
    widget.wait()
    table.item(2, 4).setCheckState(Qt.CheckState.Checked)
    widget.wait()
    assert cells(table, 3) == ["50.00%", "50.00%", "–"]
    widget.classes.recolor("cluster 1", "#ff0000")
    widget.classes.merge("cluster 1", "cluster 2")
    widget.wait()
    assert layer.data[0, ::20].tolist() == [1, 1, 2]
    assert layer.get_color(1).tolist() == [1, 0, 0, 1]
    assert layer.features["class"].tolist() == ["left out", "cluster 1", "<i>glass"]
    assert layer.features["pixels"].tolist()[1:] == [1200, 600]
    assert "<i>glass" in str(layer.get_status((0, 50), world=True))
    widget.classes.undo_button.native.click()
    widget.wait()
    assert layer.data[0, ::20].tolist() == [1, 2, 3]
    table.item(0, 2).setText("<i>glass")
    widget.wait()
    assert "already a class" in widget.message.text()
    assert cells(table, 2)[0] == "cluster 1"


def test_live_never_shows_a_stale_result(viewer, widget, gate, qtbot):
    viewer.add_image(IMAGE, rgb=True)
    widget.live.value = True
    qtbot.waitUntil(lambda: len(gate) == 1, timeout=60_000)
    widget.k.value = 2
    qtbot.waitUntil(lambda: len(gate) == 2)
    gate[1].set()
    widget.wait()
    gate[0].set()
    qtbot.wait(100)
    assert widget.layer.data.max() == 2
    assert widget.main.scores.rowCount() == 1


@pytest.mark.parametrize("how", ["cancel", "remove", "close"])
def test_interrupting_a_run_is_safe(viewer, gate, qtbot, how):
    widget = SegmentationWidget(viewer)
    viewer.add_image(IMAGE, rgb=True)
    widget.segment()
    qtbot.waitUntil(
        lambda: len(gate) == 1 and widget.cancel_button.native.isEnabled(), timeout=60_000
    )
    {
        "cancel": widget.cancel_button.native.click,
        "remove": viewer.layers.clear,
        "close": widget.native.deleteLater,
    }[how]()
    qtbot.wait(20)
    gate[0].set()
    qtbot.wait(100)
    viewer.add_image(IMAGE, rgb=True)
    assert len(viewer.layers) == (1 if how == "remove" else 2)


def test_500_runs_with_cancels_and_removals_leave_nothing_behind(viewer, widget):
    rng, images = random.Random(0), []
    for _ in range(500):
        if widget.inputs.layer is None:
            images.append(weakref.ref(data := IMAGE.copy()))
            viewer.add_image(data, rgb=True)
        widget.k.value = rng.randint(2, 6)
        widget.segment()
        action = rng.random()
        if action < 0.4:
            widget.wait()
            assert widget.layer.data.max() == widget.k.value
        QApplication.processEvents()
        if 0.3 < action < 0.4 or action > 0.95:
            viewer.layers.remove(rng.choice(list(viewer.layers)))
        elif action > 0.6:
            widget.cancel()
    viewer.layers.clear()
    widget.wait()
    del data
    for thread in threading.enumerate():
        if thread.name.startswith("chromaseg-"):
            thread.join()
    gc.collect()
    assert len(images) > 10
    assert sum(image() is not None for image in images) <= 2


def test_any_labels_can_be_scored(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    labels = np.random.default_rng(0).integers(0, 900, (30, 60))
    widget.main.scored_layer.value = viewer.add_labels(labels)
    widget.main.score_button.native.click()
    widget.wait()
    assert widget.main.scores.item(0, 2).value == pytest.approx(
        chromaseg.score(IMAGE, labels).inter
    )


@pytest.mark.parametrize("source", ["array", "file", "sample", "regions", "model", "strokes"])
def test_copy_as_python_reproduces_the_labels(viewer, widget, ihc, tmp_path, source):
    if source == "file":
        PIL.Image.fromarray(ihc[:99]).save(tmp_path / "it's.png")
        viewer.open(tmp_path / "it's.png", plugin="napari-chromaseg")
    elif source == "sample":
        viewer.open_sample("napari-chromaseg", "ihc")
    else:
        viewer.add_image(ihc[:99], name="a'\"b")
    if source == "regions":
        widget.inputs.exclude.value = viewer.add_shapes(
            [[(9, 9), (50, 80)]], shape_type="rectangle"
        )
        widget.inputs.pixel_size.value = 0.5
    widget.representation.value, widget.main.settings.smoothing.value = "hsv", 1
    run(widget)
    if source == "model":
        chromaseg.fit(ihc, 5).save(tmp_path / "m.json")
        widget.study.load_model(tmp_path / "m.json")
    if source == "strokes":
        widget.teach.add_strokes()
        for label, place in enumerate([(20, 30), (10, 90), (80, 400)], 1):
            widget.teach.strokes.value.paint(place, label)
        widget.teach.teach()
    widget.wait()
    widget.classes.merge(*widget.result.model.class_names[:2])
    widget.refine.min_size.value = 9
    widget.wait()
    widget.main.copy_button.native.click()
    names = {} if source in ("file", "sample") else {"viewer": viewer}
    exec(QApplication.clipboard().text(), names)
    np.testing.assert_array_equal(names["labels"], widget.layer.data)
    assert names["result"].model.cleanup.min_size == 9


def test_measuring_follows_the_regions_and_exports(viewer, widget, tmp_path):
    viewer.add_image(IMAGE, rgb=True, name="=cmd", scale=(500, 250), units="nm")
    run(widget)
    shapes = viewer.add_shapes(
        [[(0, 0), (15, 7.5)], [(0, 10), (5, 15)]], shape_type="rectangle", units="um"
    )
    widget.inputs.include.value, widget.measure.objects.value = shapes, True
    for name, export in (
        ("t.csv", "table"),
        ("l.tif", "labels"),
        ("o.png", "overlay"),
        ("o.geojson", "outlines"),
    ):
        getattr(widget.measure, f"export_{export}")(tmp_path / name)
        widget.wait()
        assert (tmp_path / name).stat().st_size
    table = pd.read_csv(tmp_path / "t.csv")
    assert table.area.tolist() == [75, 37.5, 0, 0, 0, 25]
    assert (table.image[0], table.region[3]) == ("'=cmd", "region 2")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "l.tif"), widget.layer.data)
    assert viewer.layers["=cmd objects"].features["pixels"].tolist()[1:] == [600, 300, 200]


@pytest.mark.parametrize(
    "name",
    [
        "formats/exif/Landscape_6.jpg",
        "fluorescence/xyzc_16bit__spots.tif",
        "slides/CMU-1-Small-Region.svs",
        "slides/tubhiswt4D_sub.zarr",
    ],
)
def test_a_file_measures_the_same_in_the_widget_and_over_a_folder(
    viewer, widget, data, tmp_path, name
):
    viewer.open(data / name, plugin="napari-chromaseg")
    run(widget)
    widget.measure.measure()
    widget.wait()
    widget.study.images.value, widget.study.out.value = data / name, tmp_path / "widget"
    widget.study.run_button.native.click()
    widget.wait()
    chromaseg.segment_files(data / name, tmp_path / "command", 3)
    for folder in "widget", "command":
        table = pd.read_csv(tmp_path / folder / "measurements.csv")
        pd.testing.assert_frame_equal(
            table[["pixels", "area", "unit"]],
            widget.measure.tables["classes"][["pixels", "area", "unit"]],
            check_dtype=False,
        )


def test_one_tick_of_overwrite_holds_for_one_run(viewer, widget, tmp_path):
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.study.out.value, widget.study.overwrite.value = tmp_path / "out", True
    for name in "a.png", "b.png":
        PIL.Image.fromarray(IMAGE).save(tmp_path / name)
        widget.study.images.value = tmp_path / name
        widget.study.run_folder()
        widget.wait()
    assert "different settings" in widget.message.text()
    assert (tmp_path / "out" / "a.png.labels.tif").exists()


def test_a_model_is_fitted_on_a_folder_and_shown_on_one_image(viewer, widget, tmp_path):
    for name, color in ("a.png", BROWN), ("b.png", BLUE):
        PIL.Image.fromarray(stripes(color, WHITE, noise=2)).save(tmp_path / name)
    viewer.add_image(stripes(BLUE, WHITE), rgb=True)
    widget.study.images.value = tmp_path
    widget.study.fit_button.native.click()
    widget.wait()
    assert cells(widget.classes.table, 3) == ["0.00%", "50.00%", "50.00%"]


def test_compare_fills_marks_adopts_and_exports(viewer, widget, ihc, tmp_path):
    viewer.add_image(ihc[:80, :80])
    widget.compare.reference.value = viewer.add_labels(
        chromaseg.segment(ihc[:80, :80], 3, metric="cosine").labels
    )
    widget.compare.compare_button.native.click()
    widget.wait()
    table = widget.compare.table
    assert table.rowCount() == widget.compare.gallery.count() == 18
    ari = list(widget.compare.results()).index("ari")
    table.sortByColumn(ari, Qt.SortOrder.DescendingOrder)
    assert [table.item(row, ari).font().bold() for row in (0, 1)] == [True, False]
    table.itemClicked.emit(table.item(0, 0))
    widget.wait()
    assert widget.metric.value == widget.result.model.metric == "cosine"
    for name in "c.csv", "c.html":
        widget.compare.export(tmp_path / name)
        assert "ycbcr-extended" in (tmp_path / name).read_text("utf-8")


def test_teach_from_painted_strokes(viewer, widget):
    viewer.add_image(IMAGE, rgb=True, scale=(2, 2))
    widget.teach.add_button.native.click()
    strokes = widget.teach.strokes.value
    strokes.paint((9, 50), 1)
    widget.teach.teach_button.native.click()
    widget.wait()
    assert widget.layer is None
    assert "two" in widget.message.text()
    for column in 9, 30:
        strokes.paint((9, column), 2)
    widget.teach.teach_button.native.click()
    widget.wait()
    assert widget.layer.data[20, 5::20].tolist() == [2, 2, 1]
    assert viewer.layers.selection.active is strokes


def test_plots_and_presets(viewer, widget, ihc):
    viewer.add_image(ihc[:100])
    widget.show()
    widget.tabs.setCurrentWidget(widget.refine.native)
    for name, preset in chromaseg.PRESETS.items():
        widget.main.settings.preset.value = name
        np.testing.assert_array_equal(
            run(widget).data, chromaseg.segment(ihc[:100], **preset.options).labels
        )
    pictures = []
    for kind in widget.refine.kind.choices:
        widget.refine.kind.value = kind
        widget.wait()
        pictures.append(widget.refine.plot.pixmap().toImage())
    assert pictures[0] != pictures[1] != pictures[2]


def test_copying_a_table_gives_a_spreadsheet_its_selected_rows_unrounded(viewer, widget, qtbot):
    def copied(table):
        qtbot.keyClick(table, Qt.Key.Key_C, Qt.KeyboardModifier.ControlModifier)
        text = io.StringIO(QApplication.clipboard().text())
        return pd.read_csv(text, sep="\t", engine="python")

    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.classes.rename("cluster 2", '=A1\t"x"')
    widget.classes.ignore("cluster 3")
    widget.measure.measure()
    widget.wait()
    expected = chromaseg.measure(widget.result)
    assert copied(widget.measure.table).od_red.tolist() == expected.od_red.tolist()
    widget.measure.table.selectRow(1)
    assert copied(widget.measure.table)["class"].tolist() == ['\'=A1\t"x"']
    assert copied(widget.classes.table).ignore.tolist() == [False, False, True]
    assert copied(widget.main.scores)["MSE ↓"][0] == pytest.approx(widget.result.scores.mse)


@pytest.mark.parametrize("locale", ["en_US", "de_DE"])
@pytest.mark.parametrize("typed", ["0,25", "0.25", ",25"])
def test_a_size_can_be_typed_with_either_decimal_sign(viewer, widget, qtbot, locale, typed):
    viewer.add_image(IMAGE, rgb=True)
    field = widget.inputs.pixel_size.native
    field.setLocale(QLocale(locale))
    field.lineEdit().deselect()
    qtbot.keyClicks(field, typed)
    qtbot.keyClick(field, Qt.Key.Key_Return)
    assert field.value() == 0.25


def test_a_size_that_is_being_typed_outlives_the_job_before(viewer, widget, qtbot):
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.refine.fill_holes.value, field = 8, widget.refine.min_size.native
    qtbot.keyClicks(field, "2")
    widget.wait()
    qtbot.keyClicks(field, ",500")
    qtbot.keyClick(field, Qt.Key.Key_Return)
    widget.wait()
    assert (widget.result.model.cleanup.fill_holes, widget.result.model.cleanup.min_size) == (
        8,
        2500,
    )


def test_a_folder_model_outlives_a_repeated_fit_and_a_slip(viewer, widget, tmp_path):
    PIL.Image.fromarray(IMAGE).save(tmp_path / "a.png")
    viewer.add_image(IMAGE[::2, :40], rgb=True)
    widget.study.images.value, widget.study.out.value = tmp_path, tmp_path / "out"
    widget.study.fit_folder()
    widget.wait()
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    widget.study.fit_folder()
    with pytest.raises(ValueError, match="on its way"):
        widget.study.run_folder()
    widget.wait()
    named = widget.result.model
    assert named.class_names[0] == "DAB"
    run(widget), run(widget)
    assert widget.result.model.class_names[0] == "cluster 1"
    widget.classes.undo_button.native.click()
    widget.wait()
    assert widget.result.model is named
    assert not widget.classes.undo_button.enabled
