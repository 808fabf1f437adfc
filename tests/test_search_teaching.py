import dask.array as da
import numpy as np
import pytest
from scipy.stats import multivariate_normal
from skimage.draw import disk
from skimage.io import imread

import chromaseg
from chromaseg.engine import windows
from chromaseg.search import prototypes
from chromaseg.search.strokes import read_strokes, split_strokes
from chromaseg.settings import Settings
from chromaseg.space import Space
from chromaseg.tiles import Windowed

COLORS = np.array([[0, 0, 0], [230, 225, 220], [60, 70, 160], [140, 90, 40], [40, 160, 60]])


def stripes(classes=3, noise=6.0, colors=COLORS):
    truth = np.repeat(np.arange(1, classes + 1, dtype=np.uint8), 32)[None].repeat(96, axis=0)
    image = colors[truth] + np.random.default_rng(0).normal(
        0, noise, (*truth.shape, len(colors[0]))
    )
    return image.clip(0, 255).astype(np.uint8), truth


def dabs(truth, rows=(10, 28, 46, 64, 82)):
    painted = np.zeros_like(truth)
    for row in rows:
        for column in range(16, truth.shape[1], 32):
            painted[disk((row, column), 3)] = truth[row, column]
    return painted


@pytest.mark.parametrize("noise", [0, 6])
@pytest.mark.parametrize("rows", [(40,), (10, 28, 46, 64, 82)])
def test_clean_classes_come_out_exactly_up_to_their_borders(noise, rows):
    image, truth = stripes(noise=noise)
    result = chromaseg.teach(image, dabs(truth, rows))
    np.testing.assert_array_equal(result.labels, truth)
    assert "100%" in result.notes[1]
    assert any("only one stroke" in note for note in result.notes) == (len(rows) == 1)


def test_labels_are_the_painted_values_and_survive_the_file(tmp_path):
    image, truth = stripes(noise=45)
    image[0, 0] = 255, 0, 255
    truth = np.uint8([0, 200, 2, 5])[truth]
    result = chromaseg.teach(image, dabs(truth), names={5: "DAB"}, spacing=0.5)
    assert (result.labels == truth).mean() > 0.97
    assert result.labels.all()
    assert result.model.class_names == ("class 2", "DAB", "class 200")
    result.model.save(tmp_path / "model.json")
    model = chromaseg.load_model(tmp_path / "model.json")
    np.testing.assert_array_equal(model.predict(image), result.labels)
    np.testing.assert_array_equal(model.predict(da.from_array(image, (17, 23, 1))), result.labels)


def test_a_taught_model_leaves_unseen_colours_unclassified():
    image, truth = stripes()
    model = chromaseg.teach(image, dabs(truth)).model
    assert not model.predict(np.full((8, 8, 3), (255, 0, 255), np.uint8)).any()


def test_centres_and_swatches_are_near_the_painted_colours():
    image, truth = stripes()
    model = chromaseg.teach(image, dabs(truth)).model
    means = [model.mean_color(name) for name in model.class_names]
    np.testing.assert_allclose(means, COLORS[1:4], atol=2)
    np.testing.assert_allclose(model.shares, 1 / 3, atol=0.02)
    wanted = chromaseg.represent(np.uint8([COLORS[1:4]]), model.representation)[0]
    np.testing.assert_allclose(model.centers, wanted, atol=5)


def test_finds_texture_where_colour_says_nothing():
    _, truth = stripes(2)
    noise = np.random.default_rng(0).normal(0, 1, truth.shape) * np.where(truth == 1, 3, 30)
    result = chromaseg.teach((128 + noise).clip(0, 255).astype(np.uint8), dabs(truth))
    assert result.model.settings.spatial
    assert (result.labels == truth).mean() > 0.93


def test_smooths_more_where_noise_is_heavy():
    image, truth = stripes(2, noise=35, colors=np.array([[0] * 3, [120] * 3, [132] * 3]))
    result = chromaseg.teach(image, dabs(truth, range(5, 96, 12)))
    assert result.model.settings.smoothing > 1
    assert (result.labels == truth).mean() > 0.9


