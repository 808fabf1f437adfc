import ast
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import npe2

import chromaseg
from chromaseg.files.reading import SUFFIXES

PACKAGE = Path(chromaseg.__file__).parent
ROOT = Path(__file__).parents[1]


def imported(path):
    """Yield the dotted parts of every name that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (f"{prefix}{alias.name}".split(".") for alias in node.names)


def test_imports_run_down_the_documented_table_and_only_the_plugin_knows_the_gui():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M)
    depth = {name: row for row, names in enumerate(rows) for name in re.findall(r"\w+", names)}
    depth |= {"__init__": 0, "__main__": 0}
    upward = set()
    for path in PACKAGE.rglob("*.py"):
        owner = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for top, *rest in imported(path):
            assert owner == "plugin" or top not in ("napari", "magicgui", "qtpy", "superqt"), path
            if top == "chromaseg" and depth[rest[0]] < depth[owner]:
                upward.add((owner, rest[0]))
    assert upward == {("model", "modelfile"), ("segmentation", "search")}


def test_every_public_function_shows_its_signature():
    public = [getattr(chromaseg, name) for name in chromaseg.__all__]
    public += [member for owner in public for member in getattr(owner, "__dict__", {}).values()]
    shown = {f.__qualname__: str(inspect.signature(f)) for f in filter(inspect.isfunction, public)}
    assert "DataFrame" in shown["measure"]
    assert "Model" in shown["Result.with_model"]


def test_the_reader_is_offered_for_every_format():
    manifest = npe2.PluginManifest.from_file(ROOT / "napari.yaml")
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
