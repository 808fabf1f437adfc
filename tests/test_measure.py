import dask.array as da
import numpy as np
import pandas as pd
import pytest
from oracles import BLUE, BROWN, WHITE, stripes
from scipy import ndimage
from skimage import draw, morphology
from skimage.measure import label, points_in_poly, regionprops_table

import chromaseg
from chromaseg import Image, Polygon, PolygonMask, measure, measure_objects, segment, tiles


@pytest.fixture(scope="module")
def model():
    fitted = chromaseg.fit(stripes(BROWN, BLUE, WHITE, noise=3), 3)
    return fitted.with_classes({"brown": 1, "blue": 2, "glass": 3}, ignore=["glass"])


@pytest.mark.parametrize("channels", [3, 24])
def test_a_large_planar_image_has_its_means_and_densities(channels):
    planes = np.random.default_rng(0).integers(0, 65536, (channels, 256, 512), np.uint16)
    labels = 1 + (planes[0] > 30_000)
    table = measure(Image(planes, 0, rgb=False), labels)
    for row, own in enumerate(planes[:, labels == value] for value in (1, 2)):
        densities = -np.log10(np.maximum(own / 65535, 0.5 / 255))
        np.testing.assert_allclose(table.filter(regex="^mean_").loc[row], own.mean(axis=1))
        np.testing.assert_allclose(table.filter(regex="^od_").loc[row], densities.mean(axis=1))


def painted(labels):
    return np.uint8([(0, 0, 0), BROWN, BLUE, WHITE])[labels]


def by_class(table):
    return table.set_index("class")


def test_an_absent_class_keeps_its_row(model):
    table = by_class(measure(segment(stripes(BLUE, WHITE, noise=3, seed=1), model=model)))
    assert table.fraction[["brown", "blue"]].tolist() == [0, 1]
    assert np.isnan(table.fraction["glass"])


def test_physical_area_colour_and_density(model):
    image = Image(stripes(BROWN, BLUE, BLUE, BLUE, shape=(100, 25)), spacing=(500, 250), unit="nm")
    brown = by_class(measure(segment(image, model=model))).loc["brown"]
    assert (brown.pixels, brown.area, brown.unit, brown.fraction) == (2500, 312.5, "µm²", 0.25)
    assert (brown.mean_red, brown.od_blue) == pytest.approx((130, -np.log10(40 / 255)))
    assert measure(segment(image, model=model), spacing=2).area[0] == 10_000
    assert measure(segment(image.data, model=model)).unit[0] == "px"


def test_means_of_other_types_and_labels_from_elsewhere():
    rng = np.random.default_rng(0)
    image, labels = rng.uniform(1, 4000, (9, 30, 30)), rng.choice([0, 2, 9], (9, 30, 30))
    table = measure(image, labels, spacing=(2, 1, 1))
    assert table.label.tolist() == [2, 9]
    assert table.area.tolist() == [2 * (labels == j).sum() for j in (2, 9)]
    np.testing.assert_allclose(table.mean_c1, [image[labels == j].mean() for j in (2, 9)])
    np.testing.assert_allclose(
        table.od_c1[0], -np.log10(np.maximum(image[labels == 2] / 4095, 0.5 / 255)).mean()
    )
    assert table.unit[0] == "µm³"


def test_more_glass_changes_nothing(model):
    tables = [
        measure(segment(stripes(BROWN, BLUE, BLUE, *[WHITE] * n), model=model)) for n in (0, 9)
    ]
    assert tables[0].fraction[0] == tables[1].fraction[0] == 1 / 3


@pytest.mark.parametrize("form", ["numbers", "masks", "polygons"])
def test_regions_brown_blue_and_glass(model, form):
    numbers = np.tile(np.repeat([1, 2, 3], 20), (30, 1))
    boxes = {
        n: np.array([(0, 0), (0, 20), (30, 20), (30, 0)]) + np.array([0, 20 * n - 20])
        for n in (1, 2, 3)
    }
    regions = {
        "numbers": numbers,
        "masks": {n: numbers == n for n in boxes},
        "polygons": {n: PolygonMask((30, 60), [Polygon([box])]) for n, box in boxes.items()},
    }[form]
    table = measure(
        segment(stripes(BROWN, BLUE, WHITE), model=model), regions=regions, objects=True
    )
    brown = table[table["class"] == "brown"].set_index("region")
    assert brown.fraction[[1, 2]].tolist() == [1, 0]
    assert np.isnan(brown.fraction[3])
    assert "ignored" in brown.note[3]
    assert brown.objects.tolist() == [1, 0, 0]
    assert table.groupby("region").pixels.sum().tolist() == [600] * 3


