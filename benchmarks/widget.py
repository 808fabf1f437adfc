"""From the click to the drawn layer, in a real window: ``python -m benchmarks.widget``."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication

import chromaseg
from benchmarks.common import ms, print_heading, print_row, seconds, tissue
from benchmarks.make_slide import make_slide


def _settle(viewer: Any) -> None:
    for _ in range(30):
        QApplication.processEvents()
        time.sleep(0.01)


def until_drawn(
    viewer: Any, start: Callable[[], object], done: Callable[[], bool]
) -> tuple[float, float]:
    """Return the time until ``done`` and the canvas is drawn, and the longest stall of the GUI meanwhile."""
    _settle(viewer)
    ticks, timer, loop = [time.perf_counter()], QTimer(), QEventLoop()

    def tick() -> None:
        ticks.append(time.perf_counter())
        if done():
            loop.quit()

    timer.timeout.connect(tick)
    timer.start(2)
    start()
    loop.exec()
    timer.stop()
    QApplication.processEvents()
    ticks.append(time.perf_counter())
    return ticks[-1] - ticks[0], float(np.diff(ticks).max())


def medians(runs: list[tuple[float, float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*runs[1:], strict=True)]


def _row(viewer: Any, widget: Any, name: str, image: Any) -> None:
    for earlier in viewer.layers[:-1]:
        earlier.visible = False
    widget.image.value = viewer.layers[-1]
    viewer.reset_view()
    result = chromaseg.segment(image)
    data = result.pyramid() if result.pixels.lazy else result.labels
    alone, own, fresh, again = [], [], [], []
    for _ in range(6):
        alone.append(seconds(partial(chromaseg.segment, image), 0.1))
        own.append(until_drawn(viewer, partial(viewer.add_labels, data), lambda: True))
        viewer.layers.pop()
        for runs in fresh, again:
            before = widget.result
            runs.append(
                until_drawn(
                    viewer,
                    widget.main.segment_button.native.click,
                    lambda before=before: widget.result is not before,
                )
            )
            widget.cancel()
        viewer.layers.pop()
    (adding, adding_stall), (first, stall), (update, _) = map(medians, (own, fresh, again))
    function = statistics.median(alone)
    print_row(
        name,
        *map(ms, (function, adding, first, update)),
        f"{first / (function + 1.5 * adding):.2f}",
        ms(stall),
        ms(adding_stall),
    )


def main() -> None:
    viewer = napari.Viewer()
    widget = viewer.window.add_plugin_dock_widget("napari-chromaseg")[1]
    columns = [
        "function",
        "add_labels",
        "click to new layer",
        "click to updated layer",
        "÷ target",
        "longest stall",
        "stall of add_labels",
    ]
    viewer.add_image(tissue(512, "ki67"))
    for _ in range(10):
        _settle(viewer)
    click = widget.main.segment_button.native.click
    stall = until_drawn(viewer, click, lambda: widget.result is not None)[1]
    widget.wait()
    viewer.layers.clear()
    print(f"The first click of a process stalls for {ms(stall)} ms.")
    print_heading(
        "Widget, ms. The target is the function plus 1.5 × add_labels", ["image", *columns]
    )
    for side in 512, 2048, 4096:
        viewer.add_image(image := tissue(side))
        _row(viewer, widget, f"{side**2 / 2**20:g} MP", image)
    with tempfile.TemporaryDirectory() as folder:
        make_slide(path := Path(folder) / "slide.tif", 32_768)
        viewer.open(path, plugin="napari-chromaseg")
        _row(viewer, widget, "32,768² slide", chromaseg.read(path))
        viewer.close()


if __name__ == "__main__":
    main()
