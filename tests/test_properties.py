"""Seeded random images and settings, which must all keep the same promises."""

import dask.array as da
import numpy as np
import pytest

import chromaseg


def random_case(seed):
    rng = np.random.default_rng(seed)
    shape = [(1, 37), (41, 29), (150, 131), (3, 20, 22), (2, 3, 9, 11)][rng.integers(5)]
    channels = int(rng.choice([1, 2, 3, 3, 3, 5]))
    dtype = np.dtype(rng.choice(["u1", "u1", "u2", "f4", "f8", "i2", ">u2"]))
    palette = rng.random((6, channels)) * (rng.random((6, channels)) > 0.2)
    values = (palette[rng.integers(6, size=shape)] * rng.uniform(0.8, 1, (*shape, channels))) * 250
    axis = int(rng.integers(len(shape) + 1))
    image = np.moveaxis(values.astype(dtype), -1, axis)
    image = [np.ascontiguousarray, np.asfortranarray, np.flip][rng.integers(3)](image)
    image.flags.writeable = bool(rng.integers(2))
    metric = str(rng.choice(chromaseg.valid_metrics(channels == 3)))
    representation = str(rng.choice(chromaseg.valid_representations(metric, channels == 3)))
    settings = {"k": int(rng.integers(1, 7)), "metric": metric, "representation": representation}
    if not metric.startswith("cie"):
        settings["representation"] += str(rng.choice(["", "", "", "+texture", "+edge"]))
        settings |= {"standardize": rng.random() < 0.3, "smoothing": rng.choice([0, 0, 1.5])}
    mask = rng.random(shape) < 0.7 if rng.random() < 0.5 else None
    return image, {"channel_axis": axis, "mask": mask}, settings, shape


@pytest.mark.parametrize("seed", range(60))
def test_promises(seed, tmp_path):
    image, layout, settings, shape = random_case(seed)
    before = image.copy()
    result = chromaseg.segment(image, **layout, **settings)
    labels, model = result.labels, result.model

    assert (labels.dtype, labels.shape) == (np.uint8, shape)
    np.testing.assert_array_equal(labels > 0, True if layout["mask"] is None else layout["mask"])
    assert set(np.unique(labels)) - {0} == set(range(1, model.k + 1))
    assert np.isfinite(model.centers).all()
    np.testing.assert_array_equal(image, before)
    assert result.scores == pytest.approx(chromaseg.score(image, labels, **layout))

    model.save(tmp_path / "model.json")
    loaded = chromaseg.load_model(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.centers, model.centers)
    np.testing.assert_array_equal(loaded.predict(image, **layout), labels)

    lazy = da.from_array(image, [max(1, size // 2) for size in image.shape])
    np.testing.assert_array_equal(chromaseg.segment(lazy, **layout, **settings).labels, labels)