@pytest.mark.parametrize(("value", "message"), [(0, "nothing to measure"), (0.5, "whole numbers")])
def test_bad_regions(model, value, message):
    with pytest.raises(ValueError, match=message):
        measure(segment(stripes(BROWN), model=model), regions=np.full((30, 20), value))


def test_carbon_is_unclassified_and_masked_pixels_are_not(model):
    image = stripes(BROWN, BLUE, (15, 15, 15), BROWN)
    table = by_class(measure(segment(image, model=model, mask=np.indices((30, 80))[1] < 60)))
    assert table.pixels.to_dict() == {"brown": 600, "blue": 600, "glass": 0, "unclassified": 600}
    assert (table.fraction["brown"], table.fraction["unclassified"]) == (0.5, 1 / 3)


def test_frames_are_measured_apart(model):
    movie = Image(np.stack([stripes(BROWN, BLUE), stripes(BROWN, BROWN)]), spatial_ndim=2)
    result = segment(movie, model=model)
    assert measure(result).query("label == 1").set_index("frame").fraction.to_dict() == {
        0: 0.5,
        1: 1,
    }
    assert measure_objects(result, classes=["brown"]).pixels.tolist() == [600, 1200]


def test_polygons_match_a_point_in_polygon_test():
    rng = np.random.default_rng(0)
    for _ in range(20):
        ring = rng.uniform(-10, 50, (7, 2))
        expected = points_in_poly(np.argwhere(np.ones((40, 45))), ring).reshape(40, 45)
        mask = PolygonMask((40, 45), [Polygon([ring])])
        np.testing.assert_array_equal(mask, expected)
        np.testing.assert_array_equal(mask[7:30, 11:20], expected[7:30, 11:20])
        np.testing.assert_array_equal(PolygonMask((40, 45), exclude=[Polygon([ring])]), ~expected)


def blobs(shape, seed=0, sigma=2):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return np.digitize(field / field.std(), [-0.7, 0.6]).astype(np.uint8) + 1


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_an_object_belongs_where_most_of_it_lies(named, seed):
    labels, zones = (
        blobs((90, 80), seed, 1.5),
        np.kron([[1, 2, 0], [3, 4, 0]], np.ones((45, 27), int))[:, :80],
    )
    masks = {n: zones == n for n in range(1, 5)} | ({5: np.isin(zones, [1, 2])} if named else {})
    objects, expected = label(labels), set()
    for number in range(1, objects.max() + 1):
        shares = {name: mask[objects == number].mean() for name, mask in masks.items()}
        names = [name for name, share in shares.items() if share > 0.5]
        parts = {name: share for name, share in shares.items() if share < 1}
        inside = (zones[objects == number] > 0).mean()
        if max(parts.values()) <= 0.5 <= min(inside, sum(parts.values()) + 1e-9):
            names.append(max(parts, key=parts.get))
        expected |= {(name, number) for name in names}
    table = measure_objects(painted(labels), labels, regions=masks if named else zones)
    assert sorted(zip(table.region, table.object, strict=True)) == sorted(expected)
    assert table.object[table.region < 5].is_unique


def test_two_regions_over_one_small_part_of_an_object_do_not_count_it():
    labels = np.ones((4, 10), np.uint8)
    for width, count in (3, 0), (6, 2):
        part = np.indices(labels.shape)[1] < width
        assert (
            len(measure_objects(painted(labels), labels, regions={"a": part, "b": part})) == count
        )


