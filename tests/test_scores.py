import pickle

import dask.array as da
import numpy as np
import oracles
import pytest

import chromaseg
from chromaseg import tiles


def test_the_worked_example():
    image = np.uint8([[10, 30, 100, 100], [10, 30, 200, 200]])
    scores = chromaseg.score(image, [[1, 1, 2, 2], [1, 1, 2, 2]])
    assert scores == pytest.approx((10.196, 0.7647, 0.019992, 9.916), rel=1e-4)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f8"])
@pytest.mark.parametrize(
    ("shape", "spatial_ndim", "values"),
    [
        ((23, 31), 2, [0, 1, 2, 5]),
        ((4, 19, 9), 3, [1, 2, 255]),
        ((4, 19, 9), 2, [0, 7, 300, 2**40]),
    ],
)
def test_matches_the_definitions(monkeypatch, lazy, dtype, shape, spatial_ndim, values):
    monkeypatch.setattr(tiles, "TILE_SIDE", 8)
    rng, top = np.random.default_rng(0), {"u1": 255, "u2": 65535, "f8": 1}[dtype]
    labels = rng.choice(values, shape)
    image = (top * rng.random((*shape, 3)) * (1 + labels[..., None] % 3) / 3).astype(dtype)
    given = chromaseg.Image(da.from_array(image, 5) if lazy else image, spatial_ndim=spatial_ndim)
    assert chromaseg.score(given, labels) == pytest.approx(
        oracles.scores(image / top, labels, spatial_ndim)
    )


def test_a_large_image_in_many_jobs(ihc):
    result = chromaseg.segment(ihc, 3)
    assert result.scores == pytest.approx(oracles.scores(ihc / 255, result.labels, 2))


@pytest.mark.parametrize("k", [2, 9, 10])
@pytest.mark.parametrize("shape", [(3, 40_001), (9001, 7), (200, 1)])
def test_borders_of_long_and_short_rows(shape, k):
    rng = np.random.default_rng(k)
    labels = rng.integers(0, k + 1, shape, np.uint8)
    image = rng.random((*shape, 3)) * (1 + labels[..., None]) / (k + 1)
    assert chromaseg.score(image, labels) == pytest.approx(oracles.scores(image, labels, 2))


@pytest.mark.parametrize("edited", ["image", "labels", "mask"])
@pytest.mark.parametrize("tiled", [1, 3])
def test_late_scores_never_describe_edits(ihc, edited, tiled):
    arrays = {"image": np.tile(ihc, (tiled, tiled, 1)), "mask": np.ones((512 * tiled,) * 2, bool)}
    assert chromaseg.segment(**arrays).scores.mse > 0
    result = chromaseg.segment(**arrays)
    {**arrays, "labels": result.labels}[edited][77, 78] = 0
    with pytest.raises(ValueError, match="since"):
        _ = result.scores


def test_edits_to_lazy_labels_are_noticed(ihc):
    result = chromaseg.segment(da.from_array(ihc, (200, 200, 3)))
    result.labels[:60] = 0
    with pytest.raises(ValueError, match="edited"):
        chromaseg.measure(result)


def test_a_pickled_result_knows_whether_its_image_was_edited(ihc):
    result = chromaseg.segment(image := np.rot90(ihc.copy()))
    assert pickle.loads(pickle.dumps(result)).scores == chromaseg.score(image, result.labels)
    image[3, 4] = 0
    with pytest.raises(ValueError, match="since"):
        _ = pickle.loads(pickle.dumps(result)).scores


def test_unlabelled_pixels_show_the_bit_depth_unless_they_are_a_fill(ihc):
    image = ihc[..., 2].astype(np.uint16) * 16
    dark = image < 1000
    expected = chromaseg.score(image, dark, value_range=(0, 4095))
    assert chromaseg.score(image, dark) == expected
    image[:9] = 65535
    labels = np.where(image == 65535, 0, 1 + dark)
    assert chromaseg.score(image, labels) == chromaseg.score(image, labels, value_range=(0, 4095))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[0, 0]], "nothing to score"),
        ([[1, -1]], "whole numbers"),
        ([[1, 1.5]], "whole numbers"),
        ([1, 1], "shape"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        chromaseg.score(np.uint8([[1, 2]]), labels)
