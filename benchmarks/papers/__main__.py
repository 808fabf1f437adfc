"""Rerun both papers, and rewrite the tables and figures of docs/papers.md."""

import argparse
import os
from pathlib import Path

from . import data, page, report
from .measuring import measure
from .runs import QUICK, Grid

DOCS = Path(__file__).parents[2] / "docs"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description=__doc__)
    add = parser.add_argument
    add("bsds", type=Path, help="the folder of Berkeley images and human segmentations")
    add("--published", type=Path, help="default: BSDS/../published/sanda-mahama-tables.csv")
    add("--stains", type=Path, help="default: BSDS/../stains")
    add("--out", type=Path, help="the folder for papers.md and figures/; default: docs")
    add(
        "--jobs",
        type=int,
        default=min(8, os.process_cpu_count() or 1),
        help="the number of processes",
    )
    add("--quick", action="store_true", help="a small trial of the command; needs --out")
    return parser


def main() -> None:
    parser = _parser()
    given = parser.parse_args()
    if given.quick and not given.out:
        parser.error("--quick would replace the page's results with a trial. Give --out as well.")
    if given.jobs < 1:
        parser.error("--jobs must be at least 1.")
    grid, out = QUICK if given.quick else Grid(), given.out or DOCS
    beside = given.bsds.resolve().parent
    tables = given.published or beside / "published" / "sanda-mahama-tables.csv"
    try:
        photographs = data.photographs(given.bsds, grid.images)
        printed = data.printed(tables, photographs) if given.published or tables.exists() else None
    except (OSError, ValueError) as error:
        parser.error(str(error))
    stains = data.stains(given.stains or beside / "stains", grid.images)
    if given.stains and not stains:
        parser.error(f"{given.stains} holds no SET/images/NAME.png. Give the folder of the sets.")
    if printed is None:
        print("No printed tables (--published): the comparisons with them are skipped.")
    if not stains:
        print("No stain images (--stains): only the photographs are run, and Dice is skipped.")

    blocks = report.blocks(measure(photographs, stains, grid, given.jobs), printed, grid, out)
    text = page.filled((DOCS / "papers.md").read_text("utf-8"), blocks)
    (out / "papers.md").write_text(text, "utf-8")
    print(f"Wrote {out / 'papers.md'}")


if __name__ == "__main__":
    main()
