import os
import subprocess
import sys
import warnings

import dask.array as da
import numpy as np
import oracles
import PIL.Image
import pytest
from oracles import BLUE, BROWN, WHITE, stripes
from skimage.color import rgb2gray
from skimage.data import astronaut
from sklearn.cluster import KMeans

import chromaseg
from chromaseg import ChromasegWarning, Image, segment


def cost(image, labels):
    pixels, labels = image.reshape(labels.size, -1).astype(float), labels.ravel()
    return sum(pixels[labels == j].var(0).sum() * (labels == j).sum() for j in np.unique(labels))


@pytest.mark.parametrize("k", [3, 5, 8])
def test_cost_is_within_half_a_percent_of_ten_starts(ihc, k):
    image = ihc[:300, :300]
    reference = KMeans(k, n_init=10, random_state=0).fit(image.reshape(-1, 3).astype(np.float32))
    assert cost(image, segment(image, k).labels) <= 1.005 * cost(image, reference.labels_)


@pytest.mark.parametrize(("k", "dtype"), [(4, "u1"), (11, "u1"), (7, "u2"), (5, "f4"), (5, "f8")])
def test_every_pixel_of_noise_gets_its_exact_nearest_centre(k, dtype):
    top = {"u1": 255, "u2": 65535}.get(dtype, 1)
    image = (np.random.default_rng(k).random((700, 701, 3)) * top).astype(dtype)
    result = segment(image, k)
    distances = oracles.distances(
        image.reshape(-1, 3).astype(float) / top, result.model.centers, "euclidean"
    )
    np.testing.assert_array_equal(result.labels.ravel(), distances.argmin(axis=1) + 1)


@pytest.mark.parametrize(
    ("metric", "name"), [("canberra", "rgb-extended"), ("ciede2000", "lab"), ("cosine", "xyz")]
)
def test_looked_up_labels_are_the_nearest(metric, name):
    image = astronaut()[:300]
    image = np.maximum(image, 1)
    result = segment(image, 5, metric=metric, representation=name)
    x = oracles.REPRESENTATIONS[name](image.reshape(-1, 3) / 255)
    distances = oracles.distances(x, result.model.centers, metric)
    np.testing.assert_allclose(
        distances[np.arange(len(x)), result.labels.ravel() - 1], distances.min(1), atol=1e-9
    )


@pytest.mark.parametrize(
    "options", [{"k": 12}, {"k": 6, "representation": "ab"}, {"k": 6, "smoothing": 2}]
)
def test_labels_run_from_dark_to_light(options):
    for image in (astronaut(), np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)):
        labels, light = segment(image, **options).labels, rgb2gray(image)
        assert (np.diff([light[labels == j].mean() for j in range(1, options["k"] + 1)]) > 0).all()


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_threads_make_no_difference(ihc, monkeypatch, metric):
    image, results = np.tile(ihc, (3, 2, 1)), []
    for threads in "1", "2", "5":
        monkeypatch.setenv("CHROMASEG_THREADS", threads)
        result = segment(image, 5, metric=metric)
        results.append((result.labels.tobytes(), result.model.centers.tobytes(), result.scores))
    assert results[0] == results[1] == results[2]


def test_two_threads_at_once_under_the_workqueue_layer():
    script = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np, chromaseg
image = np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8)
labels = list(ThreadPoolExecutor(3).map(lambda _: chromaseg.segment(image).labels, range(9)))
assert all((one == labels[0]).all() for one in labels)
import sys; assert not {"napari", "qtpy", "pandas", "dask"} & set(sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script],
        check=True,
        env={**os.environ, "NUMBA_THREADING_LAYER": "workqueue"},
    )


def test_stripes_are_numbered_alike_for_every_seed():
    image = stripes(WHITE, BROWN, (20, 20, 90), noise=3)
    for seed in range(10):
        assert (segment(image, 3, seed=seed).labels == np.repeat([3, 2, 1], 20)).all()


def test_transparent_pixels_take_no_part(ihc):
    half = ihc[:256]
    rgba = np.zeros((512, 512, 4), np.uint8)
    rgba[:256, :, :3], rgba[:256, :, 3] = half, 255
    result, alone = segment(rgba), segment(half)
    assert not result.labels[256:].any()
    np.testing.assert_array_equal(result.labels[:256], alone.labels)
    assert result.scores == pytest.approx(alone.scores)
    assert chromaseg.measure(result).pixels.sum() == half[..., 0].size


@pytest.mark.parametrize("representation", ["rgb", "lab"])
def test_one_picture_in_any_type(ihc, representation):
    expected = segment(ihc, representation=representation).labels
    forms = [
        (ihc.astype(np.int64), 255),
        (ihc / 255, 1),
        (ihc.astype(np.float32), 255),
        (ihc.astype(">u2") * 257, 65535),
        ((ihc * (4095 / 255)).round().astype(np.uint16), 4095),
        ((ihc / 255).astype(np.float16), 1),
    ]
    for image, top in forms:
        result = segment(image, representation=representation)
        assert result.model.value_range == (0, top)
        assert (result.labels == expected).mean() >= 0.995


