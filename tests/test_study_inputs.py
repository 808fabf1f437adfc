"""Which files a study takes, which go with which image, and which it must never replace."""

import errno
import json
import os

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from oracles import BLUE, BROWN, WHITE, annotation, stripes
from test_command import command, contents, save

import chromaseg

IMAGE = stripes(BROWN, BLUE, WHITE, noise=2)


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "in" / "a.png", IMAGE)
    save(tmp_path / "in" / "b.png", IMAGE[::-1])
    (tmp_path / "areas").mkdir()


def annotate(path, *features):
    path.write_text(json.dumps(features))


def measured(out="out"):
    return pd.read_csv(f"{out}/measurements.csv")


@pytest.mark.parametrize("arguments", [("in", "--regions", "areas"), ("out/a.png.labels.tif",)])
def test_overwriting_spares_a_result_that_is_an_input(tmp_path, arguments):
    command("segment", "in", "-o", "out")
    (tmp_path / "areas/a.tif").symlink_to(tmp_path / "out/a.png.labels.tif")
    before = contents(tmp_path / "out")
    assert "is an input" in command("segment", *arguments, "-o", "out", "--overwrite", status=2)
    assert contents(tmp_path / "out") == before


def test_a_model_does_not_replace_its_regions(tmp_path):
    annotate(tmp_path / "roi.json", annotation(0, 30))
    command("fit", "in", "--regions", "roi.json", "-o", "roi.json", "--overwrite", status=2)
    assert json.loads((tmp_path / "roi.json").read_text()) == [annotation(0, 30)]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="This system has no named pipes.")
def test_a_model_does_not_replace_a_pipe(tmp_path):
    os.mkfifo("pipe")
    assert "pipe" in command("fit", "in", "-o", "pipe", "--overwrite", status=2)
    assert (tmp_path / "pipe").is_fifo()


def test_a_refusal_names_the_tables_that_overwriting_would_delete(tmp_path):
    for name in "model.json", "objects.csv":
        (tmp_path / "areas" / name).write_text("mine")
    assert "objects.csv" in command("segment", "in", "-o", "areas", status=2)


def test_a_volume_stays_one_when_its_frames_are_channels():
    volume = np.stack([np.moveaxis(IMAGE, -1, 0)] * 5, 1)
    metadata = {"axes": "TZYX", "unit": "um", "spacing": 2.0}
    tifffile.imwrite("v.tif", volume, imagej=True, resolution=(2, 2), metadata=metadata)
    command("segment", "v.tif", "-k", 3, "-o", "out", "--channel-axis", 0, "--objects")
    assert measured().objects.tolist() == [1, 1, 1]
    assert measured().area.sum() == volume[0].size * 0.5 * 0.5 * 2


def test_exclusions_that_no_image_takes_are_named(tmp_path):
    annotate(tmp_path / "areas/a.geojson", annotation(0, 9))
    (tmp_path / "areas/notes.txt").touch()
    assert chromaseg.segment_files("in", "out", exclude="areas").notes == ()
    annotate(tmp_path / "areas/b (1).geojson", annotation(0, 9))
    (note,) = chromaseg.segment_files("in", "out", exclude="areas").notes
    assert note.endswith("not used: b (1).geojson.")


def test_regions_of_the_whole_name_come_before_those_of_the_stem(tmp_path):
    annotate(tmp_path / "areas/a.geojson", annotation(0, 9))
    save(tmp_path / "areas/a.png.png", np.full(IMAGE.shape[:2], 7, np.uint8))
    command("segment", "in/a.png", "--regions", "areas", "-o", "out")
    assert set(measured().region) == {7}


def test_true_labels_may_share_a_folder_with_regions(tmp_path):
    annotate(tmp_path / "areas/a.geojson", annotation(0, 60))
    save(tmp_path / "areas/a.png", chromaseg.segment(IMAGE, 3).labels)
    grid = "-k", 3, "--metric", "euclidean"
    command("compare", "in/a.png", *grid, "--regions", "areas", "--reference", "areas", "-o", "out")
    assert pd.read_csv("out/compare.csv").dice.tolist() == [1]


