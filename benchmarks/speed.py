"""`segment` beside other k-means.

``python -m benchmarks.speed [rgb] [costs] [inputs] [pairs] [optima] [metrics]``
"""

import os
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import PIL.Image

import chromaseg
from benchmarks.common import (
    DATA,
    PEERS,
    Picture,
    cost,
    fastest_peer,
    in_turns,
    ms,
    print_heading,
    print_row,
    seconds,
    tissue,
    varied,
)
from chromaseg.settings import default_representation


def _distinct(image: Picture) -> tuple[Picture, Picture]:
    codes, counts = np.unique(image.reshape(-1, 3) @ np.array([65536, 256, 1]), return_counts=True)
    return np.column_stack([codes >> 16, codes >> 8 & 255, codes & 255]).astype(float), counts


def _best_of_ten(image: Picture, k: int) -> float:
    """Return the cost of KMeans(n_init=10), fitted on the distinct colours weighted by their counts."""
    from sklearn.cluster import KMeans

    colors, counts = _distinct(image)
    return KMeans(k, n_init=10, random_state=0).fit(colors, sample_weight=counts).inertia_


def _extra_memory(image: Picture, k: int) -> float:
    tracemalloc.start()
    labels = chromaseg.segment(image, k).labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - labels.nbytes) / 1e6


def rgb() -> None:
    print_heading(
        "8-bit Euclidean RGB: ms, with the cost above KMeans(n_init=10) in brackets",
        [
            "MP",
            "k",
            "chromaseg",
            *PEERS,
            "× fastest",
            "× KMeans",
            "÷ copy",
            "scores ÷ segment",
            "extra MB",
        ],
    )
    for peer in PEERS.values():
        peer(tissue(128), 3)
    for side, stain in (
        (512, "ki67"),
        (1024, "sirius_red"),
        (2048, "ki67"),
        (4096, "nuclei"),
        (8192, "nuclei"),
    ):
        image = tissue(side, stain)
        for k in (3, 8) if side < 8192 else (4,):
            result, best = chromaseg.segment(image, k), _best_of_ten(image, k)
            ours, scoring, sampled = in_turns(
                partial(chromaseg.segment, image, k),
                partial(type(result).scores.func, result),
                partial(PEERS["sampled"], image, k),
            )
            times = {
                name: sampled if name == "sampled" else seconds(partial(peer, image, k))
                for name, peer in PEERS.items()
            }
            cells = [f"{ms(ours)} ({cost(image, result.labels) / best - 1:+.2%})"]
            for name, peer in PEERS.items():
                cells.append(f"{ms(times[name])} ({cost(image, peer(image, k)) / best - 1:+.1%})")
            ratios = (
                min(times.values()) / ours,
                times["KMeans"] / ours,
                ours / seconds(image.copy),
                scoring / ours,
            )
            print_row(
                f"{side**2 / 2**20:g}",
                k,
                *cells,
                *(f"{ratio:.1f}" for ratio in ratios),
                f"{_extra_memory(image, k):.0f}",
            )


def _opened(*patterns: str) -> list[Picture]:
    files = sorted(path for pattern in patterns for path in DATA.glob(pattern))
    return [np.asarray(PIL.Image.open(path).convert("RGB")) for path in files]


def _tuning_images() -> list[Picture]:
    stains = "nuclei", "ki67", "leaves", "sirius_red"
    return _opened("bsds/images/*.jpg", *(f"stains/{stain}/images/*" for stain in stains))


def _other_images() -> list[Picture]:
    """Return images that had no part in tuning the engine."""
    from skimage import data

    samples = data.astronaut, data.chelsea, data.coffee, data.hubble_deep_field, data.rocket
    slide = np.asarray(chromaseg.read(DATA / "slides" / "CMU-1-Small-Region.svs").data)
    return [*_opened("stains/blood/images/*"), *(sample() for sample in samples), slide]


def _summary(excess: list[float]) -> str:
    return f"{np.mean(excess):+.2%}, {max(excess):+.2%}, {sum(one > 0.005 for one in excess)}"


def _above_kmeans(image: Picture, k: int) -> float:
    return cost(image, chromaseg.segment(image, k).labels) / _best_of_ten(image, k) - 1


def costs() -> None:
    tuning, others = _tuning_images(), _other_images()
    print_heading(
        "Cost above KMeans(n_init=10): mean, worst, and how many images exceed 0.5%",
        ["k", f"{len(tuning)} tuning images", f"{len(others)} others"],
    )
    for k in 3, 4, 6, 8, 12, 16, 64:
        print_row(
            k, *(_summary([_above_kmeans(one, k) for one in part]) for part in (tuning, others))
        )


