"""Kinds of input through the function, the widget and the command: ``python -m benchmarks.interfaces``."""

import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import napari
import tifffile

import chromaseg
from benchmarks.common import Picture, command, ms, print_heading, print_row, seconds, varied
from benchmarks.widget import medians, until_drawn

KINDS = "16-bit", "float32", "noise", "flat", "k = 64", "volume", "40 channels"


def _widget(viewer: Any, widget: Any, image: Picture, k: int) -> float:
    """Return the time from the click to a new layer."""
    for earlier in viewer.layers:
        earlier.visible = False
    rgb = image.shape[-1] == 3
    layer = viewer.add_image(
        image if rgb else image.transpose(2, 0, 1),
        rgb=rgb,
        axis_labels=None if rgb else tuple("cyx"),
    )
    widget.image.value, widget.k.value, runs = layer, k, []
    for _ in range(4):
        before = widget.result
        runs.append(
            until_drawn(viewer, widget.segment, lambda before=before: widget.result is not before)
        )
        widget.cancel()
        viewer.layers.remove(widget.layer)
    return medians(runs)[0]


def _command(image: Picture, k: int, folder: Path) -> float:
    """Return the time of a new process that reads a TIFF and writes all the default outputs."""
    path = folder / "image.tif"
    if image.shape[-1] == 3:
        tifffile.imwrite(path, image, photometric="rgb", metadata={"axes": "ZYXS"[-image.ndim :]})
    else:
        tifffile.imwrite(path, image.transpose(2, 0, 1), metadata={"axes": "CYX"})
    return min(command(path, "-k", k, out=folder / "out")[0] for _ in range(2))


def main() -> None:
    warnings.simplefilter("ignore")
    viewer = napari.Viewer()
    widget = viewer.window.add_plugin_dock_widget("napari-chromaseg")[1]
    rows: dict[str, list[str]] = {}
    for side in 512, 4096:
        for name, (image, _, k, options) in varied(side).items():
            if name.startswith(KINDS) and "representation" not in options:
                chromaseg.segment(image, k, **options)
                function = seconds(partial(chromaseg.segment, image, k, **options))
                with tempfile.TemporaryDirectory() as folder:
                    times = (
                        function,
                        _widget(viewer, widget, image, k),
                        _command(image, k, Path(folder)),
                    )
                rows.setdefault(name, []).extend(map(ms, times))
    ways = "function", "widget", "command"
    print_heading(
        "Milliseconds", ["input", *(f"{size} MP: {way}" for size in (0.25, 16) for way in ways)]
    )
    for name, cells in rows.items():
        print_row(name, *cells)
    viewer.close()


if __name__ == "__main__":
    main()
