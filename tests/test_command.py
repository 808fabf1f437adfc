import csv
import json
import os
import shutil
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from oracles import BLUE, BROWN, WHITE, annotation, stripes
from typer.testing import CliRunner

import chromaseg
from chromaseg.cli import app
from chromaseg.study.inputs import names_among
from chromaseg.study.running import STAGE

CLASSES = [
    "-k",
    "3",
    "--class",
    "brown=1",
    "--class",
    "blue=2",
    "--class",
    "glass=3",
    "--ignore",
    "glass",
]


def command(*arguments, status=0):
    outcome = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome.output


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(image).save(path)


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "in" / "a.png", stripes(BROWN, BLUE, WHITE, noise=2))
    save(tmp_path / "in" / "sub" / "a.png", stripes(BLUE, WHITE, noise=2))
    save(tmp_path / "in" / "z.png", stripes(BROWN, WHITE, noise=2))
    return tmp_path / "in"


def contents(out):
    return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_a_folder_shares_one_model(folder):
    out = folder / "results"
    save(folder / ".hidden.png", stripes(BROWN))
    save(folder / ".thumbnails" / "b.png", stripes(BROWN))
    (folder / "notes.txt").write_text("not an image")
    command("segment", folder, "--out", out, *CLASSES)
    table = pd.read_csv(out / "measurements.csv")
    assert list(table)[:8] == [
        "image",
        "region",
        "label",
        "class",
        "pixels",
        "area",
        "unit",
        "fraction",
    ]
    assert table[table["class"] == "brown"].set_index("image").fraction.to_dict() == {
        "a.png": 0.5,
        "sub/a.png": 0,
        "z.png": 1,
    }
    assert tifffile.imread(out / "sub" / "a.png.labels.tif")[0, ::20].tolist() == [2, 3]
    assert np.asarray(PIL.Image.open(out / "a.png.overlay.png")).std() > 20
    assert chromaseg.load_model(out / "model.json").class_names == ("brown", "blue", "glass")
    scores = chromaseg.score(
        chromaseg.read(folder / "a.png"), tifffile.imread(out / "a.png.labels.tif")
    )
    assert pd.read_csv(out / "scores.csv").iloc[0, 1:].tolist() == pytest.approx(scores)
    command("segment", folder, "--out", folder / "again", *CLASSES)
    assert (folder / "again" / "measurements.csv").read_bytes() == (
        out / "measurements.csv"
    ).read_bytes()


def test_files_of_one_name_do_not_collide(folder, tmp_path):
    command(
        "segment", folder / "a.png", folder / "sub" / "a.png", "--out", tmp_path / "out", "-k", 3
    )
    assert set(pd.read_csv(tmp_path / "out" / "measurements.csv").image) == {"a.png", "sub/a.png"}


def test_folders_on_several_drives_of_windows_are_named_by_drive():
    roots = map(PureWindowsPath, ["C:/one", "D:/one", "//server/share/one"])
    names = names_among({root / "a.png": root for root in roots})
    assert names == ["C/one/a.png", "D/one/a.png", "server/share/one/a.png"]