def inputs() -> None:
    columns = {}
    for side in 512, 4096:
        cases = varied(side)
        for given, _, k, options in cases.values():
            chromaseg.segment(given, k, **options)
        columns[side] = {
            name: in_turns(
                partial(chromaseg.segment, given, k, **options), fastest_peer(plain, k), turns=3
            )
            for name, (given, plain, k, options) in cases.items()
        }
    print_heading("Other inputs: ms, and as a share of P", ["input", "0.25 MP", "16 MP"])
    for name in cases:
        print_row(
            name,
            *(
                f"{ms(ours)} ({ours / peer:.2f} P)"
                for ours, peer in (column[name] for column in columns.values())
            ),
        )


def pairs() -> None:
    images = [tissue(512, "ki67"), tissue(4096)]
    peers = [fastest_peer(image, 4) for image in images]
    print_heading("Every valid pair in units of P: median, slowest", ["metric", "0.25 MP", "16 MP"])
    for metric in chromaseg.METRICS:
        cells, names = [], chromaseg.valid_representations(metric)
        for image, peer, turns in zip(images, peers, (3, 1), strict=True):
            runs = [
                partial(chromaseg.segment, image, metric=metric, representation=name)
                for name in names
            ]
            for run in runs:
                run()
            before, *times, after = in_turns(peer, *runs, peer, turns=turns)
            shares = 2 * np.array(times) / (before + after)
            cells.append(f"{np.median(shares):.2f}, {shares.max():.2f} ({names[shares.argmax()]})")
        print_row(metric, *cells)


def _above_ten_starts(image: Picture, k: int, name: str, representation: str) -> float:
    from chromaseg.engine.lloyd import descend
    from chromaseg.engine.reduce import Cloud
    from chromaseg.engine.seeding import seed_centers

    model = chromaseg.fit(image, k, metric=name, representation=representation)
    metric = chromaseg.METRICS[name]
    colors, counts = _distinct(image)
    cloud = Cloud(model.space.points(np.ascontiguousarray(colors.T / 255)), counts.astype(float))
    starts, p = np.empty((10, *model.points.shape)), model.settings.p
    seed_centers(cloud, starts, metric, p, np.random.default_rng(1).random((10, k, 3)))
    ours = descend(cloud, model.points[None].copy(), metric, p, 0.0, 0)[0]
    return ours / min(descend(cloud, starts, metric, p, 1e-4, 50)) - 1


def optima() -> None:
    images, ks = [*_tuning_images()[1::2], *_other_images()[::3]], (3, 4, 8)
    print_heading(
        f"Cost above ten starts on every distinct colour of {len(images)} images: mean, worst, over 0.5%",
        ["metric", *(f"k = {k}" for k in ks), "other representations, k = 4", "their runs"],
    )

    def excesses(name: str, k: int, representations: list[str]) -> list[float]:
        runs = [(one, k, name, own) for own in representations for one in images]
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            return list(pool.map(lambda run: _above_ten_starts(*run), runs))

    for name in chromaseg.METRICS:
        usual = default_representation(name, color=True)
        others = [
            own for own in chromaseg.valid_representations(name) if own not in (usual, "channels")
        ]
        cells, rest = [_summary(excesses(name, k, [usual])) for k in ks], excesses(name, 4, others)
        print_row(name, *cells, _summary(rest) if rest else "", len(rest) or "")


def metrics() -> None:
    from pyclustering.cluster.kmeans import kmeans
    from pyclustering.utils.metric import distance_metric, type_metric

    np.warnings = warnings  # type: ignore[attr-defined]  # pyclustering predates its removal.
    names = {"euclidean": "EUCLIDEAN_SQUARE", "cityblock": "MANHATTAN", "chebyshev": "CHEBYSHEV"}
    names |= {"minkowski": "MINKOWSKI", "canberra": "CANBERRA", "chi-square": "CHI_SQUARE"}
    image = tissue(512, "ki67")
    rows = image.reshape(-1, 3).astype(float)
    print_heading(
        "pyclustering (C++ core, one start), 0.25 MP, k = 4",
        ["metric", "pyclustering ms", "chromaseg ms", "ratio"],
    )
    for ours, theirs in names.items():
        metric = distance_metric(getattr(type_metric, theirs), degree=5)
        start = rows[np.random.default_rng(0).integers(0, len(rows), 4)]
        peer = seconds(
            lambda start=start, metric=metric: kmeans(rows, start, metric=metric).process()
        )
        chromaseg.segment(image, metric=ours)
        own = seconds(partial(chromaseg.segment, image, metric=ours))
        print_row(ours, ms(peer), ms(own), f"{peer / own:.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = {table.__name__: table for table in (rgb, costs, inputs, pairs, optima, metrics)}
    for chosen in sys.argv[1:] or ["rgb"]:
        tables[chosen]()
