"""Running every experiment on every image."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from multiprocessing import get_context

import numpy as np
import pandas as pd
from rich.progress import track

from . import runs, sensitivity
from .data import Case
from .runs import Grid, Row


@dataclass(frozen=True)
class Measurements:
    """The rows of each experiment."""

    paper_a: pd.DataFrame
    yardsticks: pd.DataFrame
    paper_b: pd.DataFrame
    candidates: pd.DataFrame
    sensitivity: pd.DataFrame


def _one_thread() -> None:
    os.environ["CHROMASEG_THREADS"] = "1"


def measure(photographs: list[Case], stains: list[Case], grid: Grid, jobs: int) -> Measurements:
    """Share the images among ``jobs`` processes. The result does not depend on their number."""
    everything = photographs + stains
    with ProcessPoolExecutor(jobs, get_context("spawn"), _one_thread) as pool:

        def each(run: Callable[[Case, Grid], list[Row]], cases: Sequence[Case]) -> pd.DataFrame:
            done = track(pool.map(run, cases, repeat(grid)), run.__name__, len(cases))
            return pd.DataFrame(
                {"kind": case.kind, "image": case.name} | row
                for case, rows in zip(cases, done, strict=True)
                for row in rows
            )

        colors = np.concatenate([case.image().reshape(-1, 3) for case in photographs])
        return Measurements(
            each(runs.paper_a, photographs),
            each(runs.yardsticks, photographs),
            each(runs.paper_b, everything),
            each(runs.candidates, [case for case in everything if case.truth_files]),
            sensitivity.measure(colors, grid),
        )
