import numpy as np
import PIL.Image
import pytest

import chromaseg
from chromaseg.files.overlay import overlay


def test_labels_are_blended_and_the_rest_is_untouched():
    picture, labels = np.full((300, 400, 3), 100, np.uint8), np.zeros((300, 400), np.uint8)
    labels[:, :100] = 2
    page = np.asarray(overlay(picture, labels, [(0, 1, 0), (1, 0, 0)], ["a", "b"]))
    np.testing.assert_allclose(page[5, 5], (177.5, 50, 50), atol=1)
    assert (page[:300, 100:400] == 100).all()
    assert (picture == 100).all()


@pytest.mark.parametrize("count", [1, 7, 255])
def test_every_class_has_a_whole_swatch_on_a_tiny_picture(count):
    colors = [(n / 255, 0, 1) for n in range(count)]
    names = [f"Färbung\n{n} $\\x\0 " + "long " * (n % 30) for n in range(count)]
    page = overlay(np.zeros((2, 3, 3), np.uint8), np.zeros((2, 3), np.uint8), colors, names)
    areas = {color: area for area, color in page.getcolors(2**16)}
    assert {areas[n, 0, 255] for n in range(count)} == {13 * 13}
    assert (np.asarray(page)[:172, :258] == 0).all()


def test_names_are_drawn():
    blank = np.zeros((9, 9, 3), np.uint8), np.ones((9, 9), np.uint8), [(1, 0, 0)]
    assert len({overlay(*blank, [name]).tobytes() for name in ("", "α", "β", "ж")}) == 4


@pytest.mark.parametrize(("name", "kind"), [("a.png", "PNG"), ("a.JPG", "JPEG"), ("a.tif", "TIFF")])
def test_the_suffix_decides_the_format(tmp_path, name, kind):
    chromaseg.save_overlay(tmp_path / name, chromaseg.segment(np.uint8([[0, 200]]), 2))
    with PIL.Image.open(tmp_path / name) as picture:
        assert picture.format == kind
