"""The plugin in a real napari window, which needs a display with OpenGL."""

import os

import numpy as np
import pytest

import chromaseg

pytestmark = pytest.mark.skipif(
    os.environ.get("QT_QPA_PLATFORM") == "offscreen", reason="needs a display"
)


@pytest.fixture
def viewer(qapp):
    import napari

    made = napari.Viewer()
    made.window.resize(1366, 740)
    yield made
    made.close()


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_the_sample_is_segmented_and_drawn_on_a_small_screen(viewer, qtbot, theme):
    viewer.theme = theme
    viewer.open_sample("napari-chromaseg", "ihc")
    _, widget = viewer.window.add_plugin_dock_widget("napari-chromaseg", "Color Segmentation")
    qtbot.wait(100)
    before = viewer.screenshot(flash=False)
    widget.segment()
    widget.wait()
    qtbot.wait(100)
    assert (viewer.screenshot(flash=False) != before).any(axis=-1).mean() > 0.5
    window = widget.native.window()
    assert window.width() <= 1366
    assert window.height() <= 768
    for index in range(widget.tabs.count()):
        widget.tabs.setCurrentIndex(index)
        qtbot.wait(20)
        area = widget.tabs.currentWidget()
        assert not area.horizontalScrollBar().maximum()
        assert not area.verticalScrollBar().maximum()


def test_the_docked_widget_keeps_track_of_its_layers(viewer):
    _, widget = viewer.window.add_plugin_dock_widget("napari-chromaseg")
    viewer.open_sample("napari-chromaseg", "ihc")
    for k in 3, 5:
        widget.k.value = k
        widget.segment()
        widget.wait()
    assert len(viewer.layers) == 2
    assert viewer.layers.pop() is not None
    assert widget.layer is None


def test_the_menus_lead_to_the_widget(viewer):
    def entries(menu):
        menu.aboutToShow.emit()
        return [
            text
            for action in menu.actions()
            for text in [action.text(), *(entries(action.menu()) if action.menu() else ())]
        ]

    for menu in viewer.window.plugins_menu, viewer.window.layers_menu:
        assert any("Color Segmentation" in text for text in entries(menu))


def test_a_slide_is_lazy_and_marked_as_a_preview_when_zoomed_out(viewer, qtbot, data):
    path = data / "slides" / "tcga-cr-7395-01a-01-ts1.svs"
    viewer.open(path, plugin="napari-chromaseg")
    dock, widget = viewer.window.add_plugin_dock_widget("napari-chromaseg")
    widget.segment()
    widget.wait()
    assert widget.layer.multiscale
    assert not isinstance(widget.layer.data[0], np.ndarray)
    qtbot.waitUntil(widget.preview.isVisible)
    viewer.scene.camera.zoom *= 60
    qtbot.waitUntil(lambda: not widget.preview.isVisible())
    assert widget.main.scores.item(0, 3).value == pytest.approx(
        chromaseg.segment(chromaseg.read(path)).scores.mse
    )
    widget.segment()
    viewer.window.remove_dock_widget(dock)
    assert not widget.runner.busy


def test_a_layer_is_freed_in_the_context_of_its_canvas(viewer, qtbot):
    from qtpy.QtGui import QOpenGLContext

    viewer.window.add_plugin_dock_widget("napari-chromaseg")
    canvas, current = viewer.window._qt_viewer.canvas.native, []
    viewer.layers.events.removed.connect(
        lambda: current.append(QOpenGLContext.currentContext()), position="first"
    )
    layer = viewer.add_image(np.eye(8))
    qtbot.wait(100)
    canvas.doneCurrent()
    viewer.layers.remove(layer)
    assert canvas.context() is not None
    assert current == [canvas.context()]


def test_keys_in_the_class_table_leave_the_layer_alone(viewer, qtbot):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    viewer.open_sample("napari-chromaseg", "ihc")
    _, widget = viewer.window.add_plugin_dock_widget("napari-chromaseg")
    widget.segment()
    widget.wait()
    layer, table, window = widget.layer, widget.classes.table, widget.native.window()
    layer.paint((100, 100), 9)
    widget.classes.rename("cluster 1", "DAB")
    widget.wait()
    window.activateWindow()
    table.setCurrentCell(0, 2)
    table.setFocus()
    qtbot.waitUntil(table.hasFocus)
    for key in Qt.Key.Key_Z, Qt.Key.Key_Backspace, Qt.Key.Key_Delete:
        QTest.keyClick(window.windowHandle(), key, Qt.KeyboardModifier.ControlModifier)
        widget.wait()
    assert layer in viewer.layers
    assert (layer.data[100, 100], widget.result.model.class_names[0]) == (9, "cluster 1")