@pytest.mark.parametrize("shape", [(90, 80), (12, 30, 31)])
def test_objects_match_regionprops(shape):
    labels, spacing = blobs(shape), (2.0, 0.5, 0.25)[-len(shape) :]
    image = np.random.default_rng(1).integers(0, 256, (*shape, 3), np.uint8)
    table = measure_objects(image, labels, spacing=spacing)
    np.testing.assert_array_equal(chromaseg.label_objects(image, labels), label(labels))
    names = {
        "area": "area",
        "diameter": "equivalent_diameter_area",
        "major_axis": "axis_major_length",
    }
    names |= (
        {"minor_axis": "axis_minor_length", "eccentricity": "eccentricity"}
        if len(shape) == 2
        else {}
    )
    expected = regionprops_table(
        label(labels), image, [*names.values(), "centroid", "intensity_mean"], spacing=spacing
    )
    names |= {"x": f"centroid-{len(shape) - 1}", "mean_green": "intensity_mean-1"}
    for ours, theirs in names.items():
        np.testing.assert_allclose(table[ours], expected[theirs], atol=1e-6)


def test_perimeters():
    labels = blobs((90, 80))
    expected = regionprops_table(label(labels), properties=["perimeter_crofton"])[
        "perimeter_crofton"
    ]
    np.testing.assert_allclose(measure_objects(labels, labels).perimeter, expected)
    disc = np.zeros((100, 200), np.uint8)
    disc[draw.ellipse(50, 100, 40, 80)] = 1
    assert measure_objects(disc, disc, spacing=(1, 0.5)).perimeter[0] == pytest.approx(
        80 * np.pi, rel=0.02
    )


def test_borders_and_distances(model):
    labels = np.full((20, 40), 3)
    labels[2:6, 2:8], labels[2:6, 8:10], labels[12:16, 30:32] = 1, 2, 2
    result = segment(painted(labels), model=model, spacing=(2, 1))
    borders = chromaseg.measure_borders(result).set_index(["class", "neighbor"])
    assert borders.border["brown"].to_dict() == {"blue": 8, "glass": 20}
    assert borders.share["brown", "blue"] == 8 / 28
    np.testing.assert_allclose(
        measure_objects(result).distance_to_brown, [np.nan, 4, np.hypot(20, 26)]
    )


def test_touching_discs_are_split_and_an_ellipse_is_not(model):
    labels = np.full((70, 120), 3)
    for center in (20, 20), (20, 36), (34, 44):
        labels[draw.disk(center, 10)] = 1
    labels[draw.ellipse(45, 80, 8, 30, rotation=0.4)] = 1
    result = segment(painted(labels), model=model, spacing=0.5)
    assert len(measure_objects(result)) == 2
    split = result.with_cleanup(split=4, unit="µm")
    assert len(measure_objects(split)) == 4
    brown = measure(split, objects=True).iloc[0]
    assert brown.density == pytest.approx(4 / (brown.area / 1e6))
    assert brown.mean_object_area == pytest.approx(brown.area / 4)


def test_a_lone_slice_is_a_plane_unless_it_has_a_z_step(model):
    image = painted(np.where(blobs((120, 130), sigma=2) == 2, 1, 3))
    model = model.with_cleanup(fill_holes=30, split=4, unit="px")
    plane, lone = (segment(one, model=model, spacing=0.5) for one in (image, image[None]))
    np.testing.assert_array_equal(lone.labels[0], plane.labels)
    pd.testing.assert_frame_equal(
        measure_objects(lone).drop(columns="frame"), measure_objects(plane)
    )
    steps, named = (2, 0.5, 0.5), Image(image[None], axes="ZYXC")
    for table in (
        measure(segment(image[None], model=model, spacing=steps)),
        measure(segment(named, model=model, spacing=steps)),
        measure(lone, spacing=steps),
        measure(image[None], lone.labels, spacing=steps),
    ):
        assert set(table.unit) == {"µm³"}


def test_cleanup_matches_scikit_image(model):
    labels = np.pad(np.where(blobs((120, 130), sigma=1.2) == 2, 1, 3), 8, constant_values=3)
    image, brown = painted(labels), labels == 1
    filled = model.with_cleanup(fill_holes=12, classes=["brown"]).predict(image) == 1
    np.testing.assert_array_equal(filled, morphology.remove_small_holes(brown, max_size=12))
    kept = model.with_cleanup(min_size=12, classes=["glass"]).predict(image) == 3
    np.testing.assert_array_equal(
        kept, morphology.remove_small_objects(~brown, max_size=11, connectivity=2)
    )
    voted = model.with_cleanup(majority=2).predict(image) == 1
    np.testing.assert_array_equal(voted, ndimage.median_filter(brown, 5))
    assert (filled != brown).any()
    assert (kept == brown).any()


