"""Orders of work in the dock that must neither lose an edit nor leave an old number on show."""

import json

import numpy as np
import pytest
import tifffile
from dock import IMAGE, cells, run
from oracles import BLUE, BROWN, WHITE, stripes

import chromaseg


def measured(widget, column="pixels"):
    widget.measure.measure_button.native.click()
    widget.wait()
    return widget.measure.tables["classes"][column].tolist()


def scripted(viewer, widget):
    names = {"viewer": viewer}
    exec(widget.main.script(), names)
    return names["result"]


def test_teaching_again_keeps_names_merges_and_clean_up(viewer, widget):
    viewer.add_image(stripes(BROWN, (190, 140, 110), BLUE, WHITE, noise=3), rgb=True)
    widget.teach.add_strokes()
    strokes = widget.teach.strokes.value
    for label in 1, 2, 3, 4:
        strokes.data[5:25:8, 20 * label - 16 : 20 * label - 4] = label
    widget.teach.teach()
    widget.wait()
    for label, name in enumerate(["DAB", "weak", "nuclei", "glass"], 1):
        widget.classes.rename(f"class {label}", name)
    widget.classes.merge("DAB", "weak")
    widget.classes.ignore("glass")
    widget.refine.min_size.value = 9
    widget.wait()
    for row in 27, 28:
        strokes.data[row, 45:55] = 3
        widget.teach.teach()
        widget.wait()
        assert measured(widget, "class") == ["DAB", "nuclei", "glass"]
        assert cells(widget.classes.table, 3) == ["66.67%", "33.33%", "–"]
        assert widget.result.model.cleanup.min_size == 9
    strokes.name = "renamed"
    np.testing.assert_array_equal(scripted(viewer, widget).labels, widget.layer.data)


@pytest.mark.parametrize("from_file", [False, True])
def test_moving_a_channel_in_the_list_changes_nothing(viewer, widget, tmp_path, from_file):
    if from_file:
        planes = np.moveaxis(IMAGE, -1, 0)
        tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata={"axes": "CYX"})
        viewer.open(tmp_path / "a.tif", plugin="napari-chromaseg")
    else:
        viewer.add_image(IMAGE, channel_axis=-1)
    run(widget)
    centers = widget.result.model.centers
    viewer.layers.move(0, 3)
    assert measured(widget) == [600] * 3
    if from_file:
        run(widget)
        np.testing.assert_array_equal(widget.result.model.centers, centers)


def test_painting_is_counted_and_survives_merging_cleaning_and_undoing(viewer, widget, qtbot):
    viewer.add_image(IMAGE, rgb=True)
    layer = run(widget)
    assert measured(widget) == [600] * 3
    layer.data_setitem(tuple(np.indices((10, 20)).reshape(2, -1)), 3)
    qtbot.waitUntil(lambda: cells(widget.classes.table, 3) == ["22.22%", "33.33%", "44.44%"])
    assert not widget.measure.tables
    widget.classes.merge("cluster 2", "cluster 3")
    widget.wait()
    assert measured(widget) == layer.features.pixels.tolist()[1:] == [400, 1400]
    layer.data[29, 59] = 1
    widget.refine.min_size.value = 5
    widget.wait()
    assert measured(widget) == [401, 1399]
    for _ in range(2):
        widget.workspace.undo()
        widget.wait()
    assert measured(widget) == [401, 600, 799]
    assert list(viewer.layers)[1:] == [layer]


def test_exports_hold_the_chosen_image_under_its_name(viewer, widget, tmp_path, monkeypatch):
    viewer.add_image(IMAGE, name="A", rgb=True)
    run(widget)
    widget.image.value = viewer.add_image(stripes(BROWN), name="B", rgb=True)
    monkeypatch.setattr(
        "chromaseg.plugin.measure_tab.ask_to_save", lambda *given: tmp_path / given[2]
    )
    buttons = widget.measure.native.findChildren(type(widget.measure.measure_button.native))
    next(button for button in buttons if button.text() == "Outlines…").click()
    widget.wait()
    (outline,) = json.loads((tmp_path / "B.outlines.geojson").read_text())["features"]
    assert outline["properties"]["measurements"]["Pixels"] == 600


def test_layers_that_serve_as_regions_are_kept(viewer, widget):
    viewer.add_image(IMAGE, name="A", rgb=True)
    widget.inputs.include.value = classes = run(widget)
    widget.k.value = 2
    assert run(widget) is not classes
    assert classes.data.max() == 3
    widget.measure.objects.value = True
    measured(widget)
    widget.inputs.include.value = objects = viewer.layers["A objects"]
    measured(widget)
    assert objects in viewer.layers


