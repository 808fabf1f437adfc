"""The papers' 18 configurations, with scores, against four scikit-learn fits of a 512² image.

python benchmarks/search_compare.py
"""

import timeit

import pandas as pd
from search_data import STAINS, cases
from sklearn.cluster import KMeans

import chromaseg


def speed() -> None:
    rows = []
    for case in cases("ki67"):
        colors = case.image.reshape(-1, 3) / 255
        jobs = {
            "compare": lambda image=case.image: chromaseg.compare(image, 4),
            "four fits": lambda x=colors: [
                KMeans(4, random_state=seed).fit(x) for seed in range(4)
            ],
        }
        rows.append(
            {name: min(timeit.repeat(job, number=1, repeat=3)) for name, job in jobs.items()}
        )
    table = pd.DataFrame(rows)
    print(table.assign(ratio=table["compare"] / table["four fits"]).round(3))
    print("Target for the ratio: at most 1.")


def worth_of_scores() -> None:
    """Print the Dice that comes of trusting each score, when there is no reference."""
    means = {}
    for kind in STAINS:
        rows = []
        for case in cases(kind):
            table = chromaseg.compare(case.image, reference=case.truths[0])
            best = {name: table.dice[row] for name, row in chromaseg.best_rows(table).items()}
            rows.append({**best, "euclidean rgb": table.dice[0], "any row": table.dice.mean()})
        means[kind] = pd.DataFrame(rows).mean()
    table = pd.DataFrame(means)
    print(f"\nDice of the row with the best…\n{table.assign(mean=table.mean(axis=1)).round(3)}")


if __name__ == "__main__":
    speed()
    worth_of_scores()