def test_output_survives_a_code_page_without_the_letters_of_a_name(folder, tmp_path):
    arguments = ["fit", folder, "--out", tmp_path / "m.json", "--class", "陽性=1"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    ran = subprocess.run(
        [sys.executable, "-m", "chromaseg", *arguments], env=environment, capture_output=True
    )
    assert (ran.returncode, rb"\u967d\u6027" in ran.stdout) == (0, True)


def test_a_fit_is_only_listed_without_out(folder, monkeypatch):
    monkeypatch.chdir(folder)
    before = contents(folder)
    listed = command("fit", folder, "-k", 3)
    assert ("cluster 3" in listed, "Nothing was saved" in listed) == (True, True)
    assert contents(folder) == before
    assert "dark, of the clusters 1,2" in command("fit", folder, "-k", 3, "--class", "dark=1,2")


def test_a_run_of_a_saved_model_is_not_described_by_default_settings(folder, tmp_path):
    command("fit", folder, "--out", model := tmp_path / "m.json", "-k", 2)
    command("segment", folder, "--out", out := tmp_path / "out", "--model", model)
    refusal = command("segment", folder, "--out", out, "-k", 3, status=2)
    assert ("(model: other" in refusal, "k: 4" in refusal) == (True, False)


def test_bad_files_are_named_and_the_rest_finish(folder, tmp_path):
    (folder / "[red]cut.png").write_bytes((folder / "a.png").read_bytes()[:200])
    save(folder / "0grey.png", stripes(BROWN)[..., 0])
    output = command(
        "segment", folder, tmp_path / "missing.png", "--out", tmp_path / "out", *CLASSES, status=1
    )
    for name in "[red]cut.png", "0grey.png", "missing.png":
        assert f"Skipped {name}" in output
        assert name in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert pd.read_csv(tmp_path / "out" / "measurements.csv").image.nunique() == 3
    assert "0grey.png" in command("fit", folder, "--out", tmp_path / "m.json", status=1)
    assert chromaseg.load_model(tmp_path / "m.json").channels == 3


def test_earlier_results_are_not_replaced_unasked(folder, tmp_path):
    out = tmp_path / "out"
    command("segment", folder, "--out", out, "-k", 3)
    before = contents(out)
    assert "(k: 3)" in command("segment", folder, "--out", out, "-k", 2, status=2)
    assert "already done" in command("segment", folder, "--out", out, "-k", 3)
    assert "already exists" in command("fit", folder, "--out", out / "model.json", status=2)
    assert "metric" in command(
        "segment", folder, "--out", out, "--metric", "nope", "--overwrite", status=2
    )
    assert contents(out) == before
    save(folder / "a.png", stripes(WHITE, BLUE))
    assert "has changed" in command("segment", folder, "--out", out, "-k", 3, status=1)
    assert (out / "a.png.labels.tif").read_bytes() == before[out / "a.png.labels.tif"]
    save(folder / "new.png", stripes(WHITE, BLUE))
    (out / "measurements.csv").write_text("my notes")
    assert "has changed" in command("segment", folder, "--out", out, "-k", 3, status=2)
    shutil.rmtree(out / ".chromaseg")
    assert "already exists" in command("segment", folder, "--out", out, "-k", 3, status=2)
    command("segment", folder, "--out", out, "-k", 2, "--overwrite", "--no-overlay")
    assert tifffile.imread(out / "z.png.labels.tif").max() == 2
    assert not list(out.rglob("*.overlay.png"))


def test_an_interrupted_run_resumes_with_its_model(folder, tmp_path):
    def interrupt(stage, done, total):
        if (stage, done) == (STAGE, 1):
            raise KeyboardInterrupt

    out = tmp_path / "out"
    with chromaseg.watch(interrupt), pytest.raises(KeyboardInterrupt):
        chromaseg.segment_files(folder, out, 3)
    assert not (out / "measurements.csv").exists()
    model = (out / "model.json").read_bytes()
    save(folder / "new.png", stripes((15, 15, 15), BROWN))
    assert "different settings" in command(
        "segment", folder, "--out", out, "-k", 3, "--seed", 1, status=2
    )
    output = command("segment", folder, "--out", out, "-k", 3)
    assert "1 more were already done" in output
    assert "Flagged new.png: 50.0% of the image is unclassified" in output
    assert (out / "model.json").read_bytes() == model


def test_a_killed_run_resumes_to_the_same_tables(tmp_path, ihc):
    for number in range(40):
        save(tmp_path / "in" / f"{number}.bmp", np.roll(ihc, number, 0)[:300])
    arguments = ["segment", tmp_path / "in", "--out", tmp_path / "out"]
    process = subprocess.Popen([sys.executable, "-m", "chromaseg", *arguments])
    while process.poll() is None and len(list(tmp_path.glob("out/*.labels.tif"))) < 3:
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert not (tmp_path / "out" / "measurements.csv").exists()
    for path in tmp_path.glob("out/*.labels.tif"):
        assert tifffile.imread(path).all()
    command(*arguments)
    command(*arguments[:-1], tmp_path / "whole")
    assert (tmp_path / "out" / "measurements.csv").read_bytes() == (
        tmp_path / "whole" / "measurements.csv"
    ).read_bytes()
    assert not list((tmp_path / "out").rglob("*.partial"))


def test_regions_exclusions_and_pixel_size(folder, tmp_path):
    command("fit", folder, "--out", tmp_path / "m.json", *CLASSES)
    (tmp_path / "regions").mkdir()
    features = [
        annotation(0, 30, name="left"),
        annotation(40, 60, name="right"),
        annotation(0, 5, classification={"name": "Ignore*"}),
    ]
    (tmp_path / "regions" / "a.geojson").write_text(json.dumps(features))
    save(tmp_path / "regions" / "z.png", np.full((30, 40), 7, np.uint8))
    save(tmp_path / "holes" / "z.png", stripes((255,) * 3, (0,) * 3))
    options = [
        "--regions",
        tmp_path / "regions",
        "--exclude",
        tmp_path / "holes",
        "--pixel-size",
        0.5,
    ]
    output = command(
        "segment",
        folder,
        "--model",
        tmp_path / "m.json",
        "--out",
        tmp_path / "out",
        *options,
        status=1,
    )
    assert "Skipped sub/a.png" in output
    assert "region right" in output
    table = pd.read_csv(tmp_path / "out" / "measurements.csv")
    assert table.region.tolist() == ["left"] * 3 + ["right"] * 3 + ["7"] * 3
    assert (table.area * 4).tolist() == [450, 300, 0, 0, 0, 600, 0, 0, 600]
    assert chromaseg.read(tmp_path / "out" / "a.png.labels.tif").spacing == (0.5, 0.5)


HOSTILE = "=1+<img src=x onerror=document.title='ran'>"


@pytest.fixture
def hostile_run(folder, tmp_path):
    if sys.platform != "win32":  # It allows no such name.
        (folder / "a.png").rename(folder / f"{HOSTILE}.png")
    command(
        "segment",
        folder,
        "--out",
        tmp_path / "out",
        "-k",
        3,
        "--class",
        f"{HOSTILE}=1",
        "--objects",
    )
    return tmp_path / "out"


def test_names_stay_text(hostile_run):
    for name in "measurements", "objects", "borders":
        with (hostile_run / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert f"'{HOSTILE}" in cells
        assert not any(cell.startswith("=") for cell in cells)

    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            links.extend(value for name, value in attributes if name in ("src", "href"))

    links = []
    Page().feed((hostile_run / "report.html").read_text("utf-8"))
    assert len(links) == 6
    assert all(link.startswith("data:image/jpeg") for link in links)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_report_in_a_browser(hostile_run, tmp_path):
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    page = subprocess.run(
        [
            "chromium",
            *flags,
            f"--user-data-dir={tmp_path / 'profile'}",
            "--dump-dom",
            (hostile_run / "report.html").as_uri(),
        ],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    ).stdout
    assert "<title>Segmentation report</title>" in page
    assert "=1+&lt;img src=x" in page
    assert "Levine–Nazif" in page


def test_a_script_writes_the_same_files(folder, tmp_path):
    command(
        "segment",
        folder / "a.png",
        "--out",
        tmp_path / "out",
        *CLASSES,
        "--pixel-size",
        0.5,
        "--outlines",
    )
    model = chromaseg.load_model(tmp_path / "out" / "model.json")
    result = chromaseg.segment(chromaseg.read(folder / "a.png"), model=model, spacing=0.5)
    savers = {
        "labels.tif": chromaseg.save_labels,
        "overlay.png": chromaseg.save_overlay,
        "outlines.geojson": chromaseg.save_outlines,
    }
    for name, saver in savers.items():
        saver(tmp_path / name, result)
        assert (tmp_path / name).read_bytes() == (tmp_path / "out" / f"a.png.{name}").read_bytes()


def test_compare_and_teach(folder, tmp_path):
    truth = stripes((1,), (2,), (3,))[..., 0]
    save(tmp_path / "truth.png", truth)
    command(
        "compare",
        folder / "a.png",
        "--out",
        tmp_path / "out",
        "-k",
        "2,3",
        "--metric",
        "euclidean,cityblock",
        "--reference",
        tmp_path / "truth.png",
    )
    table = pd.read_csv(tmp_path / "out" / "compare.csv")
    assert (table.ari == 1).tolist() == [False, False, True, True]
    assert (tmp_path / "out" / "compare.html").read_text("utf-8").count("<img") == 8
    save(tmp_path / "strokes.png", truth * (np.indices(truth.shape)[0] % 12 == 5).astype(np.uint8))
    named = "--name", "DAB=1", "--name", "glass=3", "--ignore", "glass"
    command("teach", folder / "a.png", tmp_path / "strokes.png", "-o", tmp_path / "m.json", *named)
    teach = "teach", folder / "a.png", tmp_path / "strokes.png", "-o", tmp_path / "n.json"
    assert "no stroke has" in command(*teach, "--name", "DAB=9", status=2)
    model = chromaseg.load_model(tmp_path / "m.json")
    assert (model.predict(chromaseg.read(folder / "a.png")) == truth).mean() > 0.95
    assert model.class_names == ("DAB", "class 2", "glass")
    assert [entry.ignored for entry in model.classes] == [False, False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-k", "0"], "1 to 255"),
        (["-k", "few"], "1 to 255"),
        (["--class", "brown"], "DAB=1"),
        (["--class", "brown=9"], "1 to 4"),
        (["--ignore", "glass"], "no class 'glass'"),
        (["--metric", "canberra", "--representation", "lab"], "negative"),
        (["--model", "nowhere.json"], "nowhere.json"),
        (["--pixel-size", "-1"], "pixel size"),
    ],
)
def test_bad_options_get_a_message_and_write_nothing(folder, tmp_path, arguments, message):
    assert message in command("segment", folder, "--out", tmp_path / "out", *arguments, status=2)
    assert not (tmp_path / "out").exists()


def twelve_bits():
    return stripes((20,), (60,), (120,))[..., 0].astype(np.uint16) * 30


def pixels_by(out, column="class"):
    return pd.read_csv(out / "measurements.csv").groupby(column, sort=False).pixels.sum().tolist()


def test_a_given_value_range_holds_under_a_saved_model(tmp_path):
    image = twelve_bits()
    save(tmp_path / "12.png", image)
    save(tmp_path / "14.png", image * 4)
    command("fit", tmp_path / "12.png", "-k", 3, "--out", tmp_path / "m.json")
    model = "--model", tmp_path / "m.json", "--out", tmp_path / "out"
    command("segment", tmp_path / "14.png", *model, "--value-range", 0, 16383)
    assert pixels_by(tmp_path / "out") == [600] * 3


@pytest.mark.parametrize("name", ["hot.png", "hot.ome.tif"])
def test_a_hot_pixel_does_not_change_the_range(tmp_path, name):
    image = twelve_bits()
    model = chromaseg.fit(image, 3, value_range=(0, 4095))
    image[0, 0] = 20_000
    save(tmp_path / "hot.png", image)
    tifffile.imwrite(tmp_path / "hot.ome.tif", image, metadata={"SignificantBits": 12})
    study = chromaseg.segment_files(tmp_path / name, tmp_path / "out", model=model)
    assert pixels_by(tmp_path / "out") == [599, 600, 600, 1]
    assert "outside the value range" in str(study.flagged)


def test_a_range_other_than_the_model_s_is_flagged(tmp_path):
    model = chromaseg.fit(twelve_bits(), 3, value_range=(0, 4095))
    save(tmp_path / "a.png", twelve_bits() * 16)
    study = chromaseg.segment_files(tmp_path / "a.png", tmp_path / "out", model=model)
    assert pixels_by(tmp_path / "out") == [600] * 3
    assert "0–65535 of its file" in study.flagged["a.png"][0]


def test_12_and_16_bit_files_share_a_model():
    image = twelve_bits()
    images = [
        chromaseg.Image(image, value_range=(0, 4095)),
        chromaseg.Image(image * 16, value_range=(0, 65535)),
    ]
    model = chromaseg.fit(images, 3)
    for one in images:
        assert model.predict(one)[0, ::20].tolist() == [1, 2, 3]


def test_ignoring_a_class_keeps_those_that_the_model_ignores(folder, tmp_path):
    command("fit", folder, "--out", tmp_path / "m.json", *CLASSES)
    command(
        "segment",
        folder,
        "--model",
        tmp_path / "m.json",
        "--ignore",
        "blue",
        "--out",
        tmp_path / "out",
    )
    model = chromaseg.load_model(tmp_path / "out" / "model.json")
    assert [entry.ignored for entry in model.classes] == [False, True, True]


def test_an_image_is_not_its_own_mask(tmp_path):
    for name in "a", "b":
        save(tmp_path / "in" / f"{name}.png", stripes(BROWN, WHITE)[..., 0])
    (tmp_path / "in" / "a.geojson").write_text(json.dumps(annotation(0, 10)))
    command(
        "segment", tmp_path / "in", "--exclude", tmp_path / "in", "-k", 2, "--out", tmp_path / "out"
    )
    assert pixels_by(tmp_path / "out", "image") == [900, 1200]


def test_the_depth_of_a_volume_is_never_made_up(tmp_path):
    volume = np.stack([stripes(BROWN, WHITE)[..., 0]] * 5)
    tifffile.imwrite(tmp_path / "v.ome.tif", volume, metadata={"axes": "ZYX"})
    arguments = (
        "segment",
        tmp_path / "v.ome.tif",
        "-k",
        2,
        "--out",
        tmp_path / "out",
        "--pixel-size",
        0.5,
    )
    assert "Z step" in command(*arguments, status=2)
    command(*arguments, "--z-step", 5)
    assert pd.read_csv(tmp_path / "out" / "measurements.csv").area.sum() == volume.size * 1.25


def test_no_image_drops_out_of_a_study(folder, tmp_path):
    command("segment", folder / "sub", "--out", folder / "sub")
    tifffile.imwrite(tmp_path / "scan.qptiff", stripes(BROWN, BLUE))
    (tmp_path / "b.czi").write_text("ZISRAWFILE")
    (folder / "sub" / "here").symlink_to(folder / "sub")
    named = tmp_path / "scan.qptiff", tmp_path / "b.czi"
    assert "Skipped b.czi" in command(
        "segment", folder, *named, "--out", tmp_path / "out", status=1
    )
    names = set(pd.read_csv(tmp_path / "out" / "measurements.csv").image)
    assert names == {"a.png", "sub/a.png", "z.png", "scan.qptiff"}


def test_what_was_not_measured_is_flagged(tmp_path):
    with tifffile.TiffWriter(tmp_path / "scenes.tif") as file:
        file.write(stripes(BROWN, BLUE))
        file.write(stripes(WHITE))
    save(tmp_path / "none.png", np.zeros((30, 40), np.uint8))
    assert "2 separate images" in command(
        "fit", tmp_path / "scenes.tif", "-k", 2, "--out", tmp_path / "m.json"
    )
    model = chromaseg.load_model(tmp_path / "m.json")
    study = chromaseg.segment_files(
        tmp_path / "scenes.tif", tmp_path / "out", model=model, regions=tmp_path / "none.png"
    )
    scenes, empty = study.flagged["scenes.tif"]
    assert "only the first is read" in scenes
    assert "nothing was measured" in empty


def test_a_comparison_of_nothing_fails(folder, tmp_path):
    assert "nope" in command(
        "compare", folder, "--metric", "nope", "--out", tmp_path / "out", status=2
    )


def test_exclusions_are_found_for_several_folders_and_as_ome_zarr(tmp_path):
    half = stripes((1,), (0,))[..., 0]
    for name in "one/a", "two/b":
        save(tmp_path / f"{name}.png", stripes(BROWN, WHITE, noise=2))
    save(tmp_path / "holes" / "a.png", half)
    for path in tmp_path / "holes" / "b.zarr", tmp_path / "all.zarr":
        chromaseg.write_labels(path, half)
    for place in "holes", "all.zarr":
        out = tmp_path / f"out-{place[0]}"
        chromaseg.segment_files(
            [tmp_path / "one", tmp_path / "two"], out, 2, exclude=tmp_path / place
        )
        assert pixels_by(out, "image") == [600, 600]


def test_label_images_beside_their_images_are_not_measured(tmp_path):
    save(tmp_path / "in" / "a.png", stripes(BROWN, WHITE)[..., 0])
    save(tmp_path / "in" / "a.tif", stripes((1,), (2,))[..., 0])
    arguments = (
        "segment",
        tmp_path / "in",
        "--regions",
        tmp_path / "in",
        "-k",
        2,
        "--out",
        tmp_path / "out",
    )
    assert "label image of the other" in command(*arguments, status=2)
    (tmp_path / "in" / "a.tif").rename(tmp_path / "in" / "a.png.tif")
    command(*arguments)
    assert pixels_by(tmp_path / "out", "image") == [1200]


def test_clean_up_is_in_the_unit_of_the_images_under_an_uncalibrated_model(folder, tmp_path):
    command("fit", folder, "--out", tmp_path / "m.json", "-k", 3, "--smoothing", 1)
    options = "--pixel-size", 0.25, "--min-size", 10, "--value-range", 0, 256
    command("segment", folder, "--model", tmp_path / "m.json", *options, "--out", tmp_path / "out")
    report = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "objects below 10 µm²" in report
    assert "range 0–256" in report


def test_a_z_step_makes_slices_of_pages_but_not_of_time_points(tmp_path):
    pages = np.stack([stripes(BROWN, WHITE)[..., 0]] * 5)
    tifffile.imwrite(tmp_path / "pages.tif", pages, metadata=None)
    tifffile.imwrite(tmp_path / "time.tif", pages, imagej=True, metadata={"axes": "TYX"})
    study = chromaseg.segment_files(tmp_path, tmp_path / "out", 2, pixel_size=0.5, z_step=2)
    assert pd.read_csv(tmp_path / "out" / "measurements.csv").area.tolist() == [1500, 1500]
    assert "time series" in study.failed["time.tif"]


def test_the_commonest_type_decides_in_a_mixed_folder(folder, tmp_path):
    tifffile.imwrite(folder / "0.tif", stripes(BROWN).astype(np.uint16) * 16)
    assert list(chromaseg.segment_files(folder, tmp_path / "out", 3).failed) == ["0.tif"]


@pytest.mark.parametrize(("name", "pixels"), [("a.BMP", 600), ("a.png.TIF", 600), ("b.png", 1200)])
def test_exclusions_are_found_in_any_case_or_missed_aloud(tmp_path, name, pixels):
    image = stripes(BROWN, WHITE)
    save(tmp_path / "in" / "a.png", image)
    save(tmp_path / "folds" / name, np.uint8(image[..., 0] == WHITE[0]))
    output = command(
        "segment", tmp_path / "in", "--exclude", tmp_path / "folds", "-o", tmp_path / "o"
    )
    assert sum(pixels_by(tmp_path / "o")) == pixels
    assert ("Nothing was excluded" in output) == (pixels == 1200)


@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_fourth_channel_that_tifffile_took_for_alpha_is_measured(tmp_path, tile):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 4000, (32, 48, 4), np.uint16) * (rng.random((32, 48, 4)) < 0.2)
    tifffile.imwrite(tmp_path / "a.tif", image, tile=tile)
    assert "four channels" in command("segment", tmp_path / "a.tif", "-k", 1, "-o", tmp_path / "o")
    (row,) = pd.read_csv(tmp_path / "o" / "measurements.csv").itertuples()
    assert (row.pixels, row.mean_c4) == (32 * 48, pytest.approx(image[..., 3].mean()))


