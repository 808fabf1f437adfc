import os
import signal
from dataclasses import replace
from functools import partial

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
from distributed import Client, LocalCluster
from oracles import BROWN, WHITE, stripes
from test_command import command

import chromaseg
from chromaseg import Image, Polygon, PolygonMask, tiles
from chromaseg.engine import windows
from chromaseg.pixels import as_pixels
from chromaseg.tiles import Windowed


@pytest.fixture
def huge(ihc):
    """A slide of 38,482 × 44,999 pixels that notes how many each read takes."""
    reads = []

    def fetch(window):
        rows, columns = (np.arange(part.start, part.stop) % 512 for part in window[:2])
        reads.append(len(rows) * len(columns))
        return ihc[rows][:, columns][..., window[2]]

    return Windowed((38_482, 44_999, 3), np.dtype("u1"), fetch), reads


def test_a_huge_slide_is_fitted_on_windows_and_labelled_lazily(huge, ihc):
    source, reads = huge
    result = chromaseg.segment(
        da.from_array(source, (512, 512, 3), name="huge", meta=np.empty((0, 0, 0), "u1"))
    )
    assert max(reads) <= 512**2
    assert len(reads) < 2100
    np.testing.assert_allclose(result.model.centers, chromaseg.fit(ihc).centers, atol=0.02)
    np.testing.assert_array_equal(result.labels[5120:5632, 1024:1536], result.model.predict(ihc))


def test_a_small_region_of_a_slide_is_found(huge):
    mask = PolygonMask(
        huge[0].shape[:2],
        [Polygon([np.array([(9000, 300), (9000, 330), (9030, 330), (9030, 300)])])],
    )
    model = chromaseg.fit(huge[0], 2, mask=mask)
    np.testing.assert_allclose(
        model.centers, chromaseg.fit(huge[0][9000:9030, 300:330], 2).centers, atol=0.005
    )


def test_coarse_levels_have_no_say_in_the_fit(ihc):
    levels = (da.from_array(ihc), da.zeros((128, 128, 3), dtype="u1"))
    result = chromaseg.segment(Image(levels[0], levels=levels))
    np.testing.assert_array_equal(result.model.centers, chromaseg.fit(ihc).centers)
    assert [level.shape for level in result.pyramid()] == [(512, 512), (128, 128)]


@pytest.fixture
def slide(tmp_path, ihc):
    path = tmp_path / "in" / "slide.tif"
    path.parent.mkdir()
    tifffile.imwrite(
        path,
        np.tile(ihc, (2, 3, 1))[:900, :1300],
        tile=(128, 128),
        compression="zlib",
        resolution=(20_000, 20_000),
        resolutionunit="centimeter",
    )
    tifffile.imwrite(path.with_name("small.tif"), ihc)
    tifffile.imwrite(path.with_name("small2.tif"), ihc[::-1])
    return path


@pytest.mark.parametrize("zarr", [False, True])
def test_exported_tiles_equal_the_result_in_memory(slide, tmp_path, monkeypatch, zarr):
    image = chromaseg.read(slide)
    model = chromaseg.fit(image, 3, smoothing=1).with_cleanup(
        majority=1, min_size=20, fill_holes=10, classes="cluster 1"
    )
    whole = chromaseg.segment(replace(image, data=np.asarray(image.data)), model=model)
    monkeypatch.setattr(tiles, "TILE_SIDE", 512)
    out = chromaseg.segment_files(slide, tmp_path / "out", model=model, objects=True, zarr=zarr).out
    written = chromaseg.read(out / f"slide.tif.labels.{'zarr' if zarr else 'tif'}")
    np.testing.assert_array_equal(written.data, whole.labels)
    assert written.spacing == (0.5, 0.5)
    assert pd.read_csv(out / "scores.csv").iloc[0, 1:].tolist() == pytest.approx(
        whole.scores, rel=1e-10
    )
    np.testing.assert_allclose(
        pd.read_csv(out / "measurements.csv").area, chromaseg.measure(whole).area
    )
    np.testing.assert_allclose(
        pd.read_csv(out / "objects.csv").x, chromaseg.measure_objects(whole, classes="cluster 1").x
    )


def test_a_corrupt_tile_is_named_and_leaves_no_labels(slide, tmp_path):
    with tifffile.TiffFile(slide) as tiff:
        offset = tiff.pages[0].dataoffsets[13]
    with slide.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 64)
    output = command("segment", slide.parent, "--out", tmp_path / "out", status=1)
    assert "Skipped slide.tif" in output
    assert "tile at row" in output
    assert sorted(path.name for path in (tmp_path / "out").glob("*.labels.tif")) == [
        "small.tif.labels.tif",
        "small2.tif.labels.tif",
    ]


