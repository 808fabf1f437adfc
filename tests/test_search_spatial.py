import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from chromaseg import spatial
from chromaseg.pixels import as_pixels
from chromaseg.settings import Settings
from chromaseg.view import View


@pytest.mark.parametrize("sigma", [0.1, 1.0, 2.5, 20.0])
@pytest.mark.parametrize("shape", [(37,), (1, 9), (2, 30, 41)])
@pytest.mark.parametrize("share", [1.0, 0.7])
def test_smoothing_is_scipys_gaussian_over_the_valid_pixels_of_a_plane(sigma, shape, share):
    rng = np.random.default_rng(0)
    image, mask = rng.random(shape), rng.random(shape) < share
    block = as_pixels(image, mask=mask, channel_axis=None).read()
    (found,) = spatial.planes(block, (0, 1), False, [sigma], (), 1.0)
    sums, weights = (
        gaussian_filter(part, sigma, mode="constant", truncate=3, axes=range(len(shape))[-2:])
        for part in (image * mask, 1.0 * mask)
    )
    np.testing.assert_allclose(found[mask], sums[mask] / weights[mask], atol=1e-5)


def test_a_pixel_is_the_same_to_the_bit_in_any_window():
    rng = np.random.default_rng(0)
    image, mask = rng.random((120, 150, 3)), np.ones((120, 150), bool)
    mask[:20, :30] = False
    settings = Settings(representation="rgb+texture+edge+bands", smoothing=1.7)
    view = View(as_pixels(image, mask=mask), (0, 1), settings)
    whole = view.read((slice(0, 120), slice(0, 150))).prepared.values
    for top, left, height, width in rng.integers([0, 0, 1, 1], [90, 110, 30, 40], (20, 4)):
        window = slice(top, top + height), slice(left, left + width)
        found = view.read(window).prepared.values
        np.testing.assert_array_equal(found[mask[window]], whole[window][mask[window]])


@pytest.mark.parametrize("shape", [(200, 40), (30, 9, 11), (2, 3, 130, 20)])
def test_bands_of_rows_leave_no_seams(monkeypatch, shape):
    rng = np.random.default_rng(0)
    block = as_pixels(
        rng.integers(0, 256, (*shape, 3), np.uint8), mask=rng.random(shape) < 0.9
    ).read()
    arguments = (0.0, 255.0), True, [1.0], [spatial.SPATIAL_FEATURES["edge"]], 1.0
    whole = np.stack(spatial.planes(block, *arguments), axis=-1)
    monkeypatch.setattr(spatial, "_BAND_PIXELS", 300)
    banded = spatial.prepare(block, *arguments[:2], 1.0, *arguments[3:])
    np.testing.assert_array_equal(banded.values, whole)
