"""The shortcuts that only large images, many clusters or near ties reach."""

import numpy as np
import oracles
import pytest
from sklearn.cluster import KMeans

import chromaseg
from chromaseg import Image, ordering, strays, survey
from chromaseg.engine import gamut, lookup
from chromaseg.engine.lloyd import MANY_MEANS, descend
from chromaseg.engine.reduce import Cloud, merged
from chromaseg.engine.screen import make_screen
from chromaseg.pixels import as_pixels
from chromaseg.pool import gather
from chromaseg.space import Space


def distinct(image):
    codes = image.reshape(-1, 3) @ np.array([65536, 256, 1])
    codes, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
    return np.column_stack([codes >> 16, codes >> 8 & 255, codes & 255]) / 255, places, counts


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f4", "f8"])
@pytest.mark.parametrize(
    ("k", "channels"), [(2, 3), (7, 3), (64, 3), (200, 3), (5, 1), (5, 2), (5, 4), (9, 41)]
)
def test_every_pixel_has_its_nearest_centre_in_any_type(dtype, k, channels):
    rng = np.random.default_rng(k)
    layout = {"channel_axis": -1, "rgb": False, "value_range": (0, 255)}
    model = chromaseg.fit(
        Image(rng.integers(0, 256, (70, 70, channels)).astype(dtype), **layout), k
    )
    # Points halfway between centres, which single precision cannot settle, and some far outside.
    pairs = model.centers[rng.integers(k, size=(2, 20_011))]
    image = 255 * pairs.mean(axis=0) + rng.normal(0, 1e-5, (20_011, channels))
    if dtype != "u1":
        image[::97] *= 3
    image = image.astype(dtype)
    labels = model.predict(Image(image[None], **layout), unclassified=False)[0]
    costs = ((image[:, None].astype(float) / 255 - model.centers) ** 2).sum(axis=2)
    np.testing.assert_allclose(costs[np.arange(len(image)), labels - 1], costs.min(1), rtol=1e-13)


@pytest.mark.parametrize("k", [1, 2, 5, 64])
@pytest.mark.parametrize("limit", [0.01, np.inf])
def test_bytes_are_settled_only_if_right_cheap_and_known(k, limit):
    rng = np.random.default_rng(k)
    centers = np.vstack([np.zeros(3), np.ones(3), rng.random((62, 3))])[:k]
    rows = rng.integers(-20, 276, (60_001, 3)).clip(0, 255).astype(np.uint8)
    known, labels = rng.random((1, gamut.CELLS)) < 0.8, np.empty(len(rows), np.uint8)
    known[0, 0] = False
    sure = np.ones(len(rows), bool)
    sure[make_screen(rows.dtype, centers, (0, 255), known, limit)(rows, labels)] = False
    costs = ((rows[:, None] / 255 - centers) ** 2).sum(axis=2)
    cells = np.ravel_multi_index((rows.T / 255 * 16 + 8.5).astype(int), (32, 32, 32))
    eligible = known[0, cells] & (costs.min(axis=1) < min(limit, 1))
    np.testing.assert_array_equal(labels[sure], costs.argmin(axis=1)[sure] + 1)
    assert eligible[sure].all()
    assert sure[eligible].mean() > 0.97


@pytest.mark.parametrize("grouped", [False, True])
def test_skipping_far_centres_changes_no_round(grouped):
    rng = np.random.default_rng(0)
    points, weights = rng.normal(0, 1, (4001, 3)), rng.random(4001)
    if grouped:
        points = points[np.lexsort(np.floor(2 * points).T)]
    start = points[rng.choice(len(points), MANY_MEANS + 13, replace=False)]
    theirs = KMeans(len(start), init=start, max_iter=6, tol=0).fit(points, sample_weight=weights)
    ours = start[None].copy()
    descend(Cloud(points.T.copy(), weights), ours, chromaseg.METRICS["euclidean"], 5.0, 0.0, 6)
    np.testing.assert_allclose(ours[0], theirs.cluster_centers_)