@pytest.mark.parametrize("noise", [0.2, 2])
def test_sparse_tissue_is_sampled_all_over_and_at_its_true_share(noise):
    coarse = stripes(WHITE, shape=(625, 625), noise=noise)
    coarse[101:121, 301:321] = BROWN
    full = da.zeros((40_000, 40_000, 3), dtype=np.uint8, chunks=-1)
    pixels = as_pixels(Image(full, levels=(full, da.from_array(coarse))))
    for seed in range(5):
        chosen, weight = windows.fitting_windows(pixels, seed)
        ends = np.array([[(side.start, side.stop) for side in window] for window in chosen])
        tissue = np.diff(ends.clip([[101 * 64], [301 * 64]], [[121 * 64], [321 * 64]])).prod(axis=1)
        assert np.diff(ends).prod(axis=1).sum() * weight == pytest.approx(40_000**2, rel=0.01)
        assert tissue.sum() * weight == pytest.approx((20 * 64) ** 2, rel=0.05)
        assert np.count_nonzero(tissue) > 100


def test_a_coarse_level_steers_the_windows_only_if_it_is_sound_and_stored():
    coarse = np.dstack(
        [stripes(WHITE, shape=(625, 625), noise=2), np.full((625, 625), 255, np.uint8)]
    )
    coarse[301:321, 301:321, :3], coarse[:200] = BROWN, 0
    full = da.zeros((40_000, 40_000, 4), dtype=np.uint8, chunks=-1)

    def damaged(window):
        raise ValueError("damaged")

    def count(level):
        return len(windows.fitting_windows(as_pixels(Image(full, levels=(full, level))), 0)[0])

    assert count(da.from_array(coarse)) > 1200
    assert (
        count(da.from_array(coarse, 8))
        == count(Windowed(coarse.shape, coarse.dtype, damaged))
        < 1100
    )


@pytest.fixture(scope="module")
def cluster():
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "5s"})
    with (
        impatient,
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as made,
    ):
        yield made


