"""Channels are matched by name, in whatever order a file has them."""

import dask.array as da
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
import zarr
from oracles import stripes
from typer.testing import CliRunner

import chromaseg
from chromaseg import Image
from chromaseg.cli import app

NAMES = np.array(["DAPI", "GFP", "actin"])
VALUES = stripes((200, 10, 30), (10, 90, 20), (40, 20, 250), noise=3) * np.uint16(9)
TURNED = [2, 0, 1]


def named(order=(0, 1, 2), names=NAMES):
    return Image(VALUES[..., order], -1, False, channel_names=tuple(np.take(names, order)))


def save(path, order):
    metadata = {"axes": "CYX", "Channel": {"Name": NAMES[order].tolist()}}
    planes = np.moveaxis(VALUES[..., order], -1, 0)
    tifffile.imwrite(path, planes, ome=True, photometric="minisblack", metadata=metadata)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("options", [{}, {"smoothing": 1, "metric": "cosine"}])
def test_a_saved_model_finds_its_channels(tmp_path, options, lazy):
    expected = chromaseg.segment(named(), 3, **options)
    expected.model.save(tmp_path / "m.json")
    planes = np.moveaxis(VALUES[..., TURNED], -1, 0)
    image = Image(
        da.from_array(planes, 13) if lazy else planes,
        0,
        False,
        channel_names=("Actin", "DAPI", "GFP"),
    )
    result = chromaseg.segment(image, model=chromaseg.load_model(tmp_path / "m.json"))
    result = result.with_model(result.model)
    assert not result.notes
    np.testing.assert_array_equal(result.labels, expected.labels)
    pd.testing.assert_frame_equal(chromaseg.measure(result), chromaseg.measure(expected))


def test_a_study_of_files_in_several_orders(tmp_path):
    for name, order in ("a", TURNED), ("b", [0, 1, 2]), ("c", [0, 1, 2]):
        save(tmp_path / f"{name}.ome.tif", order)
    study = chromaseg.segment_files(tmp_path, tmp_path / "out", 3)
    assert (study.model.channel_names, study.flagged) == (tuple(NAMES), {})
    table = pd.read_csv(tmp_path / "out/measurements.csv", index_col="image")
    assert table.pixels.tolist() == [600] * 9
    np.testing.assert_array_equal(table.loc["a.ome.tif"].mean_c1, table.loc["b.ome.tif"].mean_c1)
    assert "were DAPI, GFP, actin" in chromaseg.methods_paragraph(study.model)


def test_a_channel_of_another_name_takes_the_place_that_is_left():
    expected = chromaseg.segment(named(), 3)
    other = named(TURNED, ["Hoechst", "GFP", "actin"])
    result = chromaseg.segment(other, model=expected.model)
    np.testing.assert_array_equal(result.labels, expected.labels)
    assert "takes 'Hoechst' for 'DAPI'." in result.notes[0]
    with pytest.warns(chromaseg.ChromasegWarning, match="Hoechst"):
        chromaseg.fit([named(), other], 3)


@pytest.mark.parametrize(
    ("names", "telling"),
    [
        (["Channel:0:0", "Channel:0:1", "Channel:0:2"], False),
        (["C1", "ch 2", "3"], False),
        (["GFP", "GFP", "Channel 100"], False),
        (["405", "488", "561"], True),
    ],
)
def test_mere_numbering_is_no_name(names, telling):
    assert bool(chromaseg.fit(named(names=names), 3).channel_names) == telling


def test_placeholders_beside_a_name_keep_their_places():
    expected = chromaseg.segment(named(names=["DAPI", "Channel 1", "Channel 2"]), 3)
    result = chromaseg.segment(
        named(names=["DAPI", "Channel 2", "Channel 3"]), model=expected.model
    )
    np.testing.assert_array_equal(result.labels, expected.labels)
    assert not result.notes


def test_each_model_of_a_result_gets_its_own_order():
    turned, unnamed = named(TURNED), chromaseg.segment(VALUES[..., TURNED], 3)
    result = chromaseg.segment(turned, model=chromaseg.fit(named(), 3))
    np.testing.assert_array_equal(result.with_model(unnamed.model).labels, unnamed.labels)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (NAMES, tuple(NAMES)),
        ([f"A01_{name}" for name in NAMES], tuple(NAMES)),
        ([f"c:{n}/3 - a #1" for n in "123"], None),
        (["a.tif", "b.tif", "c.tif"], None),
    ],
)
def test_imagej_names_channels_by_the_labels_of_slices(tmp_path, labels, names):
    stack = np.stack([np.moveaxis(VALUES, -1, 0)] * 2)
    metadata = {"axes": "ZCYX", "Labels": [f"{label}\nmore" for label in labels] * 2}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata=metadata)
    assert chromaseg.read(tmp_path / "a.tif").channel_names == names


