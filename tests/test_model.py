import dataclasses
import json
import random
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from oracles import BLUE, BROWN, WHITE, stripes

import chromaseg

IMAGE = stripes(BROWN, BLUE, WHITE, noise=3)
VERSION_1 = Path(__file__).with_name("model-v1.json")


@pytest.fixture(scope="module")
def model():
    return chromaseg.fit(IMAGE, 3).with_classes(
        {"brown": 1, "blue": 2, "glass": 3}, ignore=["glass"]
    )


def test_pooled_images_share_one_model():
    images = [stripes(BROWN, WHITE, noise=2), stripes(BLUE, WHITE, noise=2, shape=(300, 200))]
    for given in (images, [lambda image=image: image for image in images]):
        pooled = chromaseg.fit(given, 3)
        np.testing.assert_allclose(pooled.centers * 255, [BROWN, BLUE, WHITE], atol=0.5)
        assert [np.unique(pooled.predict(image)).tolist() for image in images] == [[1, 3], [2, 3]]


def test_a_pool_has_one_value_range_and_one_channel_count():
    dim, bright = np.uint16([[0, 200]]), np.uint16([[0, 4000]])
    assert chromaseg.fit([dim, bright], 3).value_range == (0, 4095)
    with pytest.raises(ValueError, match="same channels"):
        chromaseg.fit([IMAGE, IMAGE[..., 0]])


def test_predict_maps_certain_ranges_and_asks_about_others(model):
    expected = model.predict(IMAGE)
    for image in (IMAGE / 255, IMAGE.astype(np.uint16) * 257):
        np.testing.assert_array_equal(model.predict(image), expected)
    twelve_bit = IMAGE.astype(np.uint16) * 16
    with pytest.raises(ValueError, match="value_range"):
        model.predict(twelve_bit)
    np.testing.assert_array_equal(model.predict(twelve_bit, value_range=(0, 4095)), expected)
    # A dark image of the model's own type is not stretched.
    assert (chromaseg.fit(np.uint16([[200, 4000]]), 2).predict(np.uint16([[190, 210]])) == 1).all()


def test_classes_are_numbered_in_the_order_given(model):
    merged = model.with_classes({"glass": [3], "tissue": [1, 2]})
    assert merged.predict(IMAGE)[0, ::20].tolist() == [2, 2, 1]
    assert model.with_classes({"blue": [2]}).class_names == ("blue", "cluster 1", "cluster 3")
    assert model.with_classes({"a": 1, "b": [2, 3]}, labels={"a": 7}).predict(IMAGE)[
        0, ::20
    ].tolist() == [7, 1, 1]


@pytest.mark.parametrize(
    ("classes", "options", "message"),
    [
        ({"a": [4]}, {}, "1 to 3"),
        ({"a": [1], "b": [1]}, {}, "both"),
        ({"a": []}, {}, "no clusters"),
        ({"unclassified": [1]}, {}, "another name"),
        ({"a": [1]}, {"ignore": ["b"]}, "no class 'b'"),
        ({"a": [1]}, {"colors": {"a": "red"}}, "colour"),
    ],
)
def test_bad_classes(model, classes, options, message):
    with pytest.raises(ValueError, match=message):
        model.with_classes(classes, **options)


def test_is_immutable(model):
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.classes = ()
    with pytest.raises(ValueError, match="read-only"):
        model.centers[0, 0] = 1


def test_an_empty_mask_is_refused(model):
    with pytest.raises(ValueError, match="mask is empty"):
        model.predict(IMAGE, mask=np.zeros(IMAGE.shape[:2], bool))


def test_the_wrong_number_of_channels(model):
    with pytest.raises(ValueError, match=r"3 channel.*has 1"):
        model.predict(IMAGE[..., 0])


@pytest.mark.parametrize("options", [{}, {"representation": "ab"}, {"metric": "cosine"}])
def test_unseen_colours_are_unclassified_and_mild_shifts_are_not(options):
    fitted = chromaseg.fit(IMAGE, 3, **options)
    other = stripes((15, 15, 15), (30, 200, 60), np.add(BROWN, 15), noise=3, shape=(200, 100))
    with pytest.warns(chromaseg.ChromasegWarning, match="66.7% of the image is unclassified"):
        labels = fitted.predict(other)
    assert not labels[:, :200].any()
    assert labels[:, 200:].all()
    assert fitted.predict(other, unclassified=False).all()


def test_classes_and_cleanup_survive_saving(model, tmp_path):
    named = model.with_classes(
        {'=bräun "<b>" [\n1]': [1, 2]}, colors={"cluster 3": "#123456"}
    ).with_cleanup(min_size=4)
    named.save(tmp_path / "m.json")
    loaded = chromaseg.load_model(tmp_path / "m.json")
    assert (loaded.classes, loaded.cleanup, loaded.settings) == (
        named.classes,
        named.cleanup,
        named.settings,
    )


