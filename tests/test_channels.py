"""Channels are matched by name, in whatever order a file has them."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from oracles import stripes

import chromaseg
from chromaseg import Image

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