def test_ome_zarr_names_its_channels(tmp_path):
    axes = [{"name": "c", "type": "channel"}, *({"name": n, "type": "space"} for n in "yx")]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}
    described = {
        "version": "0.5",
        "multiscales": [{"axes": axes, "datasets": [level]}],
        "omero": {"channels": [{"label": name} for name in NAMES.tolist()]},
    }
    group = zarr.create_group(tmp_path / "a.zarr", attributes={"ome": described})
    group.create_array("0", data=np.moveaxis(VALUES, -1, 0))
    assert chromaseg.read(tmp_path / "a.zarr").channel_names == tuple(NAMES)


def test_layers_of_a_file_keep_their_names(tmp_path):
    from napari.components import ViewerModel

    from chromaseg.plugin.reader import read_layers
    from chromaseg.plugin.source import layer_image

    save(tmp_path / "a.ome.tif", TURNED)
    viewer = ViewerModel()
    layers = [
        viewer.add_image(data, **meta) for data, meta, _ in read_layers(str(tmp_path / "a.ome.tif"))
    ]
    assert layer_image(layers).channel_names == ("actin", "DAPI", "GFP")
    assert layer_image(layers[:0:-1]).channel_names == ("GFP", "DAPI")


@pytest.mark.parametrize("count", [3, 4])
def test_named_stains_are_not_taken_for_rgb(count):
    values = np.uint8(VALUES[..., [0, 1, 2, 0][:count]] // 9)
    values[:9, :, -1], names = 0, (*NAMES, "Cy5")[:count]
    result = chromaseg.segment(Image(values, -1, channel_names=names), 3)
    assert result.labels.all()
    turned = Image(values[..., ::-1], -1, channel_names=names[::-1])
    np.testing.assert_array_equal(result.model.predict(turned), result.labels)
    colors = ("Red channel", "band_g", "Blue", "Alpha")[:count]
    assert chromaseg.fit(Image(values, -1, channel_names=colors)).color


def segmented(path, out, k=3, **options):
    study = chromaseg.segment_files(path, out, k, **options)
    assert not study.failed
    return tifffile.imread(out / f"{path.name}.labels.tif"), study


@pytest.mark.parametrize("stored", [{}, {"tile": (16, 16)}, {"planarconfig": "contig"}])
@pytest.mark.parametrize(
    ("channels", "places"), [(["gfp"], [1]), (["actin", "c1"], [0, 2]), ("c3", [2])]
)
def test_some_channels_of_a_file_give_what_they_give_alone(tmp_path, stored, channels, places):
    woven = "planarconfig" in stored
    metadata = {"axes": "YXS" if woven else "CYX", "Channel": {"Name": NAMES.tolist()}}
    values = VALUES if woven else np.moveaxis(VALUES, -1, 0)
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, values, photometric="minisblack", metadata=metadata, **stored)
    channels = [f"c{place + 1}" for place in places] if woven else channels
    labels, _ = segmented(path, tmp_path / "out", channels=channels)
    expected = chromaseg.segment(Image(VALUES[..., places], -1, False), 3)
    np.testing.assert_array_equal(labels, expected.labels)
    table = pd.read_csv(tmp_path / "out" / "measurements.csv")
    means = [VALUES[labels == label][:, places].mean(axis=0) for label in (1, 2, 3)]
    np.testing.assert_allclose(table.filter(like="mean_"), means)


def test_a_channel_of_a_colour_image_keeps_its_transparency(tmp_path):
    rgba = np.dstack([VALUES // 9, np.full(VALUES.shape[:2], 255)]).astype(np.uint8)
    rgba[:7, :, 3] = 0
    PIL.Image.fromarray(rgba).save(tmp_path / "a.png")
    labels, _ = segmented(tmp_path / "a.png", tmp_path / "out", channels=["blue"])
    expected = chromaseg.segment(rgba[..., 2], 3, mask=rgba[..., 3])
    np.testing.assert_array_equal(labels, expected.labels)


def test_chosen_channels_are_found_by_name_reported_and_kept_to(tmp_path):
    (folder := tmp_path / "in").mkdir()
    save(folder / "a.ome.tif", [0, 1, 2])
    save(folder / "b.ome.tif", TURNED)
    save(folder / "c.ome.tif", [1, 2])
    out = tmp_path / "out"
    arguments = ["segment", str(folder), "-k", "3", "--out", str(out), "--channels"]
    outcome = CliRunner().invoke(app, [*arguments, "GFP, DAPI"])
    assert "c.ome.tif: It has no channel 'DAPI'. Its channels are GFP, actin." in outcome.output
    a, b = (tifffile.imread(out / f"{name}.ome.tif.labels.tif") for name in "ab")
    np.testing.assert_array_equal(a, b)
    assert chromaseg.load_model(out / "model.json").channel_names == ("DAPI", "GFP")
    assert "only GFP, DAPI took part" in (out / "report.html").read_text("utf-8")
    assert "different settings (channels" in CliRunner().invoke(app, [*arguments, "c1"]).output
    for numbers in [1, 2], [], 1:
        with pytest.raises(ValueError, match="takes names"):
            chromaseg.segment_files(folder, tmp_path / "other", channels=numbers)
