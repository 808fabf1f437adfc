import numpy as np
import oracles
import pytest
from scipy.optimize import minimize

import chromaseg
from chromaseg.engine.lloyd import descend, nearest
from chromaseg.engine.reduce import Cloud


def features_for(image, model):
    return oracles.REPRESENTATIONS[model.representation](image / 255).reshape(
        -1, model.centers.shape[1]
    )


@pytest.mark.parametrize("metric", chromaseg.METRICS)
def test_distance_matches_the_reference_and_broadcasts(metric):
    rng = np.random.default_rng(0)
    x, y = rng.random((200, 3)), rng.random((7, 3))
    if metric.startswith("cie"):
        x, y = (oracles.REPRESENTATIONS["lab"](z) for z in (x, y))
    covariance = np.cov(x.T)
    found = chromaseg.distance(x[:, None], y, metric, covariance=covariance)
    np.testing.assert_allclose(found, oracles.distances(x, y, metric, 5, covariance), rtol=1e-7)


@pytest.mark.parametrize("p", [1, 1.5, 2, 7.25, 16])
def test_minkowski_takes_any_exponent_on_tiny_differences(p):
    x, y = np.random.default_rng(1).random((2, 9, 4)) * 1e-5
    found = chromaseg.distance(x[:, None], y, "minkowski", p=p)
    np.testing.assert_allclose(found, oracles.distances(x, y, "minkowski", p))


def test_ciede2000_on_the_published_pairs(data):
    table = np.loadtxt(data / "published" / "ciede2000_test_data.txt")
    first, second, expected = table[:, 2:5], table[:, 17:20], table[:, 15]
    assert len(expected) == 34
    for x, y in ((first, second), (second, first)):
        np.testing.assert_allclose(chromaseg.distance(x, y, "ciede2000"), expected, atol=1e-4)


def test_zero_vectors():
    assert chromaseg.distance([0, 0, 0], [5, 5, 5], "cosine") == pytest.approx(0)
    assert chromaseg.distance([0, 1], [0, 3], "canberra") == pytest.approx(0.5)
    assert chromaseg.distance([0, 1], [0, 3], "chi-square") == pytest.approx(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], [1], "manhattan"), "cityblock"),
        (([1, 2], [1], "euclidean"), "features"),
        (([-1], [1], "canberra"), "negative"),
        (([1, 2], [1, 2], "cie94"), "Lab"),
        (([1], [1], "mahalanobis"), "covariance"),
    ],
)
def test_distance_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        chromaseg.distance(*arguments)


CONFIGURATIONS = [(metric, None, 5) for metric in chromaseg.METRICS] + [
    ("minkowski", None, 1),
    ("minkowski", None, 1.5),
    ("minkowski", "lab", 16),
    ("chebyshev", "lab", 5),
    ("chebyshev", "rgb-extended", 5),
    ("canberra", "hed", 5),
    ("chi-square", "hed", 5),
]


@pytest.mark.parametrize(("metric", "representation", "p"), CONFIGURATIONS)
def test_labels_are_nearest_and_centres_are_optimal(ihc, metric, representation, p):
    image = ihc[::12, ::12]
    result = chromaseg.segment(image, 3, metric=metric, representation=representation, p=p)
    x, labels = features_for(image, result.model), result.labels.ravel() - 1
    covariance = np.cov(x.T)
    costs = oracles.costs(x, result.model.centers, metric, p, covariance)
    ours = costs[np.arange(len(x)), labels]
    np.testing.assert_allclose(ours, costs.min(axis=1), rtol=1e-7, atol=1e-14)

    def least(members):
        def cost(c):
            c = np.abs(c) if chromaseg.METRICS[metric].needs == "non-negative" else c
            return np.log(oracles.costs(members, c[None], metric, p, covariance).sum())

        return np.exp(minimize(cost, members.mean(0), method="Nelder-Mead").fun)

    assert ours.sum() <= 1.005 * sum(least(x[labels == j]) for j in range(3))


@pytest.mark.parametrize("metric", chromaseg.METRICS.values(), ids=chromaseg.METRICS)
@pytest.mark.parametrize("seed", range(3))
def test_cost_never_rises(metric, seed):
    rng = np.random.default_rng(seed)
    points = rng.random((300, 3)) ** 2 * (rng.random((300, 3)) > 0.2 * seed)
    if metric.needs == "lab":
        points = oracles.REPRESENTATIONS["lab"](points)
    points, weights = np.ascontiguousarray(metric.embed(points.T)), rng.random(300) ** 4
    centers, p, totals = points.T[None, :4].copy(), [1.3, 5.0, 16.0][seed], []
    cloud = Cloud(points, weights)
    for rounds in [1, 1, 1, 2, 3, 5, 8]:  # Longer runs go beyond their targets on the way.
        totals += descend(cloud, centers, metric, p, 1e-12, rounds)
        totals.append(weights @ nearest(points, centers[0], metric, p)[1])
    assert (np.diff(totals) <= 1e-9 * totals[0]).all()
    assert totals[-1] < totals[0]
