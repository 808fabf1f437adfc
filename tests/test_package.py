import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import npe2

import chromaseg
from chromaseg.files.reading import SUFFIXES

PACKAGE = Path(chromaseg.__file__).parent
# Each may import only from its own line and those above.
LAYERS = [
    "progress notes parallel tiles units image jit lanes pixels ranges polygons classes cleanup",
    "representations spatial metrics settings space tally borders",
    "engine",
    "view applying model pool strays survey tails fitting"
    " labelled scores result segmentation features preview",
    "search measurements",
    "files modelfile",
    "study",
    "cli plugin __main__ __init__",
]


def test_imports_run_one_way_and_only_the_plugin_knows_the_gui():
    height = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
    for path in PACKAGE.rglob("*.py"):
        owner = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                top, *rest = (
                    node.module if isinstance(node, ast.ImportFrom) else node.names[0].name
                ).split(".")
                assert owner == "plugin" or top not in ("napari", "magicgui", "qtpy", "superqt"), (
                    path
                )
                # Model.save and k="auto" reach upwards, inside the function that needs to.
                if top == "chromaseg" and rest and node in tree.body:
                    assert height[rest[0]] <= height[owner], (path, rest)


def test_the_reader_is_offered_for_every_format():
    manifest = npe2.PluginManifest.from_file(Path(__file__).parents[1] / "napari.yaml")
    assert manifest.contributions.readers[0].filename_patterns == [
        f"*{suffix}" for suffix in SUFFIXES
    ]


def test_runs_where_no_folder_is_writable_and_says_that_it_compiles(tmp_path):
    copy = shutil.copytree(
        PACKAGE, tmp_path / "chromaseg", ignore=shutil.ignore_patterns("__pycache__")
    )
    # Files stand where the cache folders would go, since permissions do not stop the root user.
    for folder in [copy, *(path for path in copy.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(copy / "py.typed"))
    script = f"""
import numpy, chromaseg
assert chromaseg.__file__.startswith({str(copy)!r})
with chromaseg.watch(lambda stage, done, total: print(stage)):
    print(chromaseg.segment(numpy.uint8([[9, 200, 0]]), 2).labels)
chromaseg.represent(numpy.uint8([[[9, 200, 0]]]), "hsv+ycbcr")
"""
    environment = {**os.environ, **blocked, "PYTHONPATH": str(tmp_path)}
    ran = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    )
    assert "[[1 2 1]]" in ran.stdout
    assert "Compiling" in ran.stdout
    assert ran.stderr.count("Compiling") == 1