def test_an_unnamed_last_axis_that_may_hold_channels_is_flagged(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.tile(stripes(BROWN, WHITE), 2))
    assert chromaseg.segment_files(tmp_path / "a.tif", tmp_path / "frames", 2).flagged
    assert not chromaseg.segment_files(
        tmp_path / "a.tif", tmp_path / "o", 2, channel_axis=-1
    ).flagged
    assert pixels_by(tmp_path / "o") == [600, 600]


def test_channels_can_be_declared_rgb(tmp_path):
    image = stripes(BROWN, BLUE, WHITE, noise=2)
    tifffile.imwrite(tmp_path / "a.tif", image.transpose(2, 0, 1), imagej=True)
    fit = "fit", tmp_path / "a.tif", "--representation", "lab", "--out", tmp_path / "model.json"
    assert "--rgb" in command(*fit, status=2)
    command(*fit, "--rgb")
    expected = chromaseg.fit(image, representation="lab").centers
    np.testing.assert_allclose(chromaseg.load_model(tmp_path / "model.json").centers, expected)


def test_the_report_gives_the_range_and_white_that_were_used(tmp_path):
    image = stripes(BROWN, BLUE, WHITE, noise=2)
    model = chromaseg.fit(image, 3, representation="od", white=240)
    tifffile.imwrite(tmp_path / "deep.tif", image.astype(np.uint16) * 257)
    chromaseg.segment_files(tmp_path, tmp_path / "out", model=model)
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "range 0–65535" in report
    assert f"white point {240 * 257}" in report
    save(tmp_path / "plain.png", image)
    chromaseg.segment_files(tmp_path, tmp_path / "out", model=model)
    assert "(in some images 0–255)" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_model_never_replaces_an_image(folder):
    assert "image" in command("fit", folder, "--out", folder / "a.png", "--overwrite", status=2)
    assert chromaseg.read(folder / "a.png").rgb


def test_an_exponent_without_minkowski_is_pointed_out(folder, tmp_path):
    assert "no effect" in command("fit", folder, "-p", 3, "--out", tmp_path / "a.json")
    options = ["--metric", "minkowski", "-p", 3, "--out", tmp_path / "b.json"]
    assert "no effect" not in command("fit", folder, *options)