@pytest.mark.parametrize("channel", [0, 4, 6])
def test_a_stranger_in_any_channel_is_unclassified(channel):
    image = np.random.default_rng(0).integers(0, 60, (33, 31, 7), np.uint8)
    model = chromaseg.fit(image, 3, channel_axis=-1)
    image[[0, 17, 32], [0, 5, 30], channel] = 200
    assert np.argwhere(model.predict(image) == 0).tolist() == [[0, 0], [17, 5], [32, 30]]


def test_the_colour_table_gives_the_nearest_centre_and_keeps_masks_and_strangers(ihc):
    model = chromaseg.fit(ihc, 5, metric="cityblock", representation="lab")
    image = np.tile(ihc, (3, 4, 1))
    image[700:720, 900:930] = 0, 255, 0
    mask = np.indices(image.shape[:2]).sum(axis=0) % 7 > 0
    assert lookup.pays(as_pixels(image).read(), 5)
    colors, places, _ = distinct(image)
    costs = oracles.costs(
        oracles.REPRESENTATIONS["lab"](colors), model.centers, "cityblock", 5, None
    )
    expected = (costs.argmin(axis=1) + 1)[places].reshape(mask.shape) * mask
    expected[700:720, 900:930] = 0
    np.testing.assert_array_equal(model.predict(image, mask=mask), expected)


def test_noise_is_labelled_without_the_table():
    noise = np.random.default_rng(0).integers(0, 256, (2000, 2000, 3), np.uint8)
    assert not lookup.pays(as_pixels(noise).read(), 5)


@pytest.mark.parametrize("features", [1, 3, 9])
def test_merged_cells_are_weighted_means(features):
    rng = np.random.default_rng(features)
    points, weights = rng.normal(0, 0.6, (features, 5003)), rng.random(5003)
    _, cells = np.unique(np.rint(points.T / 0.7), axis=0, return_inverse=True)
    sizes = np.bincount(cells, weights)
    means = np.array([np.bincount(cells, weights * row) for row in points]) / sizes
    found = merged(Cloud(points, weights), 0.7)
    np.testing.assert_allclose(np.sort(found.weights), np.sort(sizes))
    np.testing.assert_allclose(found.points[:, found.weights.argsort()], means[:, sizes.argsort()])


def test_zeros_and_heavy_points_are_not_merged():
    found = merged(Cloud(np.array([[0, 0.01, 0.03, 0.04]]), np.array([1.0, 1, 1, 9])), 1.0, 5)
    assert found.points[0].tolist() == pytest.approx([0, 0.02, 0.04])


@pytest.mark.parametrize("k", [12, 24, 48])
def test_many_clusters_cost_no_more_than_ten_starts(ihc, k):
    colors, _, counts = distinct(ihc)
    theirs = KMeans(k, n_init=10, random_state=0).fit(colors, sample_weight=counts).inertia_
    centers = chromaseg.fit(ihc, k).centers
    assert counts @ ((colors[:, None] - centers) ** 2).sum(axis=2).min(axis=1) < 1.005 * theirs


def test_medians_resolve_a_dense_colour(ihc):
    """Nearly all of the cost lies between two shades of glass, which a coarse grid would join."""
    image = np.where(np.random.default_rng(0).random((400, 400, 1)) < 0.5, 240, 243).repeat(3, 2)
    image[:1] = ihc[:1, :400]
    centers = chromaseg.fit(image.astype(np.uint8), 3, metric="cityblock").centers
    np.testing.assert_allclose(255 * centers[1:], [[240] * 3, [243] * 3])