@pytest.mark.parametrize(
    ("spacing", "radius", "window"),
    [
        ((1, 1), 9, (19, 19)),
        ((1 / 3, 1 / 3), 1, (9, 9)),
        ((3, 1), 4, (3, 9)),
        ((4, 4), 1, (1, 1)),
        ((5, 1, 1), 2, (1, 5, 5)),
        ((1, 1, 1), 1, (3, 3, 3)),
    ],
)
def test_the_majority_filter_keeps_its_physical_size(spacing, radius, window):
    brown = np.pad(blobs((30,) * len(spacing), sigma=1.5) == 2, 10)
    model = chromaseg.fit(stripes(BROWN, WHITE), 2, spacing=1).with_cleanup(majority=radius)
    image = Image(painted(np.where(brown, 1, 3)), spatial_ndim=len(spacing))
    voted = model.predict(image, spacing=spacing) == 1
    assert voted.any()
    np.testing.assert_array_equal(voted, ndimage.median_filter(brown, window))


def test_a_minimum_size_keeps_its_physical_meaning():
    labels = np.full((40, 40), 3)
    labels[2:5, 2:5], labels[20:26, 20:26] = 1, 1
    image = painted(labels)
    finer = image.repeat(2, 0).repeat(2, 1)
    for cleanup in ({"min_size": 4}, {"min_size": 16, "unit": "px"}):
        model = chromaseg.fit(image, 2, spacing=0.5).with_cleanup(**cleanup)
        assert (model.predict(image, spacing=0.5) == 1).sum() == 36
        assert (model.predict(finer, spacing=0.25) == 1).sum() == 144
    with pytest.raises(ValueError, match="pixel size"):
        model.with_cleanup(min_size=4).predict(image)


