import dask.array as da
import numpy as np
import pytest
from skimage import data as samples

import chromaseg

CORNERS = np.array([[r, g, b] for r in (40, 210) for g in (40, 210) for b in (40, 210)])


def classes(colors, shares, noise, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(colors), (80, 80), p=np.divide(shares, np.sum(shares)))
    image = np.asarray(colors)[truth]
    return np.rint(image + rng.normal(0, noise, image.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("noise", [0, 0.6, 8])
@pytest.mark.parametrize("k", range(2, 9))
def test_finds_the_number_of_separated_classes_of_unequal_size(k, noise):
    colors = np.random.default_rng(k).permutation(CORNERS)[:k]
    assert chromaseg.choose_k(classes(colors, np.geomspace(1, 30, k), noise)).k == k


@pytest.mark.parametrize("noise", [0, 0.6, 1, 3])
@pytest.mark.parametrize("greys", [(100, 140), (20, 50, 200, 230), (10, 60, 110, 160, 240)])
def test_finds_grey_classes_even_in_close_pairs(greys, noise):
    assert chromaseg.choose_k(classes(greys, np.ones(len(greys)), noise)).k == len(greys)


@pytest.mark.parametrize("metric", chromaseg.METRICS)
def test_every_metric_finds_four_colours(metric):
    image = classes([[200, 60, 60], [60, 200, 60], [60, 60, 200], [210, 210, 60]], [1, 2, 3, 4], 4)
    assert chromaseg.choose_k(image, metric=metric).k == 4


def test_a_flat_image_has_one_class():
    assert chromaseg.choose_k(np.full((9, 9, 3), 7, np.uint8)).k == 1


def test_masked_classes_are_not_counted():
    image = classes((20, 120, 220), (1, 1, 1), 3)
    assert chromaseg.choose_k(image, mask=image < 170).k == 2


@pytest.mark.parametrize("options", [{}, {"metric": "cityblock", "smoothing": 1, "seed": 3}])
def test_auto_is_segment_at_the_chosen_k(options):
    image = samples.astronaut()[::4, ::4]
    curve = chromaseg.choose_k(image, **options)
    assert curve.values[curve.ks.index(curve.k)] == max(curve.values)
    assert curve == chromaseg.choose_k(da.from_array(image, 50), **options)
    np.testing.assert_array_equal(
        chromaseg.segment(image, "auto", **options).labels,
        chromaseg.segment(image, curve.k, **options).labels,
    )


@pytest.mark.parametrize("hot", [0, 1, 5])
def test_hot_pixels_do_not_hide_the_classes_of_a_dim_image(hot):
    rng = np.random.default_rng(0)
    image = rng.normal(rng.choice([200, 600, 1100], (300, 300)), 20).astype(np.uint16)
    image[7, :hot] = 65535
    assert chromaseg.choose_k(image).k == 3 + bool(hot)


@pytest.mark.parametrize("noise", [0.6, 30])
def test_a_rare_spot_does_not_make_classes_of_the_noise_around_it(noise):
    image = np.random.default_rng(0).normal(300, noise, (300, 300)).round().astype(np.uint16)
    image[7:10, 7:10] = 60_000
    assert chromaseg.choose_k(image).k == 2