def test_a_version_1_file_opens_whole():
    loaded = chromaseg.load_model(VERSION_1)
    assert loaded.class_names == ("DAB", "tissue", "glass")
    assert [entry.ignored for entry in loaded.classes] == [False, False, True]
    assert (loaded.metric, loaded.representation) == ("mahalanobis", "hsv")
    assert (loaded.cleanup.min_size, loaded.cleanup.unit) == (2, "µm")
    image = stripes(BROWN, BLUE, WHITE, (15, 15, 15))
    image[5, 5] = BLUE
    assert (loaded.predict(image, spacing=0.5) == np.repeat([1, 2, 3, 0], 20)).all()


def test_a_version_3_file_opens_whole():
    loaded = chromaseg.load_model(VERSION_1.with_name("model-v3.json"))
    assert (loaded.channel_names, loaded.class_names) == (("DAPI", "GFP"), ("nuclei", "cytoplasm"))
    image = chromaseg.Image(stripes((20, 150), (220, 30)), -1, channel_names=("GFP", "DAPI"))
    assert (loaded.predict(image) == np.repeat([1, 2], 20)).all()


def test_a_version_4_file_opens_whole(tmp_path):
    loaded = chromaseg.load_model(path := VERSION_1.with_name("model-v4.json"))
    assert loaded.channel_names == ("GFP",)
    assert loaded.predict(np.uint8([[12, 190]])).tolist() == [[1, 2]]
    loaded.save(tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_bytes()) == json.loads(path.read_bytes())


