import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
import zarr
from oracles import BLUE, BROWN, WHITE, stripes

import chromaseg
from chromaseg.study import changes, ledger


@pytest.fixture
def run(tmp_path):
    """A finished study of two images, and how to run it again."""

    def again(k=2, **options):
        return chromaseg.segment_files(
            tmp_path / "in", tmp_path / "out", k, objects=True, **options
        )

    (tmp_path / "in").mkdir()
    PIL.Image.fromarray(stripes(BROWN, WHITE, noise=2)).save(tmp_path / "in" / "a.png")
    PIL.Image.fromarray(stripes(WHITE, BLUE, BROWN, noise=2)).save(tmp_path / "in" / "b.png")
    assert again().done == 2
    return again


def test_a_missing_file_is_made_again_beside_an_edited_one(run, tmp_path):
    labels, overlay = tmp_path / "out" / "a.png.labels.tif", tmp_path / "out" / "a.png.overlay.png"
    picture = overlay.read_bytes()
    labels.write_text("corrected")
    overlay.unlink()
    assert not run().failed
    assert (labels.read_text(), overlay.read_bytes()) == ("corrected", picture)


def test_a_new_image_does_not_replace_files_from_elsewhere(run, tmp_path):
    PIL.Image.fromarray(stripes(WHITE)).save(tmp_path / "in" / "c.png")
    (mine := tmp_path / "out" / "c.png.labels.tif").write_text("mine")
    assert "already exists" in run().failed["c.png"]
    assert mine.read_text() == "mine"
    mine.unlink()
    assert run().done == 1


@pytest.mark.parametrize("name", ["objects.csv", "scores.csv", "borders.csv"])
def test_a_deleted_table_comes_back(run, tmp_path, name):
    table = (tmp_path / "out" / name).read_bytes()
    (tmp_path / "out" / name).unlink()
    run()
    assert (tmp_path / "out" / name).read_bytes() == table


def test_a_renamed_image_counts_once(run, tmp_path):
    (tmp_path / "in" / "b.png").rename(tmp_path / "in" / "mouse.png")
    study = run()
    assert "b.png under another name" in study.failed["mouse.png"]
    assert "no longer among the images" in study.flagged["b.png"][0]
    assert set(pd.read_csv(tmp_path / "out" / "scores.csv").image) == {"a.png", "b.png"}
    run(3, overwrite=True)
    assert set(pd.read_csv(tmp_path / "out" / "scores.csv").image) == {"a.png", "mouse.png"}
    assert not list((tmp_path / "out").glob("b.png*"))


def test_a_change_inside_an_ome_zarr_folder_is_noticed(tmp_path):
    image = stripes(BROWN, WHITE, noise=2)[..., 0].copy()
    chromaseg.write_labels(tmp_path / "a.zarr", image)
    assert chromaseg.segment_files(tmp_path / "a.zarr", tmp_path / "out", 2).done == 1
    zarr.open(tmp_path / "a.zarr", mode="r+")["0"][:] = np.ones_like(image)
    assert (
        "has changed"
        in chromaseg.segment_files(tmp_path / "a.zarr", tmp_path / "out", 2).failed["a.zarr"]
    )


def test_another_image_of_the_same_size_and_time_is_done(tmp_path):
    (tmp_path / "in").mkdir()
    for name, color in ("a.bmp", BROWN), ("b.bmp", BLUE):
        PIL.Image.fromarray(stripes(color, WHITE)).save(path := tmp_path / "in" / name)
        os.utime(path, (1e9, 1e9))
        assert chromaseg.segment_files(tmp_path / "in", tmp_path / "out", 2).done == 1
        path.unlink()


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        ({"paths": "nowhere"}, "no image at"),
        ({"pixel_size": 0}, "above 0"),
        ({"value_range": (255, 0)}, "low < high"),
        ({"regions": "nowhere"}, "no file or folder"),
        ({"regions": Path(__file__).parent}, "No image could be used"),
        ({"model": "grey"}, "1 channel"),
    ],
)
def test_a_slip_does_not_cost_the_earlier_results(run, tmp_path, slip, cause):
    def files():
        return {path: path.read_bytes() for path in tmp_path.glob("out/**/*") if path.is_file()}

    before, model = files(), run().model
    slip = {"model": chromaseg.fit(np.uint8([[0, 9]]), 2)} if "model" in slip else slip
    given = {"paths": tmp_path / "in", "model": model} | slip
    with pytest.raises(ValueError, match=cause):
        chromaseg.segment_files(out=tmp_path / "out", overwrite=True, **given)
    assert files() == before


