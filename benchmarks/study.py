"""The command and the measurements.

``python -m benchmarks.study [folder] [channels] [objects] [outlines] [nuclei] [slide] [large] [workers]``
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import tifffile

import chromaseg
from benchmarks.common import Picture, command, in_turns, print_heading, print_row, seconds, tissue
from benchmarks.make_slide import make_slide

CORES = os.process_cpu_count() or 1


def folder(scratch: Path) -> None:
    print_heading(
        "One-megapixel PNGs with --model --no-overlay",
        [
            "files",
            "command s",
            "peak MB",
            "÷ Pillow, one thread",
            f"÷ Pillow, {CORES} threads",
            f"÷ libspng, {CORES} threads",
            "s with a fit and overlays",
        ],
    )
    mosaic, images = tissue(3000), scratch / "images"
    images.mkdir()
    for number in range(20):
        PIL.Image.fromarray(mosaic[100 * number :][:1000, 90 * number :][:, :1000]).save(
            images / f"{number}.png"
        )
    chromaseg.fit(mosaic).save(scratch / "model.json")
    run = partial(
        command, images, "--model", scratch / "model.json", "--no-overlay", out=scratch / "out"
    )
    run()
    for count in 200, 2000:
        files = [images / f"{number}.png" for number in range(count)]
        for number, link in enumerate(files):
            if not link.exists():
                os.link(files[number % 20], link)

        def decode(threads: int, pillow: bool, files: list[Path] = files) -> None:
            def one(file: Path) -> None:
                PIL.Image.open(file).load() if pillow else imagecodecs.spng_decode(
                    file.read_bytes()
                )

            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(one, files[:200]))

        elapsed, peak = run()
        alone = (
            seconds(partial(decode, *how)) * count / 200
            for how in ((1, True), (CORES, True), (CORES, False))
        )
        ratios = [f"{elapsed / other:.2f}" for other in alone]
        usual = command(images, out=scratch / "out")[0]
        print_row(count, f"{elapsed:.1f}", f"{peak:.0f}", *ratios, f"{usual:.1f}")


def channels(scratch: Path) -> None:
    print_heading(
        "Two of 40 channels of 16 bits, beside a file that holds only those",
        ["MP", "stored", "--channels s", "peak MB", "÷ only those"],
    )
    for side, tile in product((512, 2048), (None, (512, 512))):
        grey = tissue(side)[..., 0] * np.uint16(16)
        planes = np.stack([np.roll(grey, 50 * channel, 0) for channel in range(40)])
        for name, values in ("all", planes), ("two", planes[:2]):
            tifffile.imwrite(
                scratch / f"{name}.ome.tif", values, tile=tile, metadata={"axes": "CYX"}
            )
        run = partial(command, out=scratch / "out")
        runs = [
            (run(scratch / "all.ome.tif", "--channels", "c1,c2"), run(scratch / "two.ome.tif"))
            for _ in range(5)
        ]
        (elapsed, peak), (alone, _) = np.median(runs, axis=0)
        stored = "tiles" if tile else "strips"
        print_row(
            f"{side**2 / 2**20:g}",
            stored,
            f"{elapsed:.2f}",
            f"{peak:.0f}",
            f"{elapsed / alone:.2f}",
        )


def objects(scratch: Path) -> None:
    from skimage.measure import label, regionprops_table

    print_heading(
        "Measuring objects", ["objects", "measure_objects s", "regionprops_table s", "ratio"]
    )
    rng = np.random.default_rng(0)
    cell = np.pad(rng.random((317, 317, 8, 8)) < 0.9, ((0, 0), (0, 0), (1, 1), (1, 1)))
    labels = cell.transpose(0, 2, 1, 3).reshape(3170, 3170).astype(np.uint8)
    image = tissue(3170)
    count = len(chromaseg.measure_objects(image, labels))
    names = [
        "area",
        "equivalent_diameter_area",
        "axis_major_length",
        "axis_minor_length",
        "eccentricity",
        "perimeter_crofton",
        "centroid",
        "intensity_mean",
    ]
    ours = seconds(partial(chromaseg.measure_objects, image, labels), 3)
    theirs = seconds(partial(regionprops_table, label(labels), image, names))
    print_row(f"{count:,}", f"{ours:.2f}", f"{theirs:.1f}", f"{ours / theirs:.3f}")


def outlines(scratch: Path) -> None:
    from skimage.measure import find_contours

    print_heading(
        "Outlines of three classes without clean-up",
        ["MP", "file MB", "save_outlines s", "find_contours s", "ratio"],
    )
    for side in 2048, 4096:
        result, path = chromaseg.segment(tissue(side), 3), scratch / "a.geojson"
        ours, theirs = in_turns(
            partial(chromaseg.save_outlines, path, result),
            lambda labels=result.labels: [find_contours(labels == own) for own in (1, 2, 3)],
            turns=1,
        )
        size = f"{path.stat().st_size / 1e6:.0f}"
        print_row(side**2 >> 20, size, f"{ours:.2f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")


def _usual_split(found: Picture, apart: int) -> Picture:
    """Split objects as scikit-image's watershed example does."""
    from scipy.ndimage import distance_transform_edt
    from skimage.feature import peak_local_max
    from skimage.segmentation import watershed

    depth, markers = distance_transform_edt(found), np.zeros(found.shape, np.int32)
    peaks = peak_local_max(depth, apart, labels=found, exclude_border=False)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return watershed(-depth, markers, mask=found)


