"""Independent versions of the formulas, on scipy and scikit-image, and small synthetic images."""

import numpy as np
from scipy.spatial.distance import cdist
from skimage import color

BROWN, BLUE, WHITE = (130, 80, 40), (70, 90, 170), (240, 240, 240)


def stripes(*colors, shape=(30, 20), noise=0, seed=0):
    """Stripes side by side, each of the given shape."""
    image = np.concatenate([np.full((*shape, len(c)), c, float) for c in colors], axis=1)
    image += np.random.default_rng(seed).normal(0, noise, image.shape)
    return image.round().clip(0, 255).astype(np.uint8)


def _extended(c):
    pairs = [(c[..., i], c[..., j]) for i, j in ((0, 1), (1, 2), (2, 0))]
    polar = [plane for a, b in pairs for plane in (np.hypot(a, b), np.arctan2(b, a))]
    return np.concatenate([c, np.stack(polar, -1)], -1)


def _cone(rgb):
    h, s, v = np.moveaxis(color.rgb2hsv(rgb), -1, 0)
    return np.stack([s * np.cos(2 * np.pi * h), s * np.sin(2 * np.pi * h), v], -1)


REPRESENTATIONS = {
    "rgb": lambda rgb: rgb,
    "channels": lambda rgb: rgb,
    "hsv": color.rgb2hsv,
    "hsv-cone": _cone,
    "ycbcr": lambda rgb: color.rgb2ycbcr(rgb) / 255,
    "lab": color.rgb2lab,
    "luv": color.rgb2luv,
    "xyz": color.rgb2xyz,
    "ab": lambda rgb: color.rgb2lab(rgb)[..., 1:],
    "od": lambda rgb: -np.log10(np.maximum(rgb, 0.5 / 255)),
    "hed": color.rgb2hed,
    "rgb-extended": _extended,
    "hsv-extended": lambda rgb: _extended(color.rgb2hsv(rgb)),
    "ycbcr-extended": lambda rgb: _extended(color.rgb2ycbcr(rgb) / 255),
}


def distances(x, c, metric, p=5, covariance=None):
    """Distances from (n, features) points to (k, features) centres."""
    a, b = np.broadcast_arrays(x[:, None], c[None])
    match metric:
        case "minkowski":
            return cdist(x, c, metric, p=p)
        case "mahalanobis":
            return cdist(x, c, metric, VI=np.linalg.pinv(covariance))
        case "chi-square":
            return np.sqrt(((a - b) ** 2 / np.where(a + b > 0, a + b, 1)).sum(-1))
        case "squared-chord":
            return cdist(np.sqrt(x), np.sqrt(c), "sqeuclidean")
        case "cie94":
            return color.deltaE_ciede94(a, b)
        case "cie94-textiles":
            return color.deltaE_ciede94(a, b, kL=2, k1=0.048, k2=0.014)
        case "ciede2000":
            return color.deltaE_ciede2000(a, b)
    return cdist(x, c, metric)


def costs(x, c, metric, p=5, covariance=None):
    linear = ("cityblock", "chebyshev", "canberra", "squared-chord", "cosine")
    power = 1 if metric in linear else p if metric == "minkowski" else 2
    return distances(x, c, metric, p, covariance) ** power


def scores(image, labels, spatial_ndim):
    """The four scores of a channels-last image on 0-1, by the definitions, one region at a time."""
    regions = [r for r in np.unique(labels) if r]
    mean = {r: image[labels == r].mean(0) for r in regions}
    total = np.count_nonzero(labels)
    pairs = []
    for axis in range(labels.ndim)[-spatial_ndim:]:
        moved = np.moveaxis(labels, axis, 0)
        pairs += zip(moved[:-1].ravel().tolist(), moved[1:].ravel().tolist(), strict=True)
    pairs = [(a, b) for a, b in pairs if a and b and a != b]
    pairs += [(b, a) for a, b in pairs]
    inter = 0
    for r in regions:
        contrasts = [
            abs(mean[r] - mean[s]) / (abs(mean[r]) + abs(mean[s])) for a, s in pairs if a == r
        ]
        inter += (labels == r).sum() / total * (np.mean(contrasts) if contrasts else 0)
    residual = sum(((image[labels == r] - mean[r]) ** 2).sum() for r in regions)
    intra = sum((255 * image[labels == r]).var(0).mean() for r in regions) / 255
    snr = 10 * np.log10((image[labels > 0] ** 2).sum() / residual)
    return intra, inter, residual / total / image.shape[-1], snr


def annotation(x0, x1, **properties):
    ring = [[x0, 0], [x1, 0], [x1, 30], [x0, 30], [x0, 0]]
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "properties": properties,
    }