def test_a_scheduler_address_gives_the_same_files(slide, tmp_path, cluster, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_SIDE", 512)
    command("segment", slide.parent, "--out", tmp_path / "local")
    before = cluster.scheduler.n_tasks
    command(
        "segment",
        slide.parent,
        "--out",
        tmp_path / "cluster",
        "--scheduler",
        cluster.scheduler_address,
    )
    assert cluster.scheduler.n_tasks > before + 6
    for name in "measurements.csv", "scores.csv":
        pd.testing.assert_frame_equal(
            *(pd.read_csv(tmp_path / out / name) for out in ("local", "cluster")), rtol=1e-10
        )
    for name in "model.json", "small2.tif.labels.tif":
        assert (tmp_path / "cluster" / name).read_bytes() == (
            tmp_path / "local" / name
        ).read_bytes()
    np.testing.assert_array_equal(
        *(tifffile.imread(tmp_path / out / "slide.tif.labels.tif") for out in ("local", "cluster"))
    )


def test_an_array_that_lives_on_the_cluster(ihc, cluster):
    with Client(cluster):
        result = chromaseg.segment(da.from_array(ihc, 200).persist())
        labels, scores = result.labels.compute(), result.scores
    np.testing.assert_array_equal(labels, chromaseg.segment(ihc).labels)
    assert scores == pytest.approx(chromaseg.segment(ihc).scores)


def test_killing_a_worker_changes_nothing(slide, cluster, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_SIDE", 256)
    result = chromaseg.segment(chromaseg.read(slide))
    expected = chromaseg.measure(result)
    with Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill(stage, done, total):
            if done == 5 and victims:
                os.kill(victims.pop(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)

        with chromaseg.watch(kill):
            pd.testing.assert_frame_equal(chromaseg.measure(result), expected)
    assert not victims


@pytest.mark.parametrize("kind", ["lazy", "exclusion"])
def test_a_small_field_is_found_under_any_lazy_mask(ihc, kind):
    shape, field = (16_384, 16_384), np.s_[5120:5376, 7680:7936]
    slide = da.tile(da.from_array(ihc), (32, 32, 1))
    rings = [
        np.array([(top, left), (top, left + side), (top + side, left + side), (top + side, left)])
        for top, left, side in ((5119.5, 7679.5, 256), (-1, -1, 20_000))
    ]
    mask = PolygonMask(shape, exclude=[Polygon(rings)])
    mask = Windowed(shape, mask.dtype, mask.__getitem__) if kind == "lazy" else mask
    np.testing.assert_allclose(
        chromaseg.fit(slide, 2, mask=mask).centers,
        chromaseg.fit(slide[field].compute(), 2).centers,
        atol=0.005,
    )


def test_an_annotation_on_one_slice_of_a_large_volume_is_found(ihc):
    volume = da.broadcast_to(da.from_array(ihc[..., 0]), (3000, 512, 512), chunks=(1, 512, 512))
    ring = np.array([(0, 0), (0, 90), (90, 90), (90, 0)]) - 0.5
    mask = PolygonMask(volume.shape, [Polygon([ring], (700,))])
    assert np.argwhere(mask.touched_cells(128)).tolist() == [[700, 0, 0]]
    np.testing.assert_allclose(
        chromaseg.fit(volume, 2, mask=mask, channel_axis=None).centers,
        chromaseg.fit(ihc[:90, :90, 0], 2).centers,
    )


def test_windows_that_share_a_chunk_are_read_together_and_come_out_the_same(huge):
    source, reads = huge
    part = Windowed((12_288, 12_288, 3), source.dtype, source.fetch)
    apart = chromaseg.fit(part, smoothing=1)
    reads.clear()
    together = chromaseg.fit(replace(part, chunks=(2048, 2048, 3)), smoothing=1)
    assert len(reads) <= 2 * 36
    np.testing.assert_array_equal(together.centers, apart.centers)


def test_deep_tiles_give_the_numbers_of_the_volume_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_SIDE", 1024)
    rng, reads = np.random.default_rng(0), []
    volume = np.kron(rng.integers(0, 255, (10, 60, 110), np.uint8), np.ones((4, 5, 5), np.uint8))
    volume[:, :, 250:520] = 0
    stored = Windowed(
        volume.shape, volume.dtype, lambda w: reads.append(w) or volume[w], (16, 64, 64)
    )
    model = chromaseg.fit(volume, 4, channel_axis=None)
    model = model.with_cleanup(min_size=101, classes=["cluster 4"])
    lazy, loaded = (chromaseg.segment(a, model=model, channel_axis=None) for a in (stored, volume))
    for measure in partial(chromaseg.measure, objects=["cluster 4"]), chromaseg.measure_borders:
        pd.testing.assert_frame_equal(measure(lazy), measure(loaded))
    assert len(reads) < len(volume)
    chromaseg.save_labels(tmp_path / "a.tif", lazy)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        for number, level in enumerate(file.series[0].levels):
            step = 4**number
            np.testing.assert_array_equal(level.asarray(), loaded.labels[:, ::step, ::step])


@pytest.mark.parametrize("zarr", [False, True])
@pytest.mark.parametrize("axes", ["TYX", "ZYX", "TZYX"])
def test_a_study_finds_the_objects_of_a_lazy_stack(tmp_path, ihc, axes, zarr):
    stack = ihc[:120, :96, 0].reshape(*(2, 3)[: len(axes) - 2], -1, 96)
    options = {"photometric": "minisblack", "metadata": {"axes": axes}}
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, tile=(16, 16), **options)
    image = Image(stack, axes=axes)
    whole = chromaseg.segment(image, model=chromaseg.fit(image, 2).with_cleanup(split=3))
    chromaseg.segment_files(tmp_path, tmp_path / "out", model=whole.model, objects=True, zarr=zarr)
    found, expected = pd.read_csv(tmp_path / "out/objects.csv"), chromaseg.measure_objects(whole)
    pd.testing.assert_frame_equal(found.drop(columns="image"), expected, check_dtype=False)


@pytest.mark.parametrize("named", [False, True])
def test_only_the_tiles_of_a_region_are_read(monkeypatch, ihc, named):
    reads = []
    source = Windowed(ihc.shape, ihc.dtype, lambda window: reads.append(window) or ihc[window])
    whole = chromaseg.segment(ihc, model=chromaseg.fit(ihc))
    mask = PolygonMask(ihc.shape[:2], [Polygon([[[70, 70], [70, 120], [110, 100]]])])
    regions = {"a": mask} if named else np.uint8(mask)
    monkeypatch.setattr(tiles, "TILE_SIDE", 128)
    table = chromaseg.measure(chromaseg.segment(source, model=whole.model), regions=regions)
    pd.testing.assert_frame_equal(table, chromaseg.measure(whole, regions=regions))
    assert len(reads) == 1


def test_saving_labels_decodes_a_large_chunk_once(tmp_path):
    values, decoded = np.random.default_rng(0).integers(0, 60, (8, 2048, 1024), np.uint8), []
    model = chromaseg.fit(values[0, :50], 2, value_range=(0, 255))
    lazy = da.from_array(values, -1).map_blocks(
        lambda one: decoded.append(one.size) or one, dtype="u1"
    )
    result = chromaseg.segment(lazy, model=model, channel_axis=None)
    decoded.clear()
    chromaseg.save_labels(tmp_path / "a.tif", result)
    assert sum(decoded) == values.size
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), model.predict(values))
