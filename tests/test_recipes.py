"""The code in the docs runs, and Python and the command agree on the right numbers."""

import doctest
import importlib
import json
import pkgutil
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from oracles import stripes
from skimage.measure import label
from test_command import command

import chromaseg

ROOT = Path(__file__).parents[1]


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def run_recipe(title):
    """Run a recipe both ways. Returns the Python variables and the command's measurements."""
    text = (ROOT / "docs" / "recipes.md").read_text("utf-8")
    (section,) = (part for part in text.split("\n## ") if part.startswith(title))
    names = {}
    exec(blocks(section, "python")[0], names)
    for line in blocks(section, "sh")[0].replace("\\\n", "").splitlines():
        command(*shlex.split(line)[1:])
    table = pd.read_csv(*Path("results").glob("*/measurements.csv"))
    own = (
        names["table"]
        if "table" in names
        else pd.read_csv(next(Path().glob("*-results/measurements.csv")))
    )
    pd.testing.assert_frame_equal(
        table[["class", "pixels", "fraction"]],
        own[["class", "pixels", "fraction"]],
        check_dtype=False,
    )
    return names, table


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_boxes(path, **boxes):
    features = [
        {
            "type": "Feature",
            "geometry": shapely.box(*box).__geo_interface__,
            "properties": {"name": name},
        }
        for name, box in boxes.items()
    ]
    Path(path).write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def dice(found, wanted):
    return 2 * (found & wanted).sum() / (found.sum() + wanted.sum())


def test_dab(data):
    shutil.copytree(data / "stains" / "ki67" / "images", "ki67")
    Path("regions").mkdir()
    paths = sorted(Path("ki67").iterdir())
    for path in paths:
        write_boxes(f"regions/{path.stem}.geojson", top=(0, 0, 512, 256), bottom=(0, 256, 512, 512))
    names, table = run_recipe("DAB")
    assert len(table.query("label == 1")) == 12
    model, images = names["model"], [image.data for image in names["images"]]
    masks = np.array(
        [chromaseg.read(data / "stains" / "ki67" / "masks" / path.name).data for path in paths]
    )
    found = np.array([model.predict(image) == 1 for image in images])
    print(
        f"\nDAB: {found[masks == 128].mean():.1%} of negative nuclei, "
        f"{found[masks == 0].mean():.1%} of the background;"
    )
    print(f"Dice {dice(found & (masks != 64), masks == 255):.2f}")
    assert found[masks == 128].mean() < 0.02
    assert found[masks == 255].mean() > 0.6

    def share(image):
        return chromaseg.measure(chromaseg.segment(image, model=model)).fraction[0]

    corner = images[3][:64, -64:]
    glass = np.round(corner.mean(axis=(0, 1)))
    assert share(stripes((95, 120, 165), (170, 180, 190), glass, shape=(200, 100), noise=8)) == 0
    little, much = (np.hstack([images[0], np.tile(corner, (8, count, 1))]) for count in (1, 30))
    assert share(little) == share(much) > 0


def test_collagen(data):
    shutil.copy(data / "stains" / "sirius_red" / "images" / "liver_PSR.png", "liver.png")
    write_boxes("vessels.geojson", vessel=(140, 130, 230, 220))
    names, table = run_recipe("Collagen")
    assert table.pixels.sum() == 1024**2 - 90**2
    model = names["result"].model
    red, green, _ = model.mean_color("collagen")
    assert red - green > 60
    fibres = stripes(model.mean_color("tissue"), shape=(50, 50), noise=2)
    wanted = np.eye(50, dtype=bool) | (np.arange(50) == 7)
    fibres[wanted] = np.round(model.mean_color("collagen"))
    np.testing.assert_array_equal(model.predict(fibres) == 1, wanted)


def test_nuclei(data):
    path = sorted((data / "stains" / "nuclei" / "images").iterdir())[0]
    shutil.copy(path, "he.png")
    names, table = run_recipe("H&E")
    wanted = chromaseg.read(path.parents[1] / "masks" / path.name).data > 0
    found = names["result"].labels == 1
    print(
        f"\nNuclei: Dice {dice(found, wanted):.2f}; {table.objects[0]:.0f} objects, "
        f"{label(found).max()} before splitting;"
    )
    print(f"{label(wanted, connectivity=1).max()} in the mask")
    assert dice(found, wanted) > 0.7
    assert (
        table.objects[0]
        == len(names["objects"])
        == len(pd.read_csv("results/nuclei/objects.csv"))
        > label(found).max()
    )
    assert table.density[0] == pytest.approx(table.objects[0] / 0.25**2)


def test_tissue(data):
    shutil.copy(data / "slides" / "CMU-1-Small-Region.svs", "slide.svs")
    names, _ = run_recipe("Tissue")
    assert names["objects"].area.min() >= 2000
    for path in "tissue.geojson", "results/tissue/slide.svs.outlines.geojson":
        pieces = [
            shapely.geometry.shape(one["geometry"])
            for one in json.loads(Path(path).read_bytes())["features"]
        ]
        assert sorted(piece.area * 0.499**2 for piece in pieces) == pytest.approx(
            sorted(names["objects"].area)
        )


def test_leaves(data):
    shutil.copytree(data / "stains" / "leaves" / "images", "leaves")
    names, table = run_recipe("Leaf")
    masks = [
        chromaseg.read(path).data
        for path in sorted((data / "stains" / "leaves" / "masks").iterdir())
    ]
    wanted = np.array([(mask == 255).sum() / (mask > 96).sum() for mask in masks])
    errors = np.abs(table.query("label == 1").fraction - wanted)
    found = [names["model"].predict(image) == 1 for image in names["images"]]
    overlap = np.mean([dice(one, mask == 255) for one, mask in zip(found, masks, strict=True)])
    print(
        f"\nLeaves: shares of {wanted.min():.1%} to {wanted.max():.1%}, out by {errors.mean():.1%} on average"
    )
    print(f"and {errors.max():.1%} at most; mean Dice {overlap:.2f}")
    assert errors.median() < 0.02
    assert overlap > 0.6


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_the_examples_of_a_page_run(page):
    names = {}
    for block in blocks((ROOT / page).read_text("utf-8"), "python"):
        exec(block, names)
    assert names["result"].labels.any()


def test_every_public_name_is_in_the_reference():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert not [name for name in chromaseg.__all__ if not re.search(rf"`{name}\b", text)]


def test_the_examples_in_docstrings_run():
    modules = (
        found.name
        for found in pkgutil.walk_packages(chromaseg.__path__, "chromaseg.")
        if not re.search("plugin|__main__", found.name)
    )
    outcomes = [doctest.testmod(importlib.import_module(name)) for name in modules]
    assert sum(one.attempted for one in outcomes) > 5
    assert not sum(one.failed for one in outcomes)