def test_old_objects_do_not_hide_a_change(viewer, widget):
    viewer.add_image(IMAGE, name="A", rgb=True)
    layer, widget.measure.objects.value = run(widget), True
    measured(widget)
    assert not viewer.layers["A objects"].editable
    widget.refine.min_size.value = 5
    widget.wait()
    assert (layer.visible, viewer.layers["A objects"].visible) == (True, False)
    measured(widget)
    assert len(viewer.layers) == 3


@pytest.mark.parametrize("live", [False, True])
def test_a_late_pixel_size_keeps_the_classes_and_stays_with_its_image(viewer, widget, live):
    first = viewer.add_image(IMAGE, rgb=True)
    widget.live.value = live
    run(widget)
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    before = measured(widget, "area")
    widget.inputs.pixel_size.value = 0.5
    assert not widget.measure.tables
    widget.wait()
    assert measured(widget, "area") == [area / 4 for area in before]
    result = scripted(viewer, widget)
    assert (result.model.class_names[0], result.model.spacing) == ("DAB", (0.5, 0.5))
    widget.image.value = viewer.add_image(IMAGE, rgb=True)
    assert widget.inputs.pixel_size.value == 0
    widget.image.value = first
    assert widget.inputs.pixel_size.value == 0.5


def test_a_volume_needs_its_z_step(viewer, widget):
    viewer.add_image(np.stack([IMAGE] * 2), axis_labels=("z", "y", "x"), rgb=True)
    widget.inputs.pixel_size.value = 0.5
    assert run(widget) is None
    assert "Z step" in widget.message.text()
    widget.inputs.z_step.value = 8
    run(widget)
    assert measured(widget, "area") == [2400] * 3
    assert scripted(viewer, widget).model.spacing == (8, 0.5, 0.5)


def test_the_script_of_a_saved_model_on_another_image(viewer, widget, tmp_path):
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.study.save_model(tmp_path / "m.json")
    widget.image.value = viewer.add_image(IMAGE[:, ::-1].astype(np.uint16) * 16, rgb=True)
    widget.main.settings.value_range.value = "0 4080"
    widget.study.apply()
    widget.wait()
    expected = chromaseg.segment(IMAGE, 3).labels[:, ::-1]
    np.testing.assert_array_equal(scripted(viewer, widget).labels, expected)


def test_the_layer_follows_its_image_and_an_error_goes_once_it_is_mended(viewer, widget):
    image = viewer.add_image(IMAGE, rgb=True)
    layer = run(widget)
    layer.data[0, 0], image.translate = 2, (5, 7)
    image.data = IMAGE[::-1]
    widget.measure.measure_button.native.click()
    assert "Change it back" in widget.message.text()
    image.data = IMAGE
    assert measured(widget) == [599, 601, 600]
    assert (widget.message.text(), layer.translate.tolist()) == ("", [5, 7])


def test_adopting_from_a_comparison_of_all_images_takes_the_one_clicked(viewer, widget):
    viewer.add_image(IMAGE, name="A", rgb=True)
    second = viewer.add_image(IMAGE[:, ::-1], name="B", rgb=True)
    widget.compare.all_images.value = True
    widget.compare.compare()
    widget.wait()
    assert widget.compare.gallery.item(35).text().endswith("B")
    widget.compare.adopt(35)
    widget.wait()
    assert widget.workspace.run.given.source.layer is second