def test_drops_channels_that_are_noise():
    # Blotches, which smoothing cannot remove.
    _, truth = stripes(2)
    image = np.random.default_rng(0).random((12, 8, 40)).repeat(8, 0).repeat(8, 1)
    image[..., 7] = image[..., 7] / 2 + (truth - 1) / 2
    result = chromaseg.teach(image, dabs(truth), channel_axis=-1)
    assert "channel 8" in result.model.feature_names
    assert len(result.model.feature_names) < 10


def test_one_more_stroke_corrects_a_mistake():
    greys = np.array([[0] * 3, [30] * 3, [120] * 3, [220] * 3])
    image, stripe = stripes(colors=greys)
    truth = np.uint8([0, 1, 2, 1])[stripe]
    painted = dabs(truth) * (stripe < 3)
    assert (chromaseg.teach(image, painted).labels[stripe == 3] == 2).all()
    painted[disk((40, 80), 3)] = 1
    assert (chromaseg.teach(image, painted).labels == truth).mean() > 0.97


def test_the_score_is_not_flattered_by_neighbouring_pixels():
    # Every stroke has a flat colour of its own, which says nothing of its class.
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (8, 8, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    painted = np.zeros((8, 16, 8, 16), np.uint8)
    painted[:, 6:10, :, 6:10] = rng.integers(1, 3, (8, 1, 8, 1))
    note = chromaseg.teach(image, painted.reshape(128, 128)).notes[1]
    assert int(note.split("%")[0].split()[-1]) < 75


def test_folds_hold_whole_strokes():
    _, truth = stripes()
    painted = read_strokes(dabs(truth), truth.shape)
    split = split_strokes(painted)
    dab = np.ravel_multi_index(tuple((painted.places // (18, 32)).T), (6, 3))
    assert len(set(zip(dab, split.strokes, split.folds, strict=True))) == 15
    assert len(set(split.strokes)) == 15


def test_nearest_centre_is_the_likeliest_gaussian():
    rng = np.random.default_rng(0)
    means, root, middle = rng.normal(size=(5, 3)), rng.normal(size=(3, 3)), rng.normal(size=3)
    covariance, priors = root @ root.T, rng.dirichlet(np.ones(5))
    slopes = means @ np.linalg.inv(covariance)
    offsets = np.log(priors) - (slopes * means).sum(axis=1) / 2
    space = Space(Settings(5, "mahalanobis", "rgb"), 3)
    mixture = prototypes._Mixture(means, covariance, slopes, offsets)
    fitted = prototypes.Prototypes(*prototypes._as_centers(space, mixture, middle), np.arange(5))
    points = 2 * rng.normal(size=(2000, 3))
    densities = [multivariate_normal(mean + middle, covariance).logpdf(points) for mean in means]
    np.testing.assert_array_equal(
        fitted.classes(points.T), (densities + np.log(priors)[:, None]).argmax(0)
    )


def test_masked_and_nan_pixels_are_left_out():
    image, truth = stripes()
    image, mask = image / 255, np.ones(truth.shape, bool)
    image[10, 16], mask[60:] = np.nan, False
    wanted = truth * mask
    wanted[10, 16] = 0
    np.testing.assert_array_equal(chromaseg.teach(image, dabs(truth), mask=mask).labels, wanted)


def test_strokes_on_one_plane_label_a_stack():
    image, truth = stripes()
    painted = np.stack([0 * truth, dabs(truth)])
    result = chromaseg.teach(np.stack([image[:, ::-1], image]), painted)
    np.testing.assert_array_equal(result.labels, [truth[:, ::-1], truth])


def test_single_pixels_and_identical_colours_are_handled():
    assert chromaseg.teach(np.uint8([[0, 9, 200, 190]]), [[1, 0, 2, 0]]).labels.tolist() == [
        [1, 1, 2, 2]
    ]
    _, truth = stripes(2)
    result = chromaseg.teach(np.full((*truth.shape, 3), 99, np.uint8), dabs(truth))
    assert result.labels.all()
    assert "another class" in result.notes[-1]


def test_same_model_for_any_threads_and_form_of_input(monkeypatch):
    image, truth = stripes(noise=50)
    painted = dabs(truth)
    places = {label: np.argwhere(painted == label)[::-1] for label in (3, 1, 2)}
    models = []
    for threads, given, scribbles in (
        ("1", image, painted),
        ("3", image, places),
        ("2", da.from_array(image, 40), da.from_array(painted, 30)),
    ):
        monkeypatch.setenv("CHROMASEG_THREADS", threads)
        models.append(chromaseg.teach(given, scribbles).model)
    for model in models[1:]:
        np.testing.assert_array_equal(model.points, models[0].points)


def test_a_slide_is_read_only_in_windows(monkeypatch):
    monkeypatch.setattr(windows, "_WINDOWS", 64)
    read = []

    def fetch(window):
        rows, columns = np.mgrid[window[:2]]
        read.append(rows.size)
        return np.uint8(COLORS[1 + columns // 20_000] + (rows % 5)[..., None])[..., window[2]]

    slide = Windowed((50_000, 40_000, 3), np.dtype("u1"), fetch)
    line = np.arange(30)[:, None] * [1, 0]
    strokes = {1: line + np.array([100, 500]), 2: line + np.array([40_000, 30_000])}
    result = chromaseg.teach(slide, strokes)
    assert sum(read) < 1e7
    assert np.asarray(result.labels[7, 19_998:20_002]).tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda painted: 0 * painted, {}, "No strokes"),
        (lambda painted: painted == 1, {}, "Only one class"),
        (lambda painted: painted[1:], {}, "shape"),
        (lambda painted: painted / 2, {}, "whole numbers"),
        (lambda painted: painted * np.int32(100), {}, "1 to 255"),
        (lambda painted: {1: [[0, 0]], 2: [[96, 0]]}, {}, "outside the image"),
        (lambda painted: {1: [[0, 0]], 2: [5, 5]}, {}, r"\(n, 2\)"),
        (lambda painted: painted, {"mask": stripes()[1] < 3}, "label 3 lies outside the mask"),
        (lambda painted: painted, {"names": {1: "a", 2: "a"}}, "same name"),
    ],
)
def test_bad_strokes_are_explained(change, options, message):
    image, truth = stripes()
    with pytest.raises(ValueError, match=message):
        chromaseg.teach(image, change(dabs(truth)), **options)


def test_a_watcher_can_cancel_the_search():
    def cancel(stage, done, total):
        if stage == "Trying settings" and done:
            raise InterruptedError

    image, truth = stripes()
    with chromaseg.watch(cancel), pytest.raises(InterruptedError):
        chromaseg.teach(image, dabs(truth))


def test_finds_a_nucleus_in_a_blood_smear(data):
    image, mask = (imread(data / "stains/blood" / part / "001.png") for part in ("images", "masks"))
    truth = np.digitize(mask, [97, 193]) + 1
    painted = np.zeros_like(truth)
    painted[::9, ::9] = truth[::9, ::9]
    found = chromaseg.teach(image, painted).labels == 3
    assert 2 * (found & (truth == 3)).sum() / (found.sum() + (truth == 3).sum()) > 0.9


def test_a_lazy_volume_is_computed_once():
    volume, computed = np.random.default_rng(0).integers(0, 50, (20, 40, 40), np.uint8), []
    volume[..., 20:] += 150
    lazy = da.from_array(volume).map_blocks(lambda v: computed.append(v.size) or v, meta=volume[:0])
    strokes = np.zeros(volume.shape, np.uint8)
    strokes[::4, 5:9, 5:9], strokes[::4, 5:9, 30:34] = 1, 2
    model = chromaseg.teach(lazy, strokes).model
    assert sum(computed) == volume.size
    np.testing.assert_array_equal(model.centers, chromaseg.teach(volume, strokes).model.centers)


@pytest.mark.parametrize("seed", range(12))
def test_one_pixel_of_each_class_is_not_led_by_channels_of_noise(seed):
    truth = np.indices((60, 60))[1] // 20
    image = np.random.default_rng(seed).normal(500, 40, (60, 60, 5)) + 400 * np.eye(5, k=-1)[truth]
    points = {label + 1: [(30, 10 + 20 * label)] for label in range(3)}
    assert (chromaseg.teach(image, points, channel_axis=-1).labels == truth + 1).mean() > 0.99