def test_the_regions_are_no_image_though_a_wildcard_names_them(tmp_path):
    save(tmp_path / "in/mask.png", np.ones(IMAGE.shape[:2], np.uint8))
    command("segment", *(tmp_path / "in").iterdir(), "--regions", "in/mask.png", "-o", "out")
    assert set(measured().image) == {"a.png", "b.png"}


@pytest.mark.parametrize(
    "cell",
    [annotation(2, 5, object_type="detection"), {**annotation(2, 5), "id": "PathCellObject"}],
)
def test_the_cells_of_an_older_qupath_are_no_regions(tmp_path, cell):
    annotate(tmp_path / "a.geojson", annotation(0, 30, name="Tumor"), cell)
    assert list(chromaseg.read_regions("a.geojson", IMAGE.shape[:2])[1]) == ["Tumor"]


def test_the_fields_of_a_plate_are_images():
    pyramid = {
        "version": "0.4",
        "axes": [{"name": name, "type": "space"} for name in "yx"],
        "datasets": [
            {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1]}]}
        ],
    }
    plate = zarr.create_group("plate.zarr", zarr_format=2)
    for field in "A/1/0", "B/1/0":
        group = plate.create_group(field, attributes={"multiscales": [pyramid]})
        group.create_array("0", data=IMAGE[..., 0])
    command("segment", "plate.zarr/A/1/0", "-o", "out")
    command("segment", "plate.zarr/A/1/0", "plate.zarr/B/1/0", "-o", "out")
    assert measured().groupby("image").pixels.sum().to_dict() == dict.fromkeys(
        ["A/1/0", "B/1/0"], IMAGE[..., 0].size
    )
    cells = plate.create_group("A/1/0/labels/cells", attributes={"multiscales": [pyramid]})
    cells.create_array("0", data=np.uint8(IMAGE[..., 0] > 200))
    command("segment", "in", "--regions", "plate.zarr/A/1/0/labels/cells", "-o", "cells")
    assert measured("cells").pixels.sum() == 2 * (IMAGE[..., 0] > 200).sum()


def test_images_of_other_formats_are_named(tmp_path):
    for name in "in/c.czi", "areas/d.ND2", "in/notes.txt":
        (tmp_path / name).touch()
    for arguments in (
        ["segment", "-o", "out"],
        ["fit"],
        ["compare", "-o", "grid", "--metric=cosine"],
    ):
        assert "for their format: c.czi. Convert" in command(*arguments, "in")
    assert "c.czi" in (tmp_path / "out/report.html").read_text("utf-8")
    assert "for their format: d.ND2" in command("fit", "areas", status=2)


def test_copies_empty_fields_and_images_among_the_results_are_named(tmp_path):
    command("fit", "in", "-k", 3, "--class", "glass=3", "--ignore", "glass", "-o", "m.json")
    speck = np.tile(stripes(WHITE), (3, 3, 1))
    speck[0, :2] = BROWN
    for name, image in ("copy.png", IMAGE), ("glass.png", speck), ("treated/c.png", IMAGE):
        save(tmp_path / "in" / name, image)
    said = command("segment", "in", "--model", "m.json", "-o", "in/treated", "--objects")
    assert "count twice: copy.png of a.png." in said
    assert "glass.png: It is nearly empty: its fractions rest on 2 pixel" in said
    assert "folder for the results: c.png." in said
    assert set(pd.read_csv("in/treated/objects.csv", dtype=str).on_edge) == {"TRUE"}


def test_regions_of_other_programs_are_named_with_the_way_to_convert_them(tmp_path):
    annotate(tmp_path / "areas/a.geojson", annotation(0, 9))
    (tmp_path / "areas/b.roi").write_bytes(b"Iout")
    annotate(tmp_path / "areas/typo.geojson", annotation(0, 9))
    said = command("fit", "in", "--exclude", "areas")
    assert "not used as exclusions: b.roi. Export" in said
    assert "not used: typo.geojson" in said
    assert "Create Mask" in command("fit", "in", "--regions", "areas/b.roi", status=2)


def test_a_run_in_which_every_image_failed_does_not_claim_the_folder(tmp_path):
    command("fit", "in", "-o", "m.json")
    for _ in range(2):
        command("segment", "in", "--model", "m.json", "--regions", "areas", "-o", "out", status=2)
    (tmp_path / "out/scores.csv").write_text("my own")
    assert "has changed" in command("segment", "in", "-o", "out", status=2)
    (tmp_path / "out/scores.csv").unlink()
    command("segment", "in", "--model", "m.json", "-o", "out")
    assert set(measured().image) == {"a.png", "b.png"}
    assert "different settings" in command("segment", "in", "-o", "out", status=2)


