"""Paper A: our scores beside the printed ones, and its two claims."""

import pandas as pd

from .page import table
from .runs import PAPER_A, STARTS
from .uncertainty import Estimate, over_images, over_seeds, rank_correlation

SCORES = {"intra": False, "inter": True}
"""Whether higher is better."""
LAB = [name for name in PAPER_A if name.endswith(" lab")]
FAVOURED = [f"{name} rgb" for name in ("squared-chord", "canberra", "chebyshev", "minkowski")]
ORDINARY = [name for name in PAPER_A if name not in ("cosine rgb", "mahalanobis rgb")]
"""The ten whose printed scores are alike."""
RIVALS = [name for name in ORDINARY if name not in LAB + FAVOURED]
SHOWN_K = 4
_DIGITS = {"intra": 2, "inter": 3}


def wide(rows: pd.DataFrame, score: str) -> pd.DataFrame:
    """Return a score with a column for each configuration and a row for each contest."""
    index = [name for name in ("image", "k", "seed") if name in rows]
    return rows.pivot(index=index, columns="configuration", values=score)[list(PAPER_A)]


def typical(rows: pd.DataFrame, score: str) -> pd.Series:
    """Return each image's median over the ten ordinary configurations."""
    return wide(rows, score)[ORDINARY].median(axis=1).groupby("image").mean()


def single_starts(runs: pd.DataFrame, k: int) -> pd.DataFrame:
    return runs[(runs["fit"] == "single start") & (runs["k"] == k)]


def places(rows: pd.DataFrame, score: str) -> pd.DataFrame:
    """Return each configuration's place in each contest, from 1 for the best."""
    return wide(rows, score).rank(axis=1, ascending=not SCORES[score])


def wins(rows: pd.DataFrame, score: str) -> pd.DataFrame:
    """Return 1 for the best configuration of each contest. Those that tie share it."""
    ranked = places(rows, score)
    best = ranked.eq(ranked.min(axis=1), axis=0)
    return best.div(best.sum(axis=1), axis=0)


def lead(rows: pd.DataFrame, score: str) -> Estimate:
    """Return by how many places the four favoured metrics lead the other ordinary ones in RGB."""
    ranked = places(rows, score)
    return over_images(ranked[RIVALS].mean(axis=1) - ranked[FAVOURED].mean(axis=1))


def _sources(runs: pd.DataFrame, printed: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    ours = {fit: runs[runs["fit"] == fit] for fit in STARTS}
    return ours if printed is None else {"printed": printed, **ours}


def by_k(runs: pd.DataFrame, printed: pd.DataFrame) -> str:
    rows = []
    for k in runs["k"].unique():
        row = {"k": k}
        for score in SCORES:
            ours, theirs = typical(single_starts(runs, k), score), typical(printed, score)
            row[f"{score}: rank correlation"] = f"{ours.corr(theirs, method='spearman'):.2f}"
            row[f"{score}: ours / printed"] = f"{over_images(ours / theirs):.2f}"
        rows.append(row)
    return table(rows)


def by_image(runs: pd.DataFrame, printed: pd.DataFrame) -> str:
    columns = {
        f"{score}, {source}": typical(rows, score).map(f"{{:.{digits}f}}".format)
        for score, digits in _DIGITS.items()
        for source, rows in (("printed", printed), ("ours", single_starts(runs, SHOWN_K)))
    }
    return table(pd.DataFrame(columns).loc[runs["image"].unique()].reset_index().to_dict("records"))


def by_configuration(runs: pd.DataFrame, printed: pd.DataFrame) -> str:
    rows = [{"configuration": name} for name in PAPER_A]
    for score, digits in _DIGITS.items():
        ours = wide(single_starts(runs, SHOWN_K), score).groupby("image").mean()
        theirs = wide(printed, score)
        for row, name in zip(rows, PAPER_A, strict=True):
            row[f"{score}: printed"] = f"{theirs[name].mean():.{digits}f}"
            row[f"{score}: ours"] = f"{ours[name].mean():.{digits}f}"
            row[f"{score}: ratio"] = f"{ours[name].mean() / theirs[name].mean():.2f}"
            row[f"{score}: rank corr."] = f"{ours[name].corr(theirs[name], method='spearman'):.2f}"
    return table(rows)


def scatter_within(runs: pd.DataFrame, printed: pd.DataFrame) -> str:
    """Say how far the ten ordinary configurations differ on one image, and in what order."""
    theirs, rows = wide(printed, "intra")[ORDINARY], []
    for source, part in _sources(runs, printed).items():
        for k, group in part.groupby("k") if "k" in part else [("not given", part)]:
            if k in ("not given", SHOWN_K, runs["k"].max()):
                intra = wide(group, "intra")[ORDINARY]
                beside = theirs.loc[intra.index.get_level_values("image")].set_axis(intra.index)
                spread = over_images(intra.max(axis=1) / intra.min(axis=1))
                order = over_images(rank_correlation(intra, beside))
                rows.append(
                    {"source": source, "k": k, "largest / smallest intra": f"{spread:.2f}"}
                    | {"rank correlation with printed": f"{order:+.2f}" if "k" in part else ""}
                )
    return table(rows)


def win_counts(runs: pd.DataFrame, printed: pd.DataFrame | None, group: list[str]) -> str:
    """Count the images on which a group holds the best configuration."""
    rows = []
    for k, at_k in runs.groupby("k"):
        row = {"k": k}
        for score in SCORES:
            for fit, part in _sources(at_k, None).items():
                won = wins(part, score)[group].sum(axis=1).groupby("seed").sum()
                row[f"{score}, {fit}"] = over_seeds(won, ".1f")
        rows.append(row)
    count = runs["image"].nunique()
    note = f"Of {count} images, chance would give {count * len(group) / len(PAPER_A):.1f}."
    if printed is not None:
        intra, inter = (wins(printed, score)[group].to_numpy().sum() for score in SCORES)
        note += f" The printed tables give {intra:.1f} by intra and {inter:.1f} by inter."
    return f"{table(rows)}\n\n{note}"


def mean_places(runs: pd.DataFrame, printed: pd.DataFrame | None) -> str:
    columns, leads = {}, {"configuration": "**lead of the four**"}
    for score in SCORES:
        for source, part in _sources(runs, printed).items():
            ranked, title = places(part, score), f"{score}, {source}"
            if "seed" in part:
                columns[title] = ranked.groupby("seed").mean().apply(over_seeds, style=".1f")
            else:
                columns[title] = ranked.mean().map("{:.1f}".format)
            leads[title] = f"{lead(part, score):+.1f}"
    return table([*pd.DataFrame(columns).reset_index().to_dict("records"), leads])
