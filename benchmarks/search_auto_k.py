"""k="auto" beside fixed k and other criteria, against human segmentations and stain masks.

python benchmarks/search_auto_k.py
"""

import numpy as np
import pandas as pd
from search_data import STAINS, Case, cases
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score, silhouette_score

import chromaseg
from chromaseg.search.agreement import agreement, overlaps
from chromaseg.search.auto_k import MAX_AUTO_K

KS = range(2, MAX_AUTO_K + 1)
RIVALS = {
    "silhouette": silhouette_score,
    "Davies-Bouldin": lambda colors, labels: -davies_bouldin_score(colors, labels),
    "Calinski-Harabasz": calinski_harabasz_score,
}


def rows_for(case: Case) -> list[dict[str, object]]:
    colors = case.image.reshape(-1, 3).astype(float)
    sample = np.random.default_rng(0).choice(len(colors), 1500, replace=False)
    scores, sampled = {}, {}
    for k in KS:
        result = chromaseg.segment(case.image, k)
        tables = (overlaps(result.labelled(), truth) for truth in case.truths)
        scores[k] = pd.DataFrame(map(agreement, tables)).mean()
        sampled[k] = result.labels.ravel()[sample]
    chosen = {
        "auto": chromaseg.choose_k(case.image).k,
        **{f"k={k}": k for k in (2, 3, 4, 6)},
        **{
            name: max(KS, key=lambda k, rate=rate: rate(colors[sample], sampled[k]))
            for name, rate in RIVALS.items()
        },
        "best ARI in hindsight": max(KS, key=lambda k: scores[k].ari),
    }
    return [
        {"part": case.part, "set": case.kind, "choice": name, "k": k, **scores[k]}
        for name, k in chosen.items()
    ]


if __name__ == "__main__":
    table = pd.DataFrame([row for case in cases("bsds", *STAINS) for row in rows_for(case)])
    for part, rows in table.groupby("part", sort=False):
        by_set = rows.groupby(["choice", "set"], sort=False)[["ari", "dice", "vi", "k"]].mean()
        means = by_set.groupby("choice", sort=False).mean()
        print(f"\n{part}: ARI by set, then means over the sets")
        print(by_set.ari.unstack(sort=False).join(means).round(3).to_string())