@pytest.mark.parametrize("side", [500, 2000], ids=["directly", "by the table"])
def test_a_few_pixels_that_only_the_logarithm_sets_apart_get_a_class(side):
    """In RGB they are next to a dark shade, and too few for a sample to hold them."""
    rng = np.random.default_rng(0)
    shades = np.uint8([[60, 60, 5], [200, 200, 200]])[rng.integers(2, size=(side, side))]
    image = shades + rng.integers(0, 3, shades.shape, np.uint8) * np.uint8([9, 9, 1])
    rare = rng.integers(side, size=(2, side**2 // 40_000))
    image[*rare] = 65, 65, 0
    options = {"metric": "minkowski", "representation": "od", "p": 8}
    result = chromaseg.segment(image, 3, **options)
    assert (result.labels == result.labels[*rare[:, 0]]).sum() == rare.shape[1]
    np.testing.assert_array_equal(result.labels, result.model.predict(image))
    pooled = chromaseg.fit([image[: side // 2], image[side // 2 :]], 3, **options)
    np.testing.assert_array_equal(pooled.predict(image), result.labels)


@pytest.mark.parametrize("seed", range(3))
def test_sparse_bright_spots_are_fitted_as_well_as_by_ten_starts(seed):
    rng = np.random.default_rng(seed)
    spots = (rng.random((400, 400, 1)) < 0.02) * rng.exponential(3000, (400, 400, 2))
    image = rng.poisson(100 + spots).astype(np.uint16)
    rows = image.reshape(-1, 2) / 65535
    centers = chromaseg.fit(image, 4, channel_axis=-1, value_range=(0, 65535)).centers
    theirs = KMeans(4, n_init=10, random_state=0).fit(rows).inertia_
    assert ((rows[:, None] - centers) ** 2).sum(axis=2).min(axis=1).sum() < 1.005 * theirs


def test_tissue_on_much_glass_is_fitted_as_well_from_fewer_strays(ihc, monkeypatch):
    image = np.random.default_rng(0).integers(238, 243, (1024, 1024, 3), np.uint8)
    image[:320, :320] = ihc[:320, :320]
    mse = chromaseg.segment(image, representation="ycbcr").scores.mse
    for module in strays, survey:
        monkeypatch.setattr(module, "MOST_STRAYS", 5000)
    pool = gather([as_pixels(image)], chromaseg.Settings(representation="ycbcr"))
    assert 2000 < survey.survey(pool).strays[0].cloud.weights.sum() < 7000
    assert chromaseg.segment(image, representation="ycbcr").scores.mse < 1.02 * mse


def test_one_pixel_of_another_direction_is_not_taken_for_none():
    ramp = np.linspace(0, 1, 250_000).reshape(500, 500, 1) * [0.9, 0.4, 0.2]
    assert np.bincount(chromaseg.segment(ramp, 2, metric="cosine").labels.ravel())[1] == 1


def test_renumbering_clusters_gives_ties_to_the_new_first():
    image = np.uint8([[0, 0, 100, 200, 200]])
    pool = gather([as_pixels(image)], chromaseg.Settings(2))
    backwards = np.array([[200 / 255], [0.0]])
    ranked, labels = ordering.ranked_exactly(pool, Space(pool.settings, 1), backwards, None)
    assert (ranked.centers.ravel().tolist(), labels.tolist()) == ([0, 200 / 255], [[1, 1, 1, 2, 2]])


@pytest.mark.parametrize("k", [40, 80])
def test_many_clusters_run_from_dark_to_light(ihc, k):
    image = np.tile(ihc, (2, 2, 1))
    result = chromaseg.segment(image, k)
    np.testing.assert_array_equal(result.labels, result.model.predict(image))
    labels, light = result.labels.ravel(), image.reshape(-1, 3) @ [0.2126, 0.7152, 0.0722]
    assert (np.diff(np.bincount(labels, light)[1:] / np.bincount(labels)[1:]) > 0).all()


def test_canberra_tells_small_densities_apart(ihc):
    pale = 255 - (255 - ihc[:300, :300]) // 6
    model = chromaseg.fit(pale, 4, metric="canberra", representation="od")
    cloud = Cloud(model.space.points(pale.reshape(-1, 3).T.copy() / 255), np.ones(300 * 300))
    before, after = (
        descend(cloud, model.points[None].copy(), model.space.metric, 5, 1e-6, n)[0]
        for n in (0, 50)
    )
    assert before < 1.005 * after
