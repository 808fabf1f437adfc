"""Opening napari with the widget."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

PLUGIN = "napari-chromaseg"
_BINDINGS = ("PyQt6", "PySide6")


def launch(files: Sequence[Path]) -> None:
    """Show the files, or the sample image, and return when the window is closed."""
    # Uninstalling PyQt6 leaves its folder behind, so look for QtCore.
    bindings = [name for name in _BINDINGS if find_spec(name) and find_spec(f"{name}.QtCore")]
    if not bindings:
        raise ValueError("The viewer needs Qt 6. Install this package with its 'all' extra.")
    # qtpy prefers PyQt5 where it is installed, and napari refuses it.
    os.environ.setdefault("QT_API", bindings[0].lower())
    import napari

    viewer = napari.Viewer()
    for path in files:
        viewer.open(path, plugin=PLUGIN)
    if not files:
        viewer.open_sample(PLUGIN, "ihc")
    viewer.window.add_plugin_dock_widget(PLUGIN)
    napari.run()
