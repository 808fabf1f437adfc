"""From a new process to the first labels, beside scikit-learn: ``python -m benchmarks.startup``."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import print_heading, print_row, seconds, tissue


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        np.save(picture := Path(folder) / "picture.npy", tissue(512, "ki67"))

        def run(code: str, cache: str) -> None:
            environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
            environment.pop("PYTHONDONTWRITEBYTECODE", None)
            script = f"import numpy; image = numpy.load({str(picture)!r}); {code}"
            subprocess.run([sys.executable, "-c", script], check=True, env=environment)

        theirs = (
            "from sklearn.cluster import KMeans; KMeans(4).fit(image.reshape(-1, 3).astype('f4'))"
        )
        ours = "import chromaseg; chromaseg.segment(image).labels"
        run(theirs, folder)
        run(ours, folder)
        peer = seconds(lambda: run(theirs, folder), 5)
        cached = seconds(lambda: run(ours, folder), 5)
        first = seconds(lambda: run(ours, tempfile.mkdtemp(dir=folder)), 10)
    print_heading("New process to first labels, 0.25 MP", ["case", "seconds", "÷ scikit-learn"])
    for name, time in (
        ("import scikit-learn, KMeans", peer),
        ("kernels cached", cached),
        ("first run", first),
    ):
        print_row(name, f"{time:.2f}", f"{time / peer:.2f}")


if __name__ == "__main__":
    main()
