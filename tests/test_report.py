"""What a study says of itself: its flags, its notes and its methods paragraph."""

import html
import json

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from oracles import BLUE, BROWN, WHITE, annotation, stripes

import chromaseg

GREEN = (20, 200, 20)


@pytest.fixture
def study(tmp_path):
    """Runs a study of named images, and returns it with the text of its report."""

    def run(images, regions=None, sizes=None, out="out", **options):
        (folder := tmp_path / f"{out}-in").mkdir()
        for name, image in images.items():
            size = (sizes or {}).get(name) and {f"PhysicalSize{axis}": sizes[name] for axis in "XY"}
            tifffile.imwrite(
                folder / f"{name}.tif", image, ome=True, photometric="rgb", metadata=size or {}
            )
        if regions:
            options["regions"] = tmp_path / "regions.geojson"
            options["regions"].write_text(json.dumps(regions))
        done = chromaseg.segment_files(folder, tmp_path / out, **options)
        return done, html.unescape((done.out / "report.html").read_text("utf-8"))

    return run


def test_a_small_region_is_flagged_for_what_is_unclassified_in_it(study):
    image = stripes(*[BROWN] * 6)
    image[:, :2] = GREEN
    regions = [annotation(0, 4, name="tumour"), annotation(4, 120, name="rest")]
    done, report = study({"a": image}, regions, model=chromaseg.fit(stripes(BROWN, WHITE), 2))
    assert done.flagged["a.tif"][0].startswith("50.0% of the region tumour is unclassified")
    assert "in no share; 50.00%" in report


def test_a_region_from_another_resolution_is_flagged(study):
    regions = [annotation(-300, 430, name="whole"), annotation(30, 400, name="astray")]
    done, _ = study({"a": stripes(BROWN, WHITE)}, regions, k=2)
    assert [flag[:38] for flag in done.flagged["a.tif"]] == [
        "Most of the region astray lies outside"
    ]


def test_an_unnamed_region_never_joins_a_named_one(study):
    done, _ = study(
        {"a": stripes(BROWN, WHITE)}, [annotation(0, 9, name="region 2"), annotation(9, 40)], k=2
    )
    assert pd.read_csv(done.out / "measurements.csv").groupby("region").pixels.sum().tolist() == [
        270,
        930,
    ]


def test_the_names_of_files_do_not_decide_what_a_pixel_is(study):
    images = dict.fromkeys("abc", stripes(BROWN, WHITE, noise=2))
    for number, sizes in enumerate([(0.25, 0.5, 1), (1, 0.25, 0.5)]):
        done, _ = study(
            images, sizes=dict(zip("abc", sizes, strict=True)), out=str(number), k=2, smoothing=1
        )
        assert (done.model.spacing, done.notes) == ((0.5, 0.5), ())


@pytest.mark.parametrize(("other", "noted"), [(0.26, False), (1, True)])
def test_sizes_in_pixels_are_noted_where_pixels_differ(study, other, noted):
    image = stripes(BROWN, WHITE, noise=2)
    model = chromaseg.fit(image, 2).with_cleanup(min_size=5)
    _, report = study({"a": image, "b": image}, sizes={"a": 0.25, "b": other}, model=model)
    assert ("the model has no pixel size" in report) == noted


@pytest.mark.parametrize("border", [0, 6])
def test_an_image_with_a_cluster_to_itself_is_named(study, border):
    images = dict.fromkeys("abcd", stripes(BROWN, BLUE, WHITE, noise=3))
    images["odd"] = np.pad(images["a"], ((border, border), (0, 0), (0, 0)))
    done, _ = study(images, k=4 if border else 3)
    assert [note[:43] for note in done.notes] == [
        "Cluster 1 comes almost wholly from odd.tif."
    ] * bool(border)


def test_pictures_of_another_scale_or_without_colour_are_flagged(study):
    image = stripes(BROWN, BLUE, WHITE, noise=2).astype(np.float32)
    images = {"a": image, "dim": image / 255, "grey": image[..., [0, 0, 0]]}
    done, _ = study(images, k=3)
    assert {name: flags[0][:12] for name, flags in done.flagged.items()} == {
        "dim.tif": "Values reach",
        "grey.tif": "It is grey, ",
    }


def test_a_dim_picture_is_not_flagged_under_its_own_model(study):
    assert not study({"a": stripes(BROWN, BLUE, WHITE) / np.float32(50)}, k=3)[0].flagged


def test_rgb_under_a_model_of_channels_is_flagged(study):
    image = stripes(BROWN, BLUE, WHITE, noise=2)
    done, _ = study({"a": image}, model=chromaseg.fit(chromaseg.Image(image, -1, False), 3))
    assert done.flagged == {
        "a.tif": ["It holds RGB, and the model's images held separate channels."]
    }


def test_two_units_in_one_table_are_noted(study):
    image = stripes(BROWN, WHITE)
    done, _ = study({"a": image, "b": image}, sizes={"a": 0.5}, model=chromaseg.fit(image, 2))
    assert "different units (px, µm²)" in done.notes[0]


def test_one_volume_does_not_give_its_pixel_size_to_a_pool_of_planes():
    plane = stripes(BROWN, WHITE)
    images = [chromaseg.Image(plane, spacing=(size, size)) for size in (0.25, 1)]
    volume = chromaseg.Image(np.stack([plane] * 2), spacing=(2, 0.5, 0.5))
    assert chromaseg.fit([volume, *images], 2).spacing == (0.25, 0.25)


def test_the_methods_name_regions_exclusions_and_an_automatic_k(study, tmp_path):
    images = dict.fromkeys("ab", stripes(BROWN, BLUE, WHITE, noise=2))
    (tmp_path / "holes").mkdir()
    PIL.Image.fromarray(np.eye(30, 60, dtype=np.uint8)).save(tmp_path / "holes/b.png")
    _, plain = study(images, out="plain")
    _, report = study(images, [annotation(0, 50)], exclude=tmp_path / "holes", k="auto")
    for words in "chosen by the silhouette", "within the regions", "excluded from 1 image.":
        assert (words in report, words in plain) == (True, False)


def test_the_methods_lead_with_the_commonest_range(study):
    image = stripes(BROWN, WHITE)
    _, report = study({"a": image, "b": image * np.uint16(257), "c": image * np.uint16(257)}, k=2)
    assert "scaled from the range 0–65535 (in some images 0–255)" in report


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"representation": "rgb+texture", "smoothing": 1}, "from the unsmoothed luminance"),
        ({"representation": "hed", "white": 240}, "Measured optical densities were referred"),
        ({"representation": "od", "white": 240}, ". Optical densities were referred"),
        ({"spacing": (1, 0.5), "smoothing": 2}, "σ = 2 pixels of 0.5 × 1 µm"),
    ],
)
def test_the_methods_say_what_each_setting_applies_to(options, words):
    assert words in chromaseg.methods_paragraph(chromaseg.fit(stripes(BROWN, BLUE), 2, **options))
