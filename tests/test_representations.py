import numpy as np
import oracles
import pytest
from scipy.ndimage import gaussian_filter

import chromaseg


@pytest.fixture(scope="module")
def colors():
    image = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    image[0, :8] = np.array(list(np.ndindex(2, 2, 2))) * 255
    image[1] = np.arange(50)[:, None]
    return image


@pytest.mark.parametrize("name", chromaseg.REPRESENTATIONS)
def test_matches_the_reference(colors, name):
    expected = oracles.REPRESENTATIONS[name](colors / 255)
    np.testing.assert_allclose(chromaseg.represent(colors, name), expected, atol=1e-9)


def test_joined_and_standardized(colors):
    expected = np.dstack([colors / 255, oracles.REPRESENTATIONS["lab"](colors / 255) / 100])
    np.testing.assert_allclose(chromaseg.represent(colors, "rgb+lab"), expected, atol=1e-9)
    standardized = chromaseg.represent(colors, "rgb+lab", standardize=True)
    np.testing.assert_allclose(standardized, expected / expected.std(axis=(0, 1)), atol=1e-9)


def test_standardized_centres_are_means_in_the_representation(colors):
    result = chromaseg.segment(colors, 3, representation="lab", standardize=True)
    lab = oracles.REPRESENTATIONS["lab"](colors / 255)
    np.testing.assert_allclose(
        result.model.centers, [lab[result.labels == j].mean(0) for j in (1, 2, 3)]
    )
    scaled = (lab[..., None, :] - result.model.centers) / lab.std(axis=(0, 1))
    assert ((scaled**2).sum(-1).argmin(-1) + 1 == result.labels).all()


def test_white_point_from_a_glass_class():
    image = oracles.stripes(oracles.BROWN, (230, 220, 200))
    white = chromaseg.fit(image, 2).with_classes({"stain": 1, "glass": 2}).mean_color("glass")
    centers = chromaseg.fit(image, 2, representation="od", white=white).centers
    np.testing.assert_allclose(
        centers, [np.log10(np.divide(white, oracles.BROWN)), [0, 0, 0]], atol=1e-9
    )
    assert white == pytest.approx((230, 220, 200))


def test_features_are_ranked_and_kept_by_variation(colors):
    features = oracles.REPRESENTATIONS["rgb-extended"](colors / 255).reshape(-1, 9)
    variation = features.std(0) / features.mean(0)
    ranking = chromaseg.rank_features(colors, "rgb-extended")
    np.testing.assert_allclose(ranking.cv, np.sort(variation)[::-1])
    model = chromaseg.fit(colors, representation="rgb-extended", features=2)
    assert set(model.feature_names) == set(ranking.feature[:2])
    assert model.centers.shape == (4, 2)


def test_smoothing_is_gaussian_and_stays_in_its_plane(ihc):
    stack = np.stack([ihc[:64, :64], np.zeros((64, 64, 3), np.uint8)])
    smooth = chromaseg.represent(stack, smoothing=2)
    expected = gaussian_filter(stack[0] / 255, (2, 2, 0), truncate=3)
    np.testing.assert_allclose(smooth[0, 8:-8, 8:-8], expected[8:-8, 8:-8], atol=1e-5)
    assert not smooth[1].any()


def test_spatial_features_ignore_what_is_masked(ihc):
    mask = np.ones((64, 64), bool)
    mask[20:40, 20:40] = False
    first, second = ihc[:64, :64], ihc[:64, :64] * mask[..., None]
    a, b = (
        chromaseg.represent(x, "lab+texture+edge+bands", mask=mask, smoothing=1)
        for x in (first, second)
    )
    np.testing.assert_array_equal(a, b)
    assert np.isnan(a[~mask]).all()
    assert np.isfinite(a[mask]).all()


def test_texture_separates_areas_of_the_same_mean():
    image = np.full((60, 120), 128.0)
    image[:, 60:] += np.random.default_rng(0).normal(0, 25, (60, 60))
    labels = chromaseg.segment(
        image.astype(np.uint8), 2, representation="channels+texture", standardize=True
    ).labels
    assert len(np.unique(labels[:, :50])) == 1
    assert (labels[:, 70:] != labels[0, 0]).mean() > 0.9


def test_optical_density_of_floats_beyond_the_range_and_in_five_channels():
    image = np.random.default_rng(0).uniform(-0.1, 1.5, (7, 9, 5))
    white = (0.5, 0.8, 1.0, 1.2, 0.9)
    found = chromaseg.represent(image, "od", channel_axis=-1, value_range=(0, 1), white=white)
    np.testing.assert_allclose(found, -np.log10(image.clip(0.5 / 255) / white), atol=1e-14)