def nuclei(scratch: Path) -> None:
    image = tissue(2048)
    model = chromaseg.fit(image, smoothing=1, spacing=0.25)
    model = model.with_classes({"nuclei": [1], "stroma": [2, 3, 4]})
    model = model.with_cleanup(fill_holes=8, min_size=6, split=3, classes=["nuclei"])
    result = chromaseg.segment(image, model=model, spacing=0.25)
    ours, theirs = in_turns(
        partial(chromaseg.label_objects, result, classes=["nuclei"]),
        partial(_usual_split, result.labels == 1, 12),
        turns=3,
    )
    print_heading("Splitting nuclei at 4 MP", ["label_objects s", "scikit-image s", "ratio"])
    print_row(f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}")

    model.save(scratch / "model.json")
    tifffile.imwrite(path := scratch / "a.tif", tissue(8192), tile=(256, 256), compression="jpeg")
    given = path, "--model", scratch / "model.json", "--pixel-size", 0.25
    print_heading("The nuclei recipe on a slide of 8,192²", ["options", "command s", "peak MB"])
    for options in (), ("--objects",), ("--objects", "--outlines"):
        elapsed, peak = min(command(*given, *options, out=scratch / "out") for _ in range(2))
        print_row(" ".join(options), f"{elapsed:.1f}", f"{peak:.0f}")


def _decode_tiles(path: Path) -> None:
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        places, decode = list(zip(page.dataoffsets, page.databytecounts, strict=True)), page.decode

        def share(first: int) -> None:
            with path.open("rb") as file:
                for index in range(first, len(places), CORES):
                    file.seek(places[index][0])
                    decode(file.read(places[index][1]), index, jpegtables=page.jpegtables)

        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(share, range(CORES)))


def slide(scratch: Path, side: int = 32_768) -> None:
    print_heading(
        "A JPEG-tiled slide, fitted and with all outputs",
        ["side", "command s", "peak MB", "decoding s", "ratio", "MP/s"],
    )
    make_slide(scratch / "small.tif", 8192)
    command(scratch / "small.tif", out=scratch / "out")
    make_slide(path := scratch / "slide.tif", side)
    elapsed, peak = command(path, out=scratch / "out")
    alone = seconds(partial(_decode_tiles, path))
    print_row(
        f"{side:,}",
        f"{elapsed:.1f}",
        f"{peak:.0f}",
        f"{alone:.1f}",
        f"{elapsed / alone:.2f}",
        f"{side**2 / 1e6 / elapsed:.0f}",
    )


def large(scratch: Path) -> None:
    slide(scratch, 103_680)


def workers(scratch: Path) -> None:
    from distributed import LocalCluster

    print_heading(
        "The 32,768² slide with --scheduler", ["single-threaded workers", "command s", "MP/s"]
    )
    make_slide(scratch / "small.tif", 8192)
    make_slide(path := scratch / "slide.tif", 32_768)
    for count in 1, 2:
        with LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster:
            run = partial(command, "--scheduler", cluster.scheduler_address, out=scratch / "out")
            run(scratch / "small.tif")
            elapsed, _ = run(path)
        print_row(count, f"{elapsed:.1f}", f"{32_768**2 / 1e6 / elapsed:.0f}")


if __name__ == "__main__":
    tables = {
        table.__name__: table
        for table in (folder, channels, objects, outlines, nuclei, slide, large, workers)
    }
    for chosen in sys.argv[1:] or ["folder", "objects", "slide"]:
        with tempfile.TemporaryDirectory() as place:
            tables[chosen](Path(place))
