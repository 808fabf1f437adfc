"""Beyond paper A: the configurations against human segmentations, and the scores as predictors."""

import numpy as np
import pandas as pd

from .agreement import HIGHER_IS_BETTER
from .page import table
from .paper_a import ORDINARY, SCORES, wide
from .runs import BASELINE, PAPER_A
from .uncertainty import over_images, rank_correlation

TITLES = {"pri": "PRI", "vi": "VI", "covering": "covering", "dice": "Dice"}
PREDICTORS = {**SCORES, "mse": False, "snr": True}


def merit(runs: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return a measure for each default fit, negated if need be so that higher is better."""
    values = wide(runs[runs["fit"] == "default fit"], measure)
    return values if (HIGHER_IS_BETTER | PREDICTORS)[measure] else -values


def ranking(runs: pd.DataFrame, yardsticks: pd.DataFrame) -> str:
    merits = {measure: merit(runs, measure) for measure in HIGHER_IS_BETTER}
    places = pd.concat(merits.values()).rank(axis=1, ascending=False)
    rows = []
    for name in places.mean().sort_values().index:
        row = {"configuration": name, "mean place": f"{over_images(places[name]):.1f}"}
        for measure, values in merits.items():
            gain = over_images(values[name] - values[BASELINE])
            row[TITLES[measure]] = f"{abs(values[name].mean()):.3f}"
            row[f"gain in {TITLES[measure]}"] = "" if name == BASELINE else f"{gain:+.3f}"
        rows.append(row)
    for name, part in yardsticks.groupby("configuration"):
        means = part.groupby("image")[list(merits)].mean().mean()
        shown = {TITLES[measure]: f"{value:.3f}" for measure, value in means.items()}
        rows.append(dict.fromkeys(rows[0], "") | {"configuration": f"*{name}*"} | shown)
    return table(rows)


def prediction(runs: pd.DataFrame) -> str:
    """Correlate each score with each human measure, over the configurations of one contest."""
    rows = []
    for title, names in (("all 12", list(PAPER_A)), ("ordinary 10", ORDINARY)):
        for score in PREDICTORS:
            row = {"score": score, "among": title}
            for measure in HIGHER_IS_BETTER:
                found = rank_correlation(merit(runs, score)[names], merit(runs, measure)[names])
                row[TITLES[measure]] = f"{over_images(found):+.2f}"
            rows.append(row)
    return table(rows)


def choosing(runs: pd.DataFrame) -> str:
    """Say what is gained by taking the configuration with the best score, for each image."""
    rows = []
    for score in PREDICTORS:
        chosen = merit(runs, score).to_numpy().argmax(axis=1)
        row = {"chosen by": score}
        for measure in HIGHER_IS_BETTER:
            values = merit(runs, measure)
            gains = values.to_numpy()[np.arange(len(values)), chosen] - values[BASELINE]
            row[f"gain in {TITLES[measure]}"] = f"{over_images(gains):+.3f}"
        rows.append(row)
    return table(rows)