@pytest.mark.parametrize("seed", range(6))
def test_tiles_give_the_result_of_the_whole(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    shape, ndim = [((110, 90), 2), ((2, 60, 70), 2), ((9, 40, 45), 3)][seed % 3]
    image = painted(blobs(shape, seed, 1.5)) + rng.integers(0, 9, (*shape, 3), np.uint8)
    mask = blobs(shape, seed + 9, 6) > 1 if seed % 2 else None
    model = chromaseg.fit(
        image, 4, smoothing=seed % 2, representation="lab+bands" if seed == 3 else None
    )
    model = model.with_cleanup(
        majority=seed % 2, fill_holes=rng.integers(40), min_size=rng.integers(300), split=4
    )
    regions = blobs(shape, 99, 9) - 1
    whole = segment(Image(image, spatial_ndim=ndim), model=model, mask=mask)
    monkeypatch.setattr(tiles, "TILE_SIDE", 64)
    chunks = [int(rng.integers(size // 3 + 1, size + 1)) for size in image.shape]
    tiled = segment(Image(da.from_array(image, chunks), spatial_ndim=ndim), model=model, mask=mask)

    np.testing.assert_array_equal(tiled.labels, whole.labels)
    assert tiled.scores == pytest.approx(whole.scores, rel=1e-10)
    for function, options in (
        (measure, {"regions": regions}),
        (measure_objects, {"regions": regions}),
        (chromaseg.measure_borders, {}),
    ):
        pd.testing.assert_frame_equal(
            function(tiled, **options), function(whole, **options), atol=1e-6
        )


@pytest.mark.parametrize("shape", [(50, 61), (7, 20, 21)])
def test_ragged_objects_are_counted_once_across_small_tiles(monkeypatch, shape):
    labels = np.random.default_rng(0).choice(
        np.uint8([0, 1, 2]), shape, p=[0.8, 0.1, 0.1] if len(shape) == 3 else None
    )
    monkeypatch.setattr(tiles, "TILE_SIDE", 16)
    table = measure_objects(da.from_array(labels), labels, channel_axis=None)
    np.testing.assert_array_equal(table.pixels, np.bincount(label(labels).ravel())[1:])


def test_a_thin_ring_is_not_split():
    """Its smoothed depth peaks in the hole, where it has no pixel."""
    image = np.full((9, 9), 255, np.uint8)
    image[3:6, 3:6], image[4, 4] = 0, 255
    result = segment(image, 2).with_cleanup(split=2, classes=["cluster 1"])
    table = measure_objects(result)
    assert table[table.label == 1].pixels.tolist() == [8]


@pytest.mark.parametrize("spacing", [(1, 1), (0.37, 0.37), (0.3, 0.21)])
def test_an_object_splits_among_others_as_it_does_alone(model, spacing):
    rng, fields = np.random.default_rng(0), np.full((30, 40, 60), 3)
    for field in fields:  # Equal discs make ties, which the neighbours must not break.
        radius = rng.integers(4, 10)
        for place in range(rng.integers(1, 4)):
            field[draw.disk((19, 12 + place * (2 * radius - 2)), radius)] = 1
    model = model.with_cleanup(split=4 * spacing[0], min_size=60 * np.prod(spacing), unit="µm")

    def sizes(labels):
        return measure_objects(segment(painted(labels), model=model, spacing=spacing)).pixels

    together = sizes(np.vstack(fields))
    assert len(together) > len(fields)
    assert together.tolist() == [size for field in fields for size in sizes(field)]


def test_splitting_leaves_no_piece_below_the_smallest_size(model):
    labels = np.full((50, 70), 3)
    for center, radius in ((25, 16), 10), ((25, 34), 10), ((25, 47), 5):
        labels[draw.disk(center, radius)] = 1
    result = segment(painted(labels), model=model)
    assert len(measure_objects(result.with_cleanup(split=6))) == 3
    sizes = measure_objects(result.with_cleanup(split=6, min_size=100)).pixels
    assert (len(sizes), sizes.sum()) == (2, (labels == 1).sum())


def test_a_grouped_table_keeps_its_names_in_csv(tmp_path):
    table = pd.DataFrame({"class": ["=a", "b"], "n": pd.array([1, None]), "x": [0.1, np.nan]})
    chromaseg.write_csv(tmp_path / "t.csv", table.set_index("class"))
    assert (tmp_path / "t.csv").read_text().split() == ["class,n,x", "'=a,1,0.1", "b,,"]


def test_columns_of_one_name_and_a_series_keep_their_own_values_in_csv(tmp_path):
    table = pd.DataFrame([[1, 2]], pd.Index(["a"], name="x"), ["x", "x"])
    chromaseg.write_csv(tmp_path / "t.csv", table)
    assert (tmp_path / "t.csv").read_text().split() == ["x,x,x", "a,1,2"]
    chromaseg.write_csv(tmp_path / "t.csv", table.iloc[:, 1])
    assert (tmp_path / "t.csv").read_text().split() == ["x,x", "a,2"]


@pytest.mark.parametrize("radius", [22, 90])
def test_touching_cells_are_split_in_a_thin_volume(radius):
    rows, columns = np.indices((2 * radius + 9, 4 * radius)) - radius - 4
    discs = np.minimum(np.hypot(rows, columns), np.hypot(rows, columns - 1.7 * radius)) < radius
    result = chromaseg.segment(np.uint8([discs] * 8) * 200, 2)
    result = result.with_cleanup(split=radius, classes=["cluster 2"])
    assert len(chromaseg.measure_objects(result, classes=["cluster 2"])) >= 2


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("shape", [(50, 61), (12, 20, 21)])
def test_objects_at_the_edge_or_at_the_mask_are_marked(monkeypatch, shape, lazy):
    rng = np.random.default_rng(0)
    labels, mask = np.uint8(rng.random(shape) < 0.6 / len(shape) ** 2), rng.random(shape) > 0.03
    monkeypatch.setattr(tiles, "TILE_SIDE", 16)
    image = da.from_array(labels) if lazy else labels
    table = measure_objects(image, labels, mask=mask, channel_axis=None)
    objects = label(labels * mask)
    cut = np.unique(objects[~ndimage.binary_erosion(mask)])
    np.testing.assert_array_equal(table.on_edge, np.isin(table.object, cut))
    assert 0.1 < table.on_edge.mean() < 0.9