def test_napari_s_undo_does_not_bring_old_labels_back(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    layer = run(widget)
    layer.mode = "paint"
    layer.paint((5, 50), 1)
    widget.classes.merge("cluster 1", "cluster 2")
    widget.wait()
    layer.undo()
    assert (layer.data.max(), layer.mode) == (2, "paint")


def test_a_model_that_does_not_suit_the_image_is_still_the_current_one(viewer, widget, tmp_path):
    chromaseg.fit(IMAGE, 2).save(tmp_path / "m.json")
    viewer.add_image(IMAGE[..., 0])
    run(widget)
    widget.study.load_model(tmp_path / "m.json")
    widget.wait()
    assert "3 channel(s)" in widget.message.text()
    assert (widget.workspace.model.k, widget.result) == (2, None)


def test_live_refits_only_for_a_real_change(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    widget.inputs.include.value = viewer.add_shapes([[(0, 0), (9, 60)]], shape_type="rectangle")
    widget.live.value = True
    widget.wait()
    widget.classes.rename("cluster 1", "DAB")
    widget.main.settings.value_range.native.editingFinished.emit()
    for size in 1, 2:
        widget.inputs.pixel_size.value = size
    widget.wait()
    assert (widget.result.model.class_names[0], widget.result.pixels.spacing) == ("DAB", (2, 2))
    widget.inputs.include.value = None
    widget.wait()
    assert widget.layer.data.all()


def test_an_entered_range_holds_for_every_button_until_it_is_cleared(viewer, widget):
    viewer.add_image(IMAGE.astype(np.uint16) * 4, rgb=True)
    widget.teach.add_strokes()
    widget.teach.strokes.value.data[5, 5:55:20] = 1, 2, 3
    ranges, field = [], widget.main.settings.value_range
    for text, press in (
        ("0 4095", widget.teach.teach),
        ("0 2000", widget.study.apply),
        ("", widget.study.apply),
    ):
        field.value = text
        press()
        widget.wait()
        ranges.append(widget.result.value_range[1])
    assert ranges == [4095, 2000, 4095]


def test_strokes_stay_with_their_image(viewer, widget):
    first = viewer.add_image(IMAGE, rgb=True)
    widget.teach.add_strokes()
    strokes = widget.teach.strokes.value
    widget.image.value = viewer.add_image(IMAGE[:, ::-1], rgb=True)
    assert widget.teach.strokes.value is None
    widget.image.value = first
    assert widget.teach.strokes.value is strokes


def test_an_export_waits_for_the_labels_and_outlasts_a_measurement(viewer, widget, tmp_path):
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.k.value = 2
    widget.segment()
    widget.measure.export_table(tmp_path / "a.csv")
    widget.measure.measure()
    widget.wait()
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 1 + 2


def test_edits_in_place_of_the_image_and_of_regions_are_followed(viewer, widget):
    image = viewer.add_image(IMAGE.copy(), rgb=True)
    widget.inputs.include.value = shapes = viewer.add_shapes(
        [[(0, 0), (10, 60)]], shape_type="rectangle"
    )
    run(widget)
    image.data[:, :20] = WHITE
    assert measured(widget) == [0, 200, 400]
    shapes.data = [np.array(shapes.data[0]) * (2, 1)]
    assert not widget.measure.tables


def test_paint_outside_the_regions_is_not_exported(viewer, widget, tmp_path):
    viewer.add_image(IMAGE, rgb=True)
    widget.inputs.exclude.value = viewer.add_shapes([[(0, 0), (10, 60)]], shape_type="rectangle")
    run(widget).data[:, :10] = 9
    widget.measure.export_labels(tmp_path / "a.tif")
    widget.wait()
    assert (tifffile.imread(tmp_path / "a.tif") == 9).sum() == 200
    assert cells(widget.classes.table, 3)[-1] == "16.67%"


def test_paint_that_a_merge_hides_comes_back_with_undo(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    run(widget).data[:10, :20] = 2
    widget.classes.merge("cluster 1", "cluster 2")
    widget.wait()
    widget.workspace.undo()
    assert measured(widget) == [400, 800, 600]


def test_a_waiting_export_holds_its_own_image_or_is_refused(viewer, widget, tmp_path):
    first = viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.image.value = viewer.add_image(stripes(BROWN), rgb=True)
    widget.measure.export_labels(tmp_path / "second.tif")
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    assert tifffile.imread(tmp_path / "second.tif").shape == (30, 20)
    widget.inputs.pixel_size.value = 2
    widget.measure.export_table(tmp_path / "second.csv")
    widget.image.value = first
    widget.wait()
    assert "another image was chosen" in widget.message.text()
    assert not (tmp_path / "second.csv").exists()


def test_a_late_measurement_is_not_shown_and_an_edit_does_not_stop_a_fit(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    layer = run(widget)
    widget.measure.measure()
    layer.data[0, 0] = 2
    widget.wait()
    assert not widget.measure.tables
    widget.k.value = 2
    widget.segment()
    with pytest.raises(ValueError, match="on its way"):
        widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    assert widget.result.model.k == 2


def test_undoing_a_stroke_of_the_regions_clears_the_table(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    widget.inputs.exclude.value = folds = viewer.add_labels(np.zeros(IMAGE.shape[:2], np.uint8))
    folds.data_setitem(tuple(np.indices((10, 10)).reshape(2, -1)), 1)
    run(widget)
    assert measured(widget) == [500, 600, 600]
    folds.refresh()
    assert widget.measure.tables
    folds.undo()
    assert not widget.measure.tables
    assert measured(widget) == [600] * 3


def test_adopting_goes_back_to_the_image_that_was_compared(viewer, widget):
    first = viewer.add_image(IMAGE, rgb=True)
    widget.compare.compare()
    widget.wait()
    widget.image.value = viewer.add_image(IMAGE[:, ::-1], rgb=True)
    widget.compare.adopt(0)
    widget.wait()
    assert widget.workspace.run.given.source.layer is first


def test_a_save_dialog_adds_the_suffix_of_the_chosen_type(widget, tmp_path, monkeypatch):
    from chromaseg.plugin import parts

    def choose(dialog):
        dialog.filterSelected.emit("CSV (*.csv)")
        dialog.selectFile(str(tmp_path / "results"))
        return True

    monkeypatch.setattr(parts.QFileDialog, "exec", choose)
    path = parts.ask_to_save(widget.native, "Save", "a.html", "Page (*.html);;CSV (*.csv)")
    assert path.name == "results.csv"


def opened(viewer, path, image, **options):
    tifffile.imwrite(path, image, **options)
    return viewer.open(path, plugin="napari-chromaseg")[0]


def test_the_dock_says_which_image_it_is_on_and_whose_the_classes_are(viewer, widget, tmp_path):
    opened(viewer, tmp_path / "A.tif", IMAGE)
    run(widget)
    assert "A.tif" in widget.message.text()
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    second = opened(viewer, tmp_path / "B.tif", stripes(BROWN, BROWN, WHITE))
    assert "B.tif instead of A.tif" in widget.message.text()
    widget.image.value = second
    assert not widget.elsewhere.isHidden()
    assert "A.tif" in widget.elsewhere.text()
    assert measured(widget) == [1200, 0, 600]
    assert (cells(widget.classes.table, 2)[0], widget.elsewhere.isHidden()) == ("DAB", True)


def test_the_same_fit_again_keeps_the_classes_and_their_undo(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.classes.merge("cluster 1", "cluster 2")
    widget.wait()
    assert run(widget).data.max() == 2
    widget.workspace.undo()
    assert measured(widget) == [600] * 3
    widget.classes.rename("cluster 1", "DAB")
    widget.metric.value = "cityblock"
    run(widget)
    assert "DAB" not in widget.result.model.class_names


def test_clean_up_is_in_micrometres_as_soon_as_a_pixel_size_is_entered(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.inputs.pixel_size.value = 0.25
    widget.wait()
    widget.refine.min_size.value = 6
    widget.wait()
    assert widget.result.application.plan.smallest_object == 96


def test_a_folder_is_run_with_a_pixel_size_that_was_only_just_entered(viewer, widget, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", IMAGE)
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.study.images.value, widget.study.out.value = tmp_path, tmp_path / "out"
    widget.inputs.pixel_size.value = 0.25
    for resumed in 0, 1:
        widget.study.run_button.native.click()
        widget.wait()
        assert (widget.study.study.model.spacing, widget.study.study.resumed) == (
            (0.25, 0.25),
            resumed,
        )


def test_saved_labels_lie_on_their_image_or_are_refused(viewer, widget, tmp_path):
    image = viewer.add_image(IMAGE, rgb=True, scale=(0.5, 0.5), units="um")
    tifffile.imwrite(tmp_path / "bare.labels.tif", run(widget).data)
    widget.measure.export_labels(tmp_path / "own.labels.tif")
    widget.wait()
    own, bare = (
        viewer.open(tmp_path / f"{name}.labels.tif", plugin="napari-chromaseg")[0]
        for name in ("own", "bare")
    )
    widget.inputs.include.value = bare
    run(widget)
    assert "pixel size" in widget.message.text()
    bare.scale = image.scale
    for widget.inputs.include.value in own, bare:
        assert measured(widget) == [600, 0, 0, 0, 600, 0, 0, 0, 600]
    widget.inputs.include.value, own.scale = own, (0.25, 0.25)
    run(widget)
    assert "another pixel size" in widget.message.text()
    widget.image.value, widget.inputs.include.value = viewer.add_image(IMAGE, rgb=True), own
    run(widget)
    assert "Only one of" in widget.message.text()


def test_a_new_dock_takes_up_the_model_of_a_layer(viewer, widget, qtbot):
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    viewer.add_image(stripes(BROWN), rgb=True)
    again = type(widget)(viewer)
    qtbot.addWidget(again.native)
    assert (measured(again, "class")[0], measured(again)) == ("DAB", [600] * 3)


def test_the_wheel_passes_over_a_field_without_the_focus(widget):
    from qtpy.QtCore import QCoreApplication, QPoint, QPointF, Qt
    from qtpy.QtGui import QWheelEvent

    rest = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    for field in widget.metric, widget.k:
        before, notch = field.value, QPoint(0, -120)
        event = QWheelEvent(QPointF(), QPointF(), QPoint(), notch, *rest, False)
        QCoreApplication.sendEvent(field.native, event)
        assert field.value == before


def test_a_value_range_that_was_only_typed_changes_no_label(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    before = run(widget).data.copy()
    widget.main.settings.value_range.value = "0 900"
    widget.inputs.pixel_size.value = 0.5
    widget.wait()
    assert widget.result.pixels.spacing == (0.5, 0.5)
    np.testing.assert_array_equal(widget.layer.data, before)
    np.testing.assert_array_equal(scripted(viewer, widget).labels, before)


def test_undo_brings_named_classes_back_after_any_number_of_fits(viewer, widget, tmp_path):
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    chromaseg.fit(IMAGE[..., 0]).save(tmp_path / "grey.json")
    for k in 2, None, 5:
        if k:
            widget.k.value = k
            run(widget)
        else:
            widget.study.load_model(tmp_path / "grey.json")
            widget.wait()
        widget.classes.undo_button.native.click()
        widget.wait()
        assert widget.result.model.class_names[0] == "DAB"
        assert not widget.classes.undo_button.enabled


def test_undo_brings_back_the_settings_with_their_fit(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    settings = widget.main.settings
    widget.representation.value, settings.white.value = "od", "250 251.5 252"
    run(widget)
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    options = settings.options()
    widget.k.value, widget.metric.value, settings.value_range.value = 2, "cie94", "0 300"
    widget.live.value = True
    widget.wait()
    assert widget.result.model.class_names == ("cluster 1", "cluster 2")
    widget.classes.undo_button.native.click()
    widget.wait()
    assert settings.options() == options
    run(widget)
    assert widget.result.model.class_names == ("DAB", "cluster 2", "cluster 3")


def test_the_same_scores_are_listed_once(viewer, widget):
    viewer.add_image(IMAGE, rgb=True, name="a")
    for widget.k.value in 3, 2, 3, 3:
        run(widget)
    assert cells(widget.main.scores, 0) == ["3 euclidean rgb, a", "2 euclidean rgb, a"]


def test_no_script_is_given_for_regions_or_strokes_that_have_changed(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    widget.inputs.include.value = shapes = viewer.add_shapes([[[0, 0], [20, 50]]])
    run(widget)
    shapes.add_rectangles([[22, 0], [28, 50]])
    with pytest.raises(ValueError, match="have changed"):
        widget.main.script()
    widget.teach.add_strokes()
    strokes = widget.teach.strokes.value
    strokes.data[5:15:4, 4:16], strokes.data[5:15:4, 24:36] = 1, 2
    widget.teach.teach()
    widget.wait()
    np.testing.assert_array_equal(scripted(viewer, widget).labels, widget.layer.data)
    strokes.data[17, 4:16] = 2
    with pytest.raises(ValueError, match="have changed"):
        widget.main.script()


@pytest.mark.parametrize(
    ("place", "name", "value"),
    [
        (0, "data", IMAGE[:, ::-1]),
        (0, "units", "um"),
        (0, "scale", (2, 2)),
        (1, "translate", (0, 9)),
    ],
)
def test_numbers_go_when_the_image_or_its_regions_change(viewer, widget, place, name, value):
    viewer.add_image(IMAGE, rgb=True)
    widget.inputs.include.value = viewer.add_shapes([[[0, 0], [20, 50]]])
    run(widget)
    assert measured(widget)
    setattr(viewer.layers[place], name, value)
    assert not widget.measure.tables


def test_strokes_do_not_outlive_their_image(viewer, widget):
    first, _ = viewer.add_image(IMAGE, rgb=True), viewer.add_image(IMAGE[:, ::-1], rgb=True)
    widget.image.value = first
    widget.teach.add_strokes()
    viewer.layers.remove(first)
    assert widget.teach.strokes.value is None


def test_a_painted_label_stays_apart_from_a_class_that_takes_its_number(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    widget.k.value = 3
    run(widget)
    widget.classes.merge("cluster 1", "cluster 2")
    widget.wait()
    widget.layer.data[:10, :20] = 3
    widget.workspace.undo()
    widget.wait()
    assert measured(widget) == [400, 600, 600, 200]


def test_shares_lose_the_paint_of_a_layer_that_is_removed(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    widget.k.value = 3
    run(widget).data[:] = 1
    widget.wait()
    assert cells(widget.classes.table, 3)[0] == "100.00%"
    viewer.layers.remove(widget.layer)
    widget.wait()
    assert cells(widget.classes.table, 3) == ["33.33%"] * 3


def test_a_compared_result_is_adopted_with_its_own_image_and_regions(viewer, widget):
    first, _ = viewer.add_image(IMAGE, rgb=True), viewer.add_image(IMAGE[:, :50], rgb=True)
    widget.image.value = first
    widget.inputs.include.value = viewer.add_shapes([[[0, 0], [20, 30]]])
    widget.compare.all_images.value = True
    widget.compare.compare()
    widget.wait()
    for index in -1, 0:
        widget.compare.adopt(index)
        widget.wait()
        assert widget.result.scores.mse == widget.compare.entries[index].row["mse"]
    viewer.layers.remove(first)
    with pytest.raises(ValueError, match="removed"):
        widget.compare.adopt(0)


def test_the_layer_of_objects_keeps_its_looks(viewer, widget, tmp_path):
    viewer.add_image(IMAGE, rgb=True)
    widget.k.value, widget.measure.objects.value = 3, True
    run(widget)
    measured(widget)
    objects = viewer.layers[-1]
    objects.contour, objects.features["mine"] = 2, 1
    widget.measure.export_table(tmp_path / "a.csv")
    widget.wait()
    assert "mine" in viewer.layers[-1].features
    widget.classes.merge("cluster 1", "cluster 2")
    assert measured(widget, "objects") == [1, 1]
    assert viewer.layers[-1] is objects
    assert (objects.contour, objects.visible, objects.data.max()) == (2, True, 2)


def test_a_refused_clean_up_does_not_stay_in_its_field(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.segment()
    widget.refine.min_size.value = 50
    assert widget.refine.min_size.value == 0
    widget.wait()


def test_paint_stays_through_a_pixel_size_and_regions(viewer, widget, qtbot):
    viewer.add_image(IMAGE, rgb=True)
    layer = run(widget)
    layer.data[0, 0] = 2
    widget.inputs.pixel_size.value = 2
    layer.data[-1, 0] = 2  # While the labels are being made.
    assert measured(widget, "area") == [4 * 598, 4 * 602, 4 * 600]
    assert not widget.elsewhere.isVisibleTo(widget.native)
    widget.inputs.exclude.value = viewer.add_labels(np.uint8(np.indices((30, 60))[0] >= 20))
    qtbot.waitUntil(lambda: "earlier regions" in widget.elsewhere.text())
    assert measured(widget) == [399, 401, 400]
    assert not widget.elsewhere.isVisibleTo(widget.native)
    widget.inputs.exclude.value = None
    assert measured(widget) == [598, 602, 600]
    assert widget.layer is layer


def test_each_image_keeps_its_layers_and_paint(viewer, widget):
    first = viewer.add_image(IMAGE, rgb=True, name="a")
    second = viewer.add_image(IMAGE[:, 10:], rgb=True, name="b")
    widget.image.value, widget.measure.objects.value = first, True
    layer = run(widget)
    assert "b lies over a" in widget.message.text()
    layer.data[0, 0] = 2
    for image, expected in [(second, [300, 600, 600]), (first, [599, 601, 600])] * 2:
        widget.image.value = image
        assert measured(widget) == expected
        assert viewer.layers.selection.active.name == f"{image.name} objects"
        assert sum(one.visible for one in viewer.layers if "objects" in one.name) == 1
    assert widget.layer is layer
    assert len(viewer.layers) == 6
    widget.image.value = second
    measured(widget)
    widget.classes.merge("cluster 2", "cluster 3")
    widget.image.value = first
    assert measured(widget) == [599, 1201]
    viewer.layers.remove("b objects")
    assert not layer.visible
    viewer.layers.remove("a objects")
    assert layer.visible


def test_a_layer_that_was_renamed_and_left_is_not_reused(viewer, widget):
    first = viewer.add_image(IMAGE, rgb=True)
    layer = run(widget)
    widget.image.value, layer.name = viewer.add_image(IMAGE[:, 10:], rgb=True), "to keep"
    measured(widget)
    widget.classes.merge("cluster 2", "cluster 3")
    widget.image.value = first
    assert measured(widget) == [600, 1200]
    assert layer.data.max() == 3


def test_channels_keep_their_order_through_a_visit_to_another_image(viewer, widget):
    channels = viewer.add_image(IMAGE, channel_axis=-1)
    widget.image.value = channels[0]
    run(widget)
    viewer.layers.move(0, 3)
    widget.image.value = viewer.add_image(IMAGE[:20], channel_axis=-1)[0]
    assert measured(widget) == [400, 400, 400]
    widget.image.value = channels[0]
    assert measured(widget) == [600, 600, 600]


def test_undo_brings_back_the_paint_with_its_model(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    layer = run(widget)
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    widget.k.value = 2
    for label, expected in (2, [599, 601, 600]), (1, [600, 600, 600]):
        layer.data[0, 0] = label
        run(widget)
        widget.classes.undo_button.native.click()
        assert measured(widget) == expected
        assert list(viewer.layers)[1:] == [layer]
        widget.classes.rename("cluster 2" if label == 2 else "cluster 3", f"class {label}")
        widget.wait()


def test_the_dock_says_that_a_model_has_outlived_its_image(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    run(widget)
    viewer.layers.clear()
    assert not widget.elsewhere.isVisibleTo(widget.native)
    viewer.add_image(IMAGE[:, 10:], rgb=True)
    assert "The model is kept" in widget.elsewhere.text()
    assert measured(widget) == [300, 600, 600]
    assert not widget.elsewhere.isVisibleTo(widget.native)


def test_each_image_keeps_its_own_regions(viewer, widget):
    widget.inputs.exclude.value = fold = viewer.add_shapes([[[-1, -1], [14.5, 60]]], name="fold")
    first = viewer.add_image(IMAGE, rgb=True)
    run(widget)
    assert measured(widget) == [300] * 3
    widget.image.value = second = viewer.add_image(IMAGE.copy(), rgb=True)
    assert "To use fold on this one too" in widget.message.text()
    assert measured(widget) == [600] * 3
    widget.image.value = first
    assert measured(widget) == [300] * 3
    widget.image.value = second
    widget.inputs.include.value = fold
    viewer.layers.remove(second)
    assert (widget.inputs.include.value, widget.inputs.exclude.value) == (None, fold)


def test_channels_share_their_regions(viewer, widget):
    channels = viewer.add_image(IMAGE, channel_axis=-1)
    widget.inputs.include.value = viewer.add_shapes([[[-1, -1], [14.5, 60]]])
    widget.image.value = channels[2]
    run(widget)
    assert measured(widget) == [300] * 3


def test_sizes_in_pixels_can_be_made_micrometres(viewer, widget):
    image = IMAGE.copy()
    image[5:8, 45:48] = BROWN
    viewer.add_image(image, rgb=True)
    run(widget)
    widget.refine.min_size.value = 4
    widget.inputs.pixel_size.value = 0.5
    assert measured(widget) == [609, 600, 591]
    assert widget.refine.min_size.native.suffix() == " px"
    assert not widget.refine.unit.native.isHidden()
    widget.refine.unit.value = "µm"
    assert measured(widget) == [600] * 3
    assert widget.refine.min_size.native.suffix() == " µm²"


def test_doubts_about_a_result_outlast_other_messages(viewer, widget, tmp_path):
    first = viewer.add_image(IMAGE, rgb=True)
    run(widget)
    widget.image.value = viewer.add_image(stripes(BROWN, (0, 255, 0)), rgb=True)
    widget.measure.export_table(tmp_path / "a.csv")
    widget.wait()
    assert "Saved" in widget.message.text()
    assert "unclassified" in widget.notes.text()
    assert not widget.notes.isHidden()
    widget.image.value = first
    measured(widget)
    assert widget.notes.isHidden()


def test_a_renamed_layer_with_paint_still_counts_after_a_visit(viewer, widget):
    first = viewer.add_image(IMAGE, rgb=True)
    layer = run(widget)
    layer.data[0, 0], layer.name = 2, "mine"
    widget.image.value = viewer.add_image(IMAGE[:, 10:], rgb=True)
    measured(widget)
    widget.image.value = first
    measured(widget)
    layer.data[0, 1] = 2
    assert (measured(widget), layer.name) == ([598, 602, 600], "mine")


def test_the_classes_of_another_image_do_not_show_through(viewer, widget):
    first, second = (viewer.add_image(IMAGE.copy(), rgb=True) for _ in range(2))
    beside = viewer.add_image(IMAGE.copy(), rgb=True, translate=(0, 100))
    layers = [run(widget)]
    for widget.image.value in beside, second:
        measured(widget)
        layers.append(widget.layer)
    assert [layer.visible for layer in layers] == [False, True, True]
    widget.image.value = first
    measured(widget)
    assert [layer.visible for layer in layers] == [True, True, False]


@pytest.fixture
def two_of_three(viewer, widget):
    """The channels of one image, without the one that Image names."""
    channels = viewer.add_image(IMAGE, channel_axis=-1)
    widget.image.value = channels[2]
    widget.inputs.channels.value = channels[:2]
    return channels


def test_an_image_keeps_its_channels(viewer, widget, two_of_three):
    run(widget)
    assert widget.elsewhere.isHidden()
    widget.inputs.pixel_size.value = 0.5
    widget.wait()
    assert widget.result.pixels.spacing == (0.5, 0.5)
    widget.image.value = viewer.add_image(IMAGE, rgb=True)
    widget.image.value = two_of_three[2]
    assert widget.inputs.layers == two_of_three[:2]
    widget.inputs.channels.value = two_of_three[1:]
    assert "still those of" in widget.elsewhere.text()


def test_undo_brings_back_the_channels_of_a_fit(widget, two_of_three):
    run(widget)
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    widget.inputs.channels.value, widget.k.value = two_of_three[::2], 2
    run(widget)
    widget.workspace.undo()
    widget.cancel()
    assert (widget.inputs.layers, widget.k.value) == (two_of_three[::2], 2)
    widget.workspace.undo()
    widget.wait()
    assert (widget.inputs.layers, widget.k.value) == (two_of_three[:2], 3)
    assert measured(widget, "class")[0] == "DAB"


def test_all_images_are_compared_with_their_own_channels_and_regions(viewer, widget, two_of_three):
    widget.inputs.exclude.value = fold = viewer.add_shapes([[[-1, -1], [14.5, 24.5]]])
    widget.image.value = viewer.add_image(IMAGE[:20, :, 0], name="other")
    widget.compare.all_images.value, widget.compare.grid.value = True, "every representation"
    widget.compare.compare()
    widget.wait()
    rows = widget.compare.results()
    assert rows.image.unique().tolist() == [two_of_three[0].name, "other"]
    mask = np.ones(IMAGE.shape[:2], bool)
    mask[:15, :25] = False
    first = widget.compare.entries[0].settings
    expected = chromaseg.segment(
        IMAGE[..., :2], 3, mask=mask, channel_axis=-1, representation=first.representation
    )
    widget.compare.adopt(0)
    widget.wait()
    assert rows.mse[0] == widget.result.scores.mse == expected.scores.mse
    assert widget.inputs.exclude.value is fold


def test_classes_below_additive_channels_are_hidden_too(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    earlier = run(widget)
    widget.image.value = viewer.add_image(IMAGE, channel_axis=-1, blending="additive")[0]
    run(widget)
    assert not earlier.visible


def test_pixels_stay_the_unit_while_every_size_is_off(viewer, widget):
    viewer.add_image(IMAGE, rgb=True)
    widget.inputs.pixel_size.value = 0.25
    run(widget)
    widget.refine.unit.value = "px"
    for widget.refine.min_size.value in 20, 0, 30:
        widget.wait()
    assert (widget.result.model.cleanup.min_size, widget.result.model.cleanup.unit) == (30, "px")


def test_a_look_at_another_channel_or_image_changes_no_entry(viewer, widget, two_of_three):
    widget.image.value, inputs = two_of_three[0], widget.inputs
    inputs.channels.value = two_of_three[:2]
    inputs.include.value = region = viewer.add_shapes([[[-1, -1], [14.5, 60]]])
    inputs.pixel_size.value = 0.5
    widget.image.value = two_of_three[2]
    widget.image.value = two_of_three[0]
    assert (inputs.layers, inputs.include.value) == (two_of_three[:2], region)
    assert inputs.pixel_size.value == 0.5
    inputs.channels.value = [other := viewer.add_image(IMAGE[..., 0], blending="opaque")]
    widget.image.value = viewer.add_image(IMAGE[..., 1], blending="opaque")
    assert (inputs.include.value, other in inputs.layers) == (None, False)


def test_regions_are_not_dropped_in_silence_with_the_only_image(viewer, widget):
    image = viewer.add_image(IMAGE, rgb=True)
    widget.inputs.include.value = viewer.add_shapes([[[-1, -1], [14.5, 60]]], name="field")
    viewer.layers.remove(image)
    viewer.add_image(IMAGE, channel_axis=-1)
    assert widget.inputs.include.value is None
    assert "To use field" in widget.message.text()
