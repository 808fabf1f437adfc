import json
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import shapely
from oracles import annotation
from scipy import ndimage
from skimage.measure import grid_points_in_poly

import chromaseg
from chromaseg.files import geojson
from chromaseg.files.geojson import read_geojson, write_geojson

NAMES = {1: 'tissue "α"', 2: "DAB"}
COLORS = {1: (1, 0, 0), 2: (0, 0.2, 1)}
SQUARE = {"type": "Polygon", "coordinates": [[[1, 2], [4, 2], [4, 3], [1, 3], [1, 2]]]}


def fill(annotation, shape):
    return np.logical_xor.reduce([grid_points_in_poly(shape, ring) for ring in annotation.rings])


@pytest.mark.parametrize("side", [3, 8, 1024])
@pytest.mark.parametrize("seed", range(8))
def test_each_piece_is_one_valid_feature_for_any_tiling(tmp_path, monkeypatch, seed, side):
    monkeypatch.setattr(geojson, "TRACED_SIDE", side)
    share = 0.25 + 0.09 * seed
    rest = (1 - share) / 4
    labels = np.random.default_rng(seed).choice(4, (25, 31), p=[rest, share, 2 * rest, rest])
    labels = labels.astype(np.uint8)
    path = tmp_path / "a.geojson"
    write_geojson(path, da.from_array(labels, 11) if seed % 2 else labels, NAMES, COLORS)

    expected = set()
    for label, name in NAMES.items():
        pieces, count = ndimage.label(labels == label, np.ones((3, 3)))
        expected |= {(name, (pieces == n + 1).tobytes()) for n in range(count)}
    found = [(a.classification, fill(a, labels.shape).tobytes()) for a in read_geojson(path)]
    assert sorted(found) == sorted(expected)
    for feature in json.loads(path.read_text())["features"]:
        outline = shapely.geometry.shape(feature["geometry"])
        assert outline.is_valid, shapely.is_valid_reason(outline)
        assert outline.area == feature["properties"]["measurements"]["Pixels"]


@pytest.mark.parametrize("seed", range(12))
def test_joined_outlines_have_the_corners_of_those_traced_whole(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.random(rng.integers(10, 40, 2)), seed % 3 / 2)
    labels = np.uint8(np.digitize(field, np.quantile(field, [0.1, 0.7])))
    outlines = []
    for side in 1024, seed + 1:
        monkeypatch.setattr(geojson, "TRACED_SIDE", side)
        write_geojson(path := tmp_path / "a.geojson", labels, NAMES, COLORS)
        found = [
            shapely.geometry.shape(one["geometry"])
            for one in json.loads(path.read_text())["features"]
        ]
        assert all(part.exterior.is_ccw for part in shapely.get_parts(found))
        outlines.append(sorted(one.normalize().wkt for one in found))
    assert outlines[0] == outlines[1]


def test_coordinates_and_properties_are_qupaths(tmp_path):
    labels = np.zeros((5, 6), np.uint8)
    write_geojson(tmp_path / "a.geojson", labels, NAMES, COLORS)
    assert read_geojson(tmp_path / "a.geojson") == []
    labels[2, 1:4] = 2
    write_geojson(tmp_path / "a.geojson", labels, NAMES, COLORS)
    (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert feature["geometry"] == SQUARE
    assert feature["properties"] == {
        "objectType": "annotation",
        "classification": {"name": "DAB", "color": [0, 51, 255]},
        "measurements": {"Pixels": 3},
    }


def test_a_volume_is_refused(tmp_path):
    with pytest.raises(ValueError, match="single plane"):
        chromaseg.save_outlines(tmp_path / "a.geojson", chromaseg.segment(np.ones((5, 6, 7, 3)), 1))


def test_labels_beyond_a_byte_are_not_taken_for_classes(tmp_path):
    result = chromaseg.segment(np.uint8([[0, 200]]), 2)
    with pytest.raises(ValueError, match="uint8"):
        chromaseg.save_outlines(
            tmp_path / "a.geojson", replace(result, labels=np.array([[257, 2]]))
        )


@pytest.mark.parametrize("side", [17, 1024])
def test_outlines_are_those_of_the_objects_that_are_counted(tmp_path, monkeypatch, side):
    monkeypatch.setattr(geojson, "TRACED_SIDE", side)
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(70, 80)), 2)
    image = (np.digitize(field / field.std(), [-0.6, 0.5]) * 100).astype(np.uint8)
    whole = chromaseg.segment(image, 3)
    result = whole.with_cleanup(split=4, classes=["cluster 1", "cluster 3"])
    chromaseg.save_outlines(tmp_path / "a.geojson", result)
    objects = chromaseg.label_objects(result)
    assert objects.max() > chromaseg.label_objects(whole).max() + 10
    found = [fill(one, image.shape).tobytes() for one in read_geojson(tmp_path / "a.geojson")]
    assert sorted(found) == sorted((objects == n + 1).tobytes() for n in range(objects.max()))


@pytest.mark.parametrize(
    "wrap", [lambda f: f, lambda f: [f], lambda f: {"type": "FeatureCollection", "features": [f]}]
)
def test_reads_each_form_of_export(tmp_path, wrap):
    properties = {"name": "Région", "classification": {"names": ["Tumor", "Positive"]}}
    feature = {"type": "Feature", "geometry": SQUARE, "properties": properties}
    (tmp_path / "a.json").write_text(json.dumps(wrap(feature), ensure_ascii=False), "utf-8-sig")
    (annotation,) = read_geojson(tmp_path / "a.json")
    assert (annotation.name, annotation.classification) == ("Région", "Tumor: Positive")
    assert annotation.rings[0].tolist() == [[1.5, 0.5], [1.5, 3.5], [2.5, 3.5], [2.5, 0.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"type": "Feat', "bad.json"),
        ("3", "no GeoJSON features"),
        ("[3]", "feature 1: it has no geometry"),
        ('{"geometry": {"type": "Point", "coordinates": [1, 2]}}', "Point is not an area"),
        ('{"type": "Polygon"}', "no coordinates"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [1, NaN], [2, 2]]]}', "finite"),
    ],
)
def test_bad_files_are_named(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_geojson(tmp_path / "bad.json")


def test_nested_annotations_count_like_listed_ones(tmp_path):
    cell = annotation(0, 60, objectType="cell")
    ignored = annotation(0, 5, classification={"name": "Ignore*"})
    inner = annotation(0, 20, name="inner", childObjects=[ignored, cell])
    path = tmp_path / "a.geojson"
    path.write_text(json.dumps([annotation(0, 40, name="outer", childObjects=[inner])]))
    mask, regions = chromaseg.read_regions(path, (30, 60))
    ones = np.ones((30, 60), np.uint8)
    table = chromaseg.measure(ones, ones, mask=mask, regions=regions)
    assert dict(zip(table.region, table.pixels, strict=True)) == {"outer": 1050, "inner": 450}