def test_a_version_2_file_opens_whole():
    loaded = chromaseg.load_model(VERSION_1.with_name("model-v2.json"))
    assert (loaded.taught, loaded.class_names) == (True, ("DAB", "tissue"))
    assert (loaded.predict(stripes(BLUE, BROWN)) == np.repeat([2, 1], 20)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: "[1]", "not a chromaseg model"),
        (lambda text: text.replace('"version": 1', '"version": 5'), "newer"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "'version' does not agree"),
        (lambda text: text.replace('"classes": []', '"classes": ["old"]'), "cleanup.classes"),
        (lambda text: text.replace('"mahalanobis"', '"nope"'), "Unknown metric"),
        (lambda text: text + " " * 16_000_000, "16 MB"),
    ],
)
def test_bad_files_are_refused(tmp_path, change, message):
    (tmp_path / "m.json").write_text(change(VERSION_1.read_text("utf-8")), "utf-8")
    with pytest.raises(ValueError, match=message):
        chromaseg.load_model(tmp_path / "m.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_a_windows_editor(tmp_path, encoding):
    (tmp_path / "m.json").write_text(VERSION_1.read_text("utf-8"), encoding, newline="\r\n")
    assert (
        chromaseg.load_model(tmp_path / "m.json").classes == chromaseg.load_model(VERSION_1).classes
    )


def test_fuzzed_files_are_refused_or_work(tmp_path):
    junk = [
        None,
        True,
        -1,
        0,
        3,
        10**30,
        0.5,
        1e308,
        float("nan"),
        "",
        "rgb",
        [],
        [0],
        [[]],
        {},
        [[1, 2], [3]],
    ]
    rng, path, outcomes = random.Random(0), tmp_path / "m.json", set()
    for _ in range(1500):
        document = node = json.loads(VERSION_1.read_bytes())
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not isinstance(node[key], dict | list) or not node[key] or rng.random() < 0.25:
                break
            node = node[key]
        if rng.random() < 0.2:
            del node[key]
        else:
            node[key] = rng.choice(junk)
        path.write_text(json.dumps(document))
        try:
            loaded = chromaseg.load_model(path)
        except ValueError as error:
            outcomes.add("refused" if "m.json" in str(error) else str(error))
        else:
            labels = loaded.with_cleanup().predict(IMAGE[:4], spacing=0.5)
            assert set(np.unique(labels)) <= {0, *(entry.label for entry in loaded.classes)}
            assert np.isfinite(loaded.centers).all()
            outcomes.add("worked")
    assert outcomes == {"refused", "worked"}


def test_the_methods_say_how_the_centres_were_found(tmp_path):
    image = stripes(BROWN, BLUE, noise=2)
    strokes = np.zeros(image.shape[:2], np.uint8)
    strokes[::9, 2:15], strokes[::9, 25:38] = 1, 2
    chromaseg.teach(image, strokes).model.save(tmp_path / "taught.json")
    taught = chromaseg.methods_paragraph(chromaseg.load_model(tmp_path / "taught.json"))
    assert "painted strokes" in taught
    assert "k-means" not in taught
    assert "k-means" in chromaseg.methods_paragraph(chromaseg.load_model(VERSION_1))


def test_the_methods_say_which_classes_each_step_changes():
    model = chromaseg.load_model(VERSION_1).with_cleanup(majority=2, min_size=3, classes=["DAB"])
    text = chromaseg.methods_paragraph(model)
    assert "All classes passed a majority filter" in text
    assert "Clean-up of DAB was removal of objects below 3 µm²." in text


def test_texture_is_taken_as_in_the_fit_whatever_the_image_calls_its_channels(ihc):
    model = chromaseg.fit(ihc[:128], representation="rgb+texture+edge")
    channels = chromaseg.Image(ihc[:128], -1, rgb=False)
    np.testing.assert_array_equal(model.predict(channels), model.predict(ihc[:128]))


def test_a_value_range_may_be_an_array(model):
    image, ends = stripes(BROWN, BLUE, WHITE) * 2.0, np.array([0, 510])
    labels = chromaseg.segment(image, model=model, value_range=ends).labels
    np.testing.assert_array_equal(labels, model.predict(stripes(BROWN, BLUE, WHITE)))
    assert chromaseg.measure(image, labels, model=model, value_range=ends).pixels.sum() == 1800


def test_a_switch_is_not_a_size(model):
    with pytest.raises(ValueError, match="fill_holes must be a size"):
        model.with_cleanup(fill_holes=True)


def test_merging_does_not_drop_edits_unseen():
    result = chromaseg.segment(stripes(BROWN, BLUE, WHITE), 3)
    result.labels[0] = 1
    with pytest.raises(ValueError, match="would lose"):
        result.with_classes({"tissue": [1, 2]})


@pytest.mark.parametrize(("scale", "white"), [(np.uint16(257), 240), (1 / 255, 240)])
def test_a_white_on_another_scale_is_noted(scale, white):
    image = stripes(BROWN, BLUE, WHITE) * scale
    assert "own values" in chromaseg.segment(image, 3, white=white).notes[0]
    assert not chromaseg.segment(image, 3, white=white * float(scale)).notes


def test_a_large_image_among_many_small_ones_has_its_say(ihc):
    crops = [ihc[row : row + 4, :4] for row in range(500)]
    pooled, alone = (chromaseg.fit(images, 6).centers for images in ([ihc, *crops], ihc))

    def cost(centers):
        return ((ihc.reshape(-1, 1, 3) / 255 - centers) ** 2).sum(axis=2).min(axis=1).sum()

    assert cost(pooled) < 1.005 * cost(alone)


def test_the_swatches_of_dim_channels_can_be_told_apart():
    model = chromaseg.fit(np.uint8([[2, 4, 8]]), 3)
    assert [model.swatch(name) for name in model.class_names] == ["#333333", "#666666", "#cccccc"]


@pytest.mark.parametrize(("crop", "reads"), [(512, 2), (16, 3)])
def test_a_fit_reads_each_image_twice_unless_one_outweighs_the_rest(ihc, crop, reads):
    images, counts = [ihc, *[ihc[:crop, :crop]] * 29], [0] * 30

    def opened(number):
        counts[number] += 1
        return images[number]

    model = chromaseg.fit([partial(opened, number) for number in range(30)], 3)
    assert set(counts) == {reads}
    np.testing.assert_array_equal(model.centers, chromaseg.fit(images, 3).centers)


def test_a_given_range_of_15_bits_holds_for_files_and_reports_what_exceeds_it(ihc, tmp_path):
    PIL.Image.fromarray(ihc[..., 0].astype(np.uint16) * 128).save(tmp_path / "a.png")
    image = chromaseg.read(tmp_path / "a.png")
    result = chromaseg.segment(image, value_range=(0, 32767))
    np.testing.assert_array_equal(result.model.predict(image), result.labels)
    with pytest.warns(chromaseg.ChromasegWarning, match="outside the value range"):
        result.model.predict(image.data + 1000)
    PIL.Image.fromarray(image.data * 2).save(tmp_path / "b.png")
    deeper = chromaseg.segment(chromaseg.read(tmp_path / "b.png"), model=result.model)
    assert deeper.value_range == (0, 65535)


@pytest.mark.parametrize("channels", range(1, 7))
def test_every_channel_reaches_three_cells_beyond_those_seen(channels):
    def image(values):
        return chromaseg.Image(np.uint8(values), -1, rgb=False)

    model = chromaseg.fit(image(np.full((4, 4, channels), 128)), 1)
    # 128 is in the middle of its cell, so three cells end 56 levels away.
    shifts = np.multiply.outer([-58, -54, 54, 58], np.eye(channels))
    assert model.predict(image(128 + shifts)).T.tolist() == [[0, 1, 1, 0]] * channels


@pytest.mark.parametrize(("spacing", "joined"), [((5, 0.5, 0.5), 3), (0.5, 1)])
@pytest.mark.parametrize("unit", ["um", "px"])
def test_a_small_object_joins_the_class_with_the_larger_border(spacing, joined, unit):
    labels = np.ones((9, 11, 11), np.uint8)
    labels[4] = 3
    labels[4, 3:8, 3:8] = 2  # 50 faces border on class 1, and 20 on class 3.
    result = chromaseg.segment(80 * labels, 3, spacing=spacing, channel_axis=None)
    cleaned = result.with_cleanup(min_size=40, classes=["cluster 2"], unit=unit)
    np.testing.assert_array_equal(cleaned.labels, np.where(labels == 2, joined, labels))
