"""`segment` beside other k-means.

``python -m benchmarks.speed [rgb] [costs] [inputs] [pairs] [optima] [metrics]``
"""

import sys
import tracemalloc
import warnings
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
    ms,
    print_heading,
    print_row,
    seconds,
    tissue,
    varied,
)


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
            ours = seconds(partial(chromaseg.segment, image, k))
            scoring = seconds(lambda result=result: type(result).scores.func(result))
            times, cells = {}, [f"{ms(ours)} ({cost(image, result.labels) / best - 1:+.2%})"]
            for name, peer in PEERS.items():
                found: list[Picture] = []
                times[name] = seconds(
                    lambda peer=peer, found=found, image=image, k=k: found.__setitem__(
                        slice(None), [peer(image, k)]
                    )
                )
                cells.append(f"{ms(times[name])} ({cost(image, found[0]) / best - 1:+.1%})")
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


def _public_images() -> list[Picture]:
    """Return the photographs and stain images. The engine was tuned on those at even places."""
    stains = "nuclei", "ki67", "leaves", "sirius_red"
    files = [
        *DATA.glob("bsds/images/*.jpg"),
        *(path for stain in stains for path in DATA.glob(f"stains/{stain}/images/*")),
    ]
    return [np.asarray(PIL.Image.open(path).convert("RGB")) for path in sorted(files)]


def _summary(excess: list[float]) -> str:
    return f"{np.mean(excess):+.2%}, {max(excess):+.2%}, {sum(one > 0.005 for one in excess)}"


def costs() -> None:
    images = _public_images()
    print_heading(
        "Cost above KMeans(n_init=10): mean, worst, and how many images exceed 0.5%",
        ["k", f"{len(images[::2])} tuning images", f"{len(images[1::2])} others"],
    )
    for k in 3, 4, 6, 8, 16, 64:
        excess = [
            cost(image, chromaseg.segment(image, k).labels) / _best_of_ten(image, k) - 1
            for image in images
        ]
        print_row(k, _summary(excess[::2]), _summary(excess[1::2]))


def inputs() -> None:
    columns = {}
    for side in 512, 4096:
        cases = varied(side)
        for given, _, k, options in cases.values():
            chromaseg.segment(given, k, **options)
        columns[side] = {
            name: (seconds(partial(chromaseg.segment, given, k, **options)), fastest_peer(plain, k))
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
    title = f"Every valid pair in units of P ({' and '.join(map(ms, peers))} ms): median, slowest"
    print_heading(title, ["metric", "0.25 MP", "16 MP"])
    for metric in chromaseg.METRICS:
        cells = []
        for image, peer in zip(images, peers, strict=True):
            chromaseg.segment(image[:200, :200], metric=metric)
            times = {
                name: seconds(
                    partial(chromaseg.segment, image, metric=metric, representation=name), 0.15, 5
                )
                / peer
                for name in chromaseg.valid_representations(metric)
            }
            slowest = max(times, key=times.__getitem__)
            cells.append(f"{np.median(list(times.values())):.2f}, {times[slowest]:.2f} ({slowest})")
        print_row(metric, *cells)


def _above_ten_starts(image: Picture, k: int, name: str) -> float:
    from chromaseg.engine.reduce import Cloud
    from chromaseg.engine.steps import descend, seed_centers

    model, metric = chromaseg.fit(image, k, metric=name), chromaseg.METRICS[name]
    colors, counts = _distinct(image)
    cloud = Cloud(model.space.points(np.ascontiguousarray(colors.T / 255)), counts.astype(float))
    starts, p = np.empty((10, *model.points.shape)), model.settings.p
    seed_centers(cloud, starts, metric, p, np.random.default_rng(1).random((10, k, 3)))
    ours = descend(cloud, model.points[None].copy(), metric, p, 0.0, 0)[0]
    return ours / min(descend(cloud, starts, metric, p, 1e-4, 50)) - 1


def optima() -> None:
    images, ks = _public_images()[1::2], (3, 4, 8)
    print_heading(
        f"Cost above ten starts on every distinct colour of {len(images)} images: mean, worst, over 0.5%",
        ["metric", *(f"k = {k}" for k in ks)],
    )
    for name in chromaseg.METRICS:
        print_row(
            name, *(_summary([_above_ten_starts(one, k, name) for one in images]) for k in ks)
        )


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