def test_earlier_labels_that_serve_as_regions_are_not_replaced(run, tmp_path):
    labels = tmp_path / "out" / "a.png.labels.tif"
    before = labels.read_bytes()
    with pytest.raises(ValueError, match="is an input"):
        run(regions=labels, overwrite=True)
    assert labels.read_bytes() == before


def test_a_probability_map_given_as_regions_does_not_cost_the_earlier_results(run, tmp_path):
    tifffile.imwrite(tmp_path / "map.tif", np.full((30, 40), 0.5, np.float32))
    with pytest.raises(ValueError, match="whole numbers"):
        run(regions=tmp_path / "map.tif", overwrite=True)
    assert run().resumed == 2


def test_a_second_run_at_once_is_refused(run, tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "_PATIENCE", 0)
    table = (tmp_path / "out/measurements.csv").read_bytes()
    with ledger.Ledger(tmp_path / "out").locked(), pytest.raises(ValueError, match="Another run"):
        run(3, overwrite=True)
    assert (tmp_path / "out/measurements.csv").read_bytes() == table
    assert run().resumed == 2


def test_a_study_resumes_where_it_is_moved_but_not_on_other_images(run, tmp_path):
    shutil.copytree(tmp_path / "in", tmp_path / "other")
    PIL.Image.fromarray(stripes(BLUE, BROWN)).save(tmp_path / "other/b.png")
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    for paths in (
        [tmp_path / "other"],
        [moved, tmp_path / "other"],
        [moved, tmp_path / "other/a.png"],
    ):
        with pytest.raises(ValueError, match="different settings"):
            chromaseg.segment_files(paths, tmp_path / "out", 2, objects=True)
    PIL.Image.fromarray(stripes(WHITE, BLUE)).save(extra := tmp_path / "other/c.png")
    for paths, done in ([moved], 0), ([moved, extra], 1):
        study = chromaseg.segment_files(paths, tmp_path / "out", 2, objects=True)
        assert (study.resumed, study.done, study.failed) == (2, done, {})


@pytest.mark.parametrize("large", [False, True])
def test_a_copy_with_new_times_resumes_unless_it_is_too_large_to_read(
    run, tmp_path, monkeypatch, large
):
    monkeypatch.setattr(changes, "_MOST_READ", 100 if large else 1 << 20)
    run(overwrite=True)
    (tmp_path / "in/b.png").rename(tmp_path / "in/c.png")
    assert "b.png under another name" in run().failed["c.png"]
    (tmp_path / "in/c.png").rename(tmp_path / "in/b.png")
    os.utime(tmp_path / "in/a.png", (1e9, 1e9))
    assert list(run().failed) == ["a.png"] * large
    if not large:
        copy = shutil.copytree(tmp_path / "in", tmp_path / "copy", copy_function=shutil.copy)
        assert chromaseg.segment_files(copy, tmp_path / "out", 2, objects=True).resumed == 2


def test_a_changed_image_is_done_again_once_its_results_are_deleted(run, tmp_path):
    def stop(stage, done, total):
        if stage == "Writing the report":
            raise KeyboardInterrupt

    PIL.Image.fromarray(stripes(BROWN)).save(tmp_path / "in/a.png")
    assert "delete" in run().failed["a.png"]
    for path in (tmp_path / "out").glob("a.png.*"):
        path.unlink()
    with pytest.raises(KeyboardInterrupt), chromaseg.watch(stop):
        run()
    assert run().resumed == 2
    assert pd.read_csv(tmp_path / "out/measurements.csv").fraction[:2].tolist() == [1, 0]


def test_links_and_results_beside_their_images_count_once(run, tmp_path):
    (tmp_path / "latest").symlink_to(tmp_path / "in")
    shutil.copy(tmp_path / "out/a.png.overlay.png", tmp_path / "in")
    assert chromaseg.segment_files(tmp_path, tmp_path / "second").done == 2
    assert chromaseg.segment_files((tmp_path / "in").glob("*.png"), tmp_path / "third").done == 2


