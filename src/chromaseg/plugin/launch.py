"""Opening napari with the widget."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

PLUGIN = "napari-chromaseg"


def launch(files: Sequence[Path]) -> None:
    """Show the files, or the sample image, and return when the window is closed."""
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        raise ValueError("The viewer needs Qt. Install this package with its 'all' extra.")
    import napari

    viewer = napari.Viewer()
    for path in files:
        viewer.open(path, plugin=PLUGIN)
    if not files:
        viewer.open_sample(PLUGIN, "ihc")
    viewer.window.add_plugin_dock_widget(PLUGIN)
    napari.run()
