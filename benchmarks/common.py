"""Pictures, peers and a stopwatch for the benchmarks."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import psutil
from numpy.typing import NDArray

DATA = Path(os.environ.get("CHROMASEG_DATA", Path(__file__).parents[2] / "shared" / "data"))

type Picture = NDArray[Any]


def tissue(side: int, stain: str = "nuclei") -> Picture:
    """Return a square mosaic of real stained tissue, or of the sample image without the data."""
    files = sorted((DATA / "stains" / stain / "images").glob("*.png"))[::-1]
    if files:
        tiles = [np.asarray(PIL.Image.open(file).convert("RGB")) for file in files]
    else:
        from skimage.data import immunohistochemistry

        tiles = [immunohistochemistry()]
    step = min(min(tile.shape[:2]) for tile in tiles)
    count = -(-side // step)
    rows = [
        np.hstack(
            [tiles[(row * count + column) % len(tiles)][:step, :step] for column in range(count)]
        )
        for row in range(count)
    ]
    return np.vstack(rows)[:side, :side].copy()


def varied(side: int) -> dict[str, tuple[Picture, Picture, int, dict[str, Any]]]:
    """Return kinds of input: the image, what a peer gets in its place, k and other options."""
    image, rng = tissue(side), np.random.default_rng(0)
    noise, flat = rng.integers(0, 256, image.shape, np.uint8), np.full_like(image, 200)
    deep = image.astype(np.uint16) * 256 + noise
    many = (image[: side // 4].astype(np.float32) @ rng.random((3, 40), np.float32)).astype(
        np.uint16
    )
    mask = np.indices(image.shape[:2])[1] < side // 2
    return {
        "16-bit": (deep, image, 4, {}),
        "float32": ((deep / 65535).astype(np.float32), image, 4, {}),
        "float64": (deep / 65535, image, 4, {}),
        "noise": (noise, noise, 4, {}),
        "flat": (flat, flat, 4, {}),
        "k = 16": (image, image, 16, {}),
        "k = 64": (image, image, 64, {}),
        "RGBA": (np.dstack([image, np.full(mask.shape, 255, np.uint8)]), image, 4, {}),
        "half masked": (image, image, 4, {"mask": mask}),
        "grey": (image[..., 1].copy(), image, 4, {}),
        "volume": (image.reshape(16, side // 4, side // 4, 3), image, 4, {}),
        "40 channels, a quarter of the pixels": (many, many, 4, {"channel_axis": -1}),
        "noise in lab": (noise, noise, 4, {"representation": "lab"}),
        "smoothing of 1 px": (image, image, 4, {"smoothing": 1}),
    }


def seconds(work: Callable[[], object], budget: float = 0.6, most: int = 101) -> float:
    """Return the median time of as many runs as fit the budget, after one that warms caches.

    There are at least two, unless the first alone takes seconds.
    """
    time.sleep(0.25)  # The threads of the last library timed spin for a while.
    times: list[float] = []
    while (
        len(times) <= most
        and (len(times) < 3 or sum(times[1:]) < budget)
        and sum(times[:1]) < max(2, 3 * budget)
    ):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:] or times)


def in_turns(*works: Callable[[], object], turns: int = 5) -> list[float]:
    """Return the median time of each, taking turns so that a busy spell of the machine hits all alike."""
    rounds = [[seconds(work, 0.1) for work in works] for _ in range(turns)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def command(*arguments: object, out: Path) -> tuple[float, float]:
    """Return the seconds and the peak resident MB of ``chromaseg segment`` in a new process."""
    shutil.rmtree(out, ignore_errors=True)
    started, peak = time.perf_counter(), 0
    words = [sys.executable, "-m", "chromaseg", "segment", *map(str, arguments), "--out", str(out)]
    process = psutil.Popen(words, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"{words} failed")
    return time.perf_counter() - started, peak / 1e6


def _rows(image: Picture) -> Picture:
    return image.reshape(-1, image.shape[-1]).astype(np.float32)


def sklearn_full(image: Picture, k: int, starts: int = 1) -> Picture:
    from sklearn.cluster import KMeans

    return KMeans(k, n_init=starts, random_state=0).fit(_rows(image)).labels_


def sklearn_sampled(image: Picture, k: int) -> Picture:
    from sklearn.cluster import KMeans

    rows = _rows(image)
    sample = rows[np.random.default_rng(0).integers(0, len(rows), 10_000)]
    return KMeans(k, n_init=1, random_state=0).fit(sample).predict(rows)


def faiss_kmeans(image: Picture, k: int) -> Picture:
    import faiss

    rows = _rows(image)
    kmeans = faiss.Kmeans(rows.shape[1], k)
    kmeans.train(rows)
    return kmeans.index.search(rows, 1)[1].ravel()


def opencv_kmeans(image: Picture, k: int) -> Picture:
    import cv2

    stop = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 10, 1.0)
    return cv2.kmeans(_rows(image), k, None, stop, 1, cv2.KMEANS_PP_CENTERS)[1].ravel()


PEERS = {
    "sampled": sklearn_sampled,
    "faiss": faiss_kmeans,
    "OpenCV": opencv_kmeans,
    "KMeans": sklearn_full,
}


def fastest_peer(image: Picture, k: int) -> Callable[[], object]:
    """Return a run of the fastest peer, whose time is P. The two that fit on every pixel never are."""
    sklearn_sampled(image[:128, :128], k)
    return min((partial(peer, image, k) for peer in (sklearn_sampled, faiss_kmeans)), key=seconds)


def cost(image: Picture, labels: Picture) -> float:
    """Return the k-means cost of labels: the squared distance of the pixels to their means."""
    labels, total = labels.ravel(), 0.0
    counts = np.maximum(np.bincount(labels), 1)
    for channel in np.moveaxis(image, -1, 0):
        values = channel.ravel().astype(float)
        total += float((values**2).sum() - (np.bincount(labels, values) ** 2 / counts).sum())
    return total


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(title: str, columns: Iterable[str]) -> None:
    columns = list(columns)
    print(f"\n{title}\n")
    print_row(*columns)
    print("|" + "---|" * len(columns))


def ms(time_in_seconds: float) -> str:
    return (
        f"{1000 * time_in_seconds:.3g}"
        if time_in_seconds < 0.1
        else f"{1000 * time_in_seconds:,.0f}"
    )