def test_a_range_that_only_a_hot_pixel_needs_is_reported(ihc):
    image = ihc * np.uint16(16)
    assert not segment(image).notes
    image[3, 3] = 65535
    assert "hot pixels" in segment(image).notes[0]
    assert not segment(image, value_range=(0, 65535)).notes


def test_values_outside_a_given_range_are_reported_and_not_clipped():
    image = np.uint16([[100, 1000, 4000]])
    with pytest.warns(ChromasegWarning, match="outside the value range"):
        assert segment(image, 3, value_range=(0, 255)).labels.tolist() == [[1, 2, 3]]
    for full in 1, 255:
        with pytest.warns(ChromasegWarning, match="outside the value range"):
            assert segment(np.array([[0, 1.02 * full]]), 2).model.value_range == (0, full)
    assert segment(np.int16([[-50, 950]]), 2).model.value_range == (-50, 950)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
def test_reds_either_side_of_zero_hue_stay_together(metric):
    image = stripes((200, 30, 40), (200, 40, 30), (30, 160, 60), (30, 160, 90))
    labels = segment(image, 2, representation="hsv", metric=metric).labels
    assert labels[0, ::20].tolist() == [1, 1, 2, 2]


def test_the_cityblock_centre_is_the_median():
    assert chromaseg.fit(np.uint8([[0] * 9 + [200]]), 1, metric="cityblock").centers.tolist() == [
        [0]
    ]


@pytest.mark.parametrize("metric", ["cosine", "canberra", "chi-square"])
def test_black_is_a_colour_like_any_other(metric):
    result = segment(stripes((0, 0, 0), (255, 0, 0), (0, 255, 0)), 3, metric=metric)
    assert result.labels[0, ::20].tolist() == [1, 2, 3]
    assert np.isfinite(result.model.centers).all()


@pytest.mark.parametrize("metric", ["euclidean", "mahalanobis", "minkowski", "ciede2000"])
@pytest.mark.parametrize("shape", [(4, 4), (400, 300)])
def test_fewer_colours_than_clusters(metric, shape):
    with pytest.warns(ChromasegWarning, match="2 classes, not 5.*distinct colours"):
        result = segment(stripes((50,) * 3, (200,) * 3, shape=shape), 5, metric=metric)
    assert (result.labels == np.repeat([1, 2], shape[1])).all()
    assert result.scores.snr == np.inf


def test_nan_and_infinity_are_left_out(ihc):
    image = ihc / 255
    clean = segment(image).labels
    image[3, 4, 1], image[100, 7, 0], clean[3, 4], clean[100, 7] = np.nan, np.inf, 0, 0
    result = segment(image)
    assert (result.labels == clean).mean() > 0.999
    assert np.argwhere(result.labels == 0).tolist() == [[3, 4], [100, 7]]
    assert np.isfinite(result.scores).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "cityblock"},
        {"metric": "mahalanobis"},
        {"metric": "ciede2000"},
        {"representation": "hsv-extended"},
    ],
)
@pytest.mark.parametrize(
    ("side", "dtype", "rare"),
    [(1000, "u1", BROWN), (3000, "u1", (250, 250, 247)), (1000, "f4", BROWN)],
)
def test_a_rare_colour_gets_its_own_class(options, side, dtype, rare):
    image = np.full((side, side, 3), 255, dtype)
    places = tuple(np.random.default_rng(side).integers(0, side, (2, 30)))
    image[places] = rare
    labels = segment(image, 2, **options).labels
    assert (labels[places] == 1).all()
    assert (labels == 1).sum() == 30


def test_a_rare_colour_among_noisy_ones_and_in_many_channels():
    image = stripes(WHITE, (200, 150, 200), shape=(1500, 700), noise=0.6)
    image[700:706, 100:110] = 0, 120, 0
    assert (segment(image, 3).labels == 1).sum() == 60
    cube = np.full((500, 500, 7), 100, np.uint16)
    cube[9, :5, 6] = 3000
    assert (segment(cube, 2, channel_axis=-1).labels == 2).sum() == 5


def test_dask_chunks_that_split_the_channels(ihc):
    image = ihc[:100, :120]
    labels = segment(da.from_array(image, (17, 23, 1))).labels
    assert isinstance(labels, da.Array)
    np.testing.assert_array_equal(labels.compute(), segment(image).labels)


def test_the_largest_k_and_channel_count():
    rng = np.random.default_rng(0)
    assert len(np.unique(segment(rng.integers(0, 256, (60, 60, 3), np.uint8), 255).labels)) == 255
    assert segment(rng.random((12, 12, 512)), 2, channel_axis=-1).model.centers.shape == (2, 512)


