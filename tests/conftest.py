import os
import sys
import warnings
from pathlib import Path

import pytest

if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

try:
    import qtpy.QtWidgets  # noqa: F401
except ImportError as error:  # A bare server lacks the system libraries that Qt needs.
    warnings.warn(f"The widget is not tested, because Qt does not load: {error}", stacklevel=1)
    collect_ignore_glob = ["test_widget*.py", "test_viewer.py"]
else:
    pytest_plugins = ["pytestqt.plugin"]


@pytest.fixture(scope="session")
def data():
    """The folder of public images. Its absence is a failure only if CHROMASEG_DATA names it."""
    named = os.environ.get("CHROMASEG_DATA")
    folder = Path(named or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        (pytest.fail if named else pytest.skip)(f"no public test images at {folder}")
    return folder


@pytest.fixture(scope="session")
def ihc():
    """A real DAB image of 512 × 512 pixels. It is read-only, so nothing can change it unnoticed."""
    from skimage.data import immunohistochemistry

    image = immunohistochemistry()
    image.flags.writeable = False
    return image


@pytest.fixture
def viewer(qapp):
    """A viewer without a canvas, which needs no display."""
    import npe2
    from napari.components import ViewerModel

    npe2.PluginManager.instance().discover()
    return ViewerModel()


@pytest.fixture
def widget(viewer, qtbot):
    from chromaseg.plugin import SegmentationWidget

    made = SegmentationWidget(viewer)
    qtbot.addWidget(made.native)
    made.k.value = 3
    return made