@pytest.mark.parametrize(("size", "noted"), [(0.5, False), (1, True)])
def test_a_given_pixel_size_is_reported_with_any_that_it_contradicts(tmp_path, size, noted):
    tifffile.imwrite("in/c.ome.tif", IMAGE, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5})
    said = command("segment", "in", "--pixel-size", size, "-o", "out")
    assert ("replaced the files' own of 0.5 µm" in said) == noted
    assert f"size was given as {size} µm" in (tmp_path / "out/report.html").read_text("utf-8")


def test_pages_name_what_is_skipped_or_out_of_date(tmp_path):
    command("segment", "in", "-o", "out")
    (tmp_path / "in/b.png").write_text("damaged")
    assert "delete b.png.labels.tif, b.png.overlay.png" in command(
        "segment", "in", "-o", "out", status=1
    )
    _, a, b = (tmp_path / "out/report.html").read_text("utf-8").split("<section>")
    assert ["has changed" in section for section in (a, b)] == [False, True]
    command("compare", "in", "--metric", "euclidean", "-o", "grid", status=1)
    assert "<b>b.png</b>: Cannot read" in (tmp_path / "grid/compare.html").read_text("utf-8")


def test_an_image_that_fails_when_done_again_loses_its_rows(tmp_path):
    command("segment", "in", "-o", "out", "--no-overlay")
    (tmp_path / "in/a.png").write_text("damaged")
    (tmp_path / "out/a.png.labels.tif").unlink()
    command("segment", "in", "-o", "out", "--no-overlay", status=1)
    assert set(measured().image) == {"b.png"}


def forbid(monkeypatch, function, ending):
    """Real permissions do not stop the root user."""
    allowed = getattr(os, function)

    def refusing(path, **options):
        if str(path).replace(os.sep, "/").endswith(ending):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return allowed(path, **options)

    monkeypatch.setattr(os, function, refusing)


def test_forbidden_exclusions_do_not_pass_for_missing(tmp_path, monkeypatch):
    annotate(tmp_path / "areas/a.geojson", annotation(0, 9))
    forbid(monkeypatch, "lstat", "areas/a.geojson")
    assert "denied" in command("segment", "in", "--exclude", "areas", "-o", "out", status=2)
    assert not (tmp_path / "out/measurements.csv").exists()


@pytest.mark.parametrize(("function", "ending"), [("lstat", "a.png.jsonl"), ("scandir", "/images")])
def test_forbidden_records_leave_the_tables_alone(tmp_path, monkeypatch, function, ending):
    command("segment", "in", "-o", "out")
    before = measured()
    (tmp_path / "in/a.png").unlink()
    forbid(monkeypatch, function, ending)
    assert "denied" in command("segment", "in", "-o", "out", status=2)
    pd.testing.assert_frame_equal(measured(), before)


@pytest.mark.skipif(os.name == "nt", reason="Windows restricts links.")
@pytest.mark.parametrize(
    ("link", "failed"),
    [
        ("areas/b.geojson", ["b.png"]),
        ("in/c.png", ["c.png"]),
        ("in/day 2", ["day 2"]),
        ("in/Dr.Smith", ["Dr.Smith"]),
    ],
)
def test_a_broken_link_is_named_and_costs_no_other_image(tmp_path, link, failed):
    (tmp_path / link).symlink_to(tmp_path / "absent drive")
    save(tmp_path / "in/lost+found/d.png", IMAGE)
    assert list(chromaseg.segment_files("in", "out", exclude="areas").failed) == failed
    assert set(measured().image) == {"a.png", "b.png"} - set(failed)


@pytest.mark.skipif(os.name == "nt", reason="Windows limits the whole path.")
def test_a_name_too_long_for_its_results_costs_only_that_image(tmp_path):
    save(tmp_path / "in" / f"{'n' * 248}.png", IMAGE)
    study = chromaseg.segment_files("in", "out", exclude="areas")
    assert ["too long" in cause for cause in study.failed.values()] == [True]
    assert set(measured().image) == {"a.png", "b.png"}