def test_a_fourth_channel_is_alpha_only_when_said_or_8_bit():
    image = np.random.default_rng(0).integers(1, 256, (20, 20, 4)).astype(np.uint16)
    image[0, 0, 3] = 0
    assert segment(image, channel_axis=-1).labels.all()
    assert segment(Image(image.astype(np.uint8), rgb=False, channel_axis=-1)).labels.all()
    assert (
        segment(Image(image, rgb=True)).labels[0, 0]
        == segment(image.astype(np.uint8)).labels[0, 0]
        == 0
    )


RGB = stripes(BROWN, BLUE, WHITE, noise=2)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((0, 4, 3)), {}, "empty"),
        (RGB, {"mask": np.zeros((30, 60), bool)}, "mask is empty"),
        (RGB, {"mask": np.ones((60, 30), bool)}, r"mask has shape \(60, 30\)"),
        (np.full((9, 9), np.nan), {}, "NaN"),
        (np.zeros((3, 64, 64)), {}, "channel_axis=0"),
        (np.zeros((64, 64, 4), np.uint16), {}, "ambiguous"),
        (np.zeros((64, 64, 40)), {}, "ambiguous"),
        (np.zeros((2, 2, 513)), {"channel_axis": -1}, "limit is 512"),
        (RGB, {"channel_axis": 3}, "not an axis"),
        (RGB.astype(complex), {}, "real numbers"),
        ("picture.png", {}, "chromaseg.read"),
        (PIL.Image.fromarray(RGB).convert("P"), {}, "convert"),
        (RGB, {"model": "dab.json"}, "load_model"),
        *[(RGB, {"k": k}, "1 to 255") for k in (0, 256, 2.5, True, "many")],
        (RGB, {"metric": "nope"}, "Choose from: euclidean"),
        (RGB, {"representation": "rgb+nope"}, "Choose from: rgb"),
        (RGB, {"metric": "canberra", "representation": "lab"}, "Choose from: rgb, hsv, ycbcr"),
        (RGB, {"metric": "cie94", "representation": "rgb"}, "'lab'"),
        (RGB[..., 0], {"representation": "lab"}, "needs an RGB image"),
        (RGB[..., 0], {"metric": "cie94"}, "needs an RGB image"),
        (RGB, {"metric": "minkowski", "p": 0.5}, "1 to 16"),
        (RGB, {"value_range": (9, 9)}, "low < high"),
        (RGB, {"features": 4}, "1 to 3"),
        (RGB, {"smoothing": -1}, "smoothing"),
        (RGB, {"spacing": 0}, "pixel size"),
    ],
)
def test_bad_input_is_refused_with_the_cause(image, options, message):
    with pytest.raises(ValueError, match=message):
        segment(image, **options)


def test_a_watcher_can_cancel(ihc):
    def cancel(stage, done, total):
        raise KeyboardInterrupt(stage)

    with chromaseg.watch(cancel), pytest.raises(KeyboardInterrupt):
        segment(ihc)
    assert segment(ihc).labels.all()


@pytest.mark.parametrize("k", [4, "auto"])
def test_smoothing_makes_no_classes_in_one_colour(k):
    with warnings.catch_warnings(action="ignore", category=chromaseg.ChromasegWarning):
        result = chromaseg.segment(np.full((200, 200, 3), 200, np.uint8), k, smoothing=1)
    assert (result.model.k, result.labels.min(), result.labels.max()) == (1, 1, 1)


@pytest.mark.parametrize(
    "options", [{"representation": "ab"}, {"metric": "mahalanobis", "representation": "lab"}]
)
def test_a_faint_tint_among_greys_gets_its_own_class(options):
    image = np.linspace(0, 255, 1000).astype(np.uint8)[:, None, None] + np.zeros(
        (1000, 3), np.uint8
    )
    image[500:503, 500:503] = 134, 128, 122
    for seed in range(3):
        labels = segment(image, seed=seed, **options).labels
        assert (labels == labels[500, 500]).sum() == 9


@pytest.mark.parametrize("change", [lambda grey: grey * 1e-14, lambda grey: grey.astype(np.int32)])
def test_neither_tiny_values_nor_a_no_data_value_hide_the_classes(ihc, change):
    image = change(ihc[..., 0])
    if image.dtype == np.int32:
        image[:, :3] = -(2**31)
    assert segment(image, 5).model.k == 5


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "canberra"])
def test_zeros_in_many_channels_do_not_hide_the_classes(metric):
    bands = np.arange(160)[None].repeat(160, 0) * 6 // 160
    image = np.random.default_rng(0).normal(0, 20, (160, 160, 10))
    image[..., 0] += 100 + 1000 * bands
    result = segment(np.uint16(image.clip(0)), 6, metric=metric, channel_axis=-1)
    assert result.model.k == 6
    if metric != "canberra":  # Which makes much of the difference between 0 and 1.
        np.testing.assert_array_equal(result.labels, bands + 1)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("k", [12, 17, 25])
