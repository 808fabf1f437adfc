"""Use an installed copy as a new user would: `chromaseg gui`, then Segment. Leaves sample.png."""

import sys

import napari
import PIL.Image

import chromaseg
from chromaseg.cli import app


def press_segment() -> None:
    viewer = napari.current_viewer()
    (widget,) = viewer.window.dock_widgets.values()
    widget.segment()
    widget.wait()
    assert widget.layer.data.max() == 4
    assert widget.main.scores.rowCount() == 1
    PIL.Image.fromarray(viewer.layers[0].data).save("sample.png")
    viewer.close()


assert chromaseg.__file__.startswith(sys.prefix)
napari.run = press_segment
app(["gui"])