def test_a_stray_record_is_named(run, tmp_path):
    records = tmp_path / "out/.chromaseg/images"
    (records / "._a.png.jsonl").write_bytes(b"\0\5")
    assert run().resumed == 2
    shutil.copy(records / "a.png.jsonl", records / "a (conflict).jsonl")
    with pytest.raises(ValueError, match="conflict"):
        run()


def test_pictures_of_two_depths(tmp_path):
    image = stripes(BROWN, WHITE, noise=2).astype(np.uint16)
    tifffile.imwrite(tmp_path / "12.tif", image * 16)
    tifffile.imwrite(tmp_path / "16.tif", image * 257)
    assert list(chromaseg.segment_files(tmp_path, tmp_path / "out", 3).flagged) == ["12.tif"]
    pooled = chromaseg.fit([image.astype(np.uint8), image * 16], 4, value_range=(0, 4095))
    np.testing.assert_allclose(pooled.shares, 0.25, atol=0.01)


def test_objects_that_an_earlier_release_kept_in_its_records_stay(run, tmp_path):
    expected = pd.read_csv(tmp_path / "out/objects.csv")
    table = tmp_path / "out/.chromaseg/images/a.png.csv"
    own, record = pd.read_csv(table).drop(columns="image"), table.with_suffix(".jsonl")
    first = json.dumps(json.loads(record.read_text()) | {"object_columns": list(own)})
    record.write_text(f"{first}\n{own.to_json(orient='records', lines=True)}")
    table.unlink()
    (tmp_path / "out/objects.csv").unlink()
    (note,) = run().notes
    assert "on_edge is empty in objects.csv for 1 image" in note
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/objects.csv"), expected)


def test_a_lost_table_of_objects_is_named_and_made_again(run, tmp_path):
    expected = (tmp_path / "out/objects.csv").read_bytes()
    (tmp_path / "out/.chromaseg/images/a.png.csv").write_text("")
    (tmp_path / "out/objects.csv").unlink()
    with pytest.raises(ValueError, match=r"Delete the results of a\.png"):
        run()
    (tmp_path / "out/a.png.labels.tif").unlink()
    run()
    assert (tmp_path / "out/objects.csv").read_bytes() == expected


def test_objects_with_other_columns_share_a_table(run, tmp_path):
    before = pd.read_csv(tmp_path / "out/objects.csv")
    frames = np.stack([stripes(BROWN, WHITE, noise=2)] * 2)
    tifffile.imwrite(tmp_path / "in/=frames.tif", frames, photometric="rgb")
    run()
    table = pd.read_csv(tmp_path / "out/objects.csv")
    assert table.frame[table.image == "'=frames.tif"].tolist() == [0, 0, 1, 1]
    rest = table[table.frame.isna()].reset_index()[before.columns]
    pd.testing.assert_frame_equal(rest, before)


def test_a_study_resumes_with_its_model_from_the_file(run, tmp_path):
    model = chromaseg.fit(stripes(BROWN, WHITE, noise=2), 2, smoothing=1).with_cleanup(min_size=5)
    run(4, model=model, overwrite=True)
    saved = chromaseg.load_model(tmp_path / "out/model.json")
    assert run(4, model=saved).resumed == 2
    with pytest.raises(ValueError, match="different settings"):
        run(4, model=saved.with_cleanup(min_size=6))


def test_objects_from_before_0_9_are_spelled_like_new_ones(run, tmp_path):
    table = tmp_path / "out" / "objects.csv"
    expected, folder = table.read_bytes(), tmp_path / "out" / ".chromaseg" / "images"
    record = json.loads((folder / "a.png.jsonl").read_bytes())
    del record["own_spacing"]
    (folder / "a.png.jsonl").write_text(json.dumps(record))
    pd.read_csv(folder / "a.png.csv", dtype=str).replace("TRUE", "True").to_csv(
        folder / "a.png.csv", index=False, lineterminator="\r\n"
    )
    table.unlink()
    run()
    assert b"TRUE" in table.read_bytes() == expected