def test_a_rare_shade_of_one_of_many_flat_colours_gets_its_own_class(k, metric):
    palette = np.random.default_rng(k).integers(30, 220, (k - 1, 3), np.uint8)
    image = palette[np.arange(2000) * (k - 1) // 2000][None].repeat(2000, 0)
    image[500:502, 3:5, 0] += 12
    labels = segment(image, k, metric=metric).labels
    assert (labels == labels[500, 3]).sum() == 4


@pytest.mark.parametrize("channels", [1, 3, 12])
def test_a_rare_value_within_single_precision_of_a_flat_one_gets_its_own_class(channels):
    image = np.zeros((700, 700, channels), np.uint16)
    image[:, 350:], image[100, 100, 0] = 60_000, 5
    assert segment(image, 3, channel_axis=-1).labels[100, 100] == 2


@pytest.mark.parametrize("metric", ["chebyshev", "canberra", "cityblock"])
def test_tied_colours_run_from_dark_to_light(metric):
    rng = np.random.default_rng(0)
    for _ in range(40):
        palette = rng.choice(np.uint8([0, 255]), (12, 3))
        image = palette[rng.choice(12, (40, 40), p=rng.dirichlet(np.ones(12)))]
        result = segment(image, 3, metric=metric)
        light = [rgb2gray(image)[result.labels == label].mean() for label in (1, 2, 3)]
        assert light == sorted(light)
        shares = np.bincount(result.labels.ravel())[1:] / result.labels.size
        np.testing.assert_allclose(result.model.shares, shares, atol=0.006)


@pytest.mark.parametrize("seed", [2, 16, 698])
def test_noise_in_many_channels_does_not_hide_the_classes_in_a_few(seed):
    rng = np.random.default_rng(seed)
    channels, k = rng.integers(5, 13), int(rng.integers(2, 9))
    shares = rng.dirichlet(np.ones(k) * rng.choice([0.5, 3])) + 0.003
    classes = np.sort(rng.choice(k, 150**2, p=shares / shares.sum()))
    means, telling = np.full((k, channels), rng.uniform(0, 1500)), rng.integers(1, 4)
    means[:, :telling] += rng.uniform(0, rng.choice([500, 1000, 2500]), (k, telling))
    rows = np.rint(means[classes] + rng.normal(0, 100, (150**2, channels))).clip(0)
    labels = segment(np.uint16(rows.reshape(150, 150, -1)), k, channel_axis=-1).labels
    assert cost(rows, labels) < 1.005 * KMeans(k, n_init=10, random_state=0).fit(rows).inertia_


@pytest.mark.parametrize(
    ("channels", "k", "noise", "rare"),
    [(12, 6, 5, 10), (19, 7, 5, 5), (40, 8, 5, 20), (33, 11, 5, 5), (31, 4, 50, 10)],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_among_many_channels_is_found(channels, k, noise, rare, seed):
    rng = np.random.default_rng(seed)
    classes = np.r_[[k - 1] * rare, rng.integers(0, k - 1, 200**2 - rare)]
    rows = rng.normal(rng.uniform(500, 2500, (k, channels))[classes], noise)
    labels = segment(np.uint16(rows.reshape(200, 200, -1)), k, channel_axis=-1).labels.ravel()
    assert len(set(zip(classes, labels, strict=True))) == len(set(labels)) == k


@pytest.mark.parametrize("seed", range(6))
def test_several_rare_classes_are_found_beside_a_hot_pixel(seed):
    rng = np.random.default_rng(seed)
    classes = np.r_[np.repeat([4, 5, 6, 7], 8), rng.integers(0, 4, 200**2 - 32)]
    rows = rng.normal(rng.uniform(500, 2500, (8, 24))[classes], 50)
    rows[-1, 0] = 7000
    labels = segment(np.uint16(rows.reshape(200, 200, -1)), 8, channel_axis=-1).labels.ravel()
    assert cost(rows, labels) < 1.005 * cost(rows, classes)


@pytest.mark.parametrize("seed", [1, 5, 9])
def test_rare_spots_in_a_dim_channel_get_a_class_when_standardized(seed):
    rng = np.random.default_rng(0)
    image = rng.normal((3000, 100, 100, 100), (300, 3, 3, 3), (600, 600, 4))
    image[:, 300:, 0] += 9000
    image[200:203, 100:106, 1] += 450
    labels = segment(np.uint16(image), 3, channel_axis=-1, standardize=True, seed=seed).labels
    assert (labels == labels[200, 100]).sum() == 18
