"""The benchmark that reproduces the papers: its measures, and the command from end to end."""

import itertools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.stats import bootstrap, spearmanr
from skimage.metrics import variation_of_information
from sklearn.metrics import f1_score

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from benchmarks.papers import (  # noqa: E402
    agreement,
    guide,
    page,
    paper_a,
    runs,
    sensitivity,
    uncertainty,
)
from benchmarks.papers import data as files  # noqa: E402


def random_labels(seed):
    rng = np.random.default_rng(seed)
    labels, *truths = (rng.choice([1, 2, 5, 200][:n], (6, 7)) for n in (4, 2, 3, 4))
    return labels.astype(np.uint8), [truth.astype(np.uint8) for truth in truths]


@pytest.mark.parametrize("seed", range(5))
def test_pri_follows_its_definition_over_pairs_of_pixels(seed):
    labels, truths = random_labels(seed)
    terms = []
    for i, j in itertools.combinations(range(labels.size), 2):
        together = np.mean([truth.flat[i] == truth.flat[j] for truth in truths])
        terms.append(together if labels.flat[i] == labels.flat[j] else 1 - together)
    assert agreement.with_people(labels, truths)["pri"] == pytest.approx(np.mean(terms))


@pytest.mark.parametrize("seed", range(5))
def test_vi_matches_scikit_image(seed):
    labels, truths = random_labels(seed)
    expected = np.mean([variation_of_information(truth, labels).sum() for truth in truths])
    assert agreement.with_people(labels, truths)["vi"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_covering_follows_its_definition_over_sets(seed):
    def regions(labels):
        return [set(np.flatnonzero(labels == value)) for value in np.unique(labels)]

    labels, truths = random_labels(seed)
    covered = sum(
        len(region) * max(len(region & other) / len(region | other) for other in regions(labels))
        for truth in truths
        for region in regions(truth)
    )
    expected = covered / labels.size / len(truths)
    assert agreement.with_people(labels, truths)["covering"] == pytest.approx(expected)


def test_dice_joins_clusters_by_majority_and_skips_outlines():
    labels = np.uint8([1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3])
    mask = np.uint8([255, 255, 0, 255, 64, 64, 64, 64, 128, 128, 255])
    scored = mask != 64
    expected = f1_score(mask[scored] == 255, labels[scored] < 3)
    assert agreement.dice(labels, mask) == pytest.approx(expected)
    assert np.isnan(agreement.dice(labels, mask // 2))


def test_statistics_match_scipy():
    rng = np.random.default_rng(0)
    first, second = rng.integers(5, size=(2, 8, 12))
    found = uncertainty.rank_correlation(pd.DataFrame(first), pd.DataFrame(second))
    assert found.tolist() == pytest.approx(
        [spearmanr(x, y).statistic for x, y in zip(first, second, strict=True)]
    )
    values = rng.normal(size=20)
    interval = bootstrap([values], np.mean, method="percentile", random_state=1).confidence_interval
    # Repeated runs on an image are not further images, and must not narrow the interval.
    repeated = pd.Series(values).rename_axis("image").repeat(30)
    assert uncertainty.over_images(repeated) == pytest.approx((values.mean(), *interval), abs=0.03)


def test_a_held_out_image_has_no_say_in_its_own_configuration():
    values = pd.DataFrame({runs.BASELINE: [0.5, 0.5, 0.5], "lucky": [1.0, 0.4, 0.4]})
    assert guide.held_out_gains(values).tolist() == pytest.approx([0, -0.1, -0.1])


def test_pairs_are_near_equal_even_at_the_ends_of_the_range():
    colors = np.uint8([[0, 0, 0], [255, 255, 255], [1, 128, 254]])
    first, near, nudged, _ = sensitivity.draw(colors, 2000, 0).astype(int)
    assert set(np.abs(near - first).max(axis=1)) == {1, 2, 3}
    assert set(np.abs(nudged - near).sum(axis=1)) == {1}


def test_the_printed_tables_give_lab_its_seven_wins(data):
    cases = files.photographs(data / "bsds")
    printed = files.printed(data / "published" / "sanda-mahama-tables.csv", cases)
    assert paper_a.wins(printed, "intra")[paper_a.LAB].to_numpy().sum() == 7


def test_a_block_without_markers_is_refused():
    with pytest.raises(ValueError, match="lost"):
        page.filled("<!-- begin kept -->\n<!-- end kept -->", {"kept": "", "lost": ""})


@pytest.fixture
def download(tmp_path):
    """Three small images in the layout of the BSDS500 download."""
    rng, base = np.random.default_rng(0), tmp_path / "BSR" / "BSDS500" / "data"
    for folder in ("images", "groundTruth"):
        (base / folder / "val").mkdir(parents=True)
    for name in files.BERKELEY_IDS[:3]:
        truth = np.kron(rng.permutation(4).reshape(2, 2), np.ones((16, 16), np.uint16))
        image = rng.integers(30, 200, (4, 3))[truth] + rng.integers(40, size=(32, 32, 3))
        Image.fromarray(image.astype(np.uint8)).save(base / "images" / "val" / f"{name}.jpg")
        people = np.array([[{"Segmentation": truth + 1}, {"Segmentation": truth // 2 + 1}]])
        savemat(base / "groundTruth" / "val" / f"{name}.mat", {"groundTruth": people})
    return tmp_path / "BSR"


def command(*arguments):
    line = [sys.executable, "-m", "benchmarks.papers", *map(str, arguments), "--jobs=1"]
    return subprocess.run(line, cwd=ROOT, capture_output=True, text=True)


def blocks_of(folder):
    text = (folder / "papers.md").read_text("utf-8")
    return dict(re.findall(r"<!-- begin (\S+) -->(.*?)<!-- end", text, re.DOTALL))


def test_the_download_alone_is_enough(download, tmp_path):
    done = command(download, "--quick", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    blocks = blocks_of(tmp_path / "out")
    assert "Skipped" in blocks["a-by-k"]
    assert "Skipped" in blocks["b-dice"]
    # Four equal regions against two: 1 bit apart.
    assert re.search(r"one person against the others.*\| 1\.000 \|", blocks["people"])


def test_every_block_and_figure_is_made_anew(download, tmp_path):
    rng = np.random.default_rng(1)
    for name in "ab":
        mask = np.repeat(np.uint8([0, 128, 255]), 100).reshape(15, 20)
        image = (mask[..., None] * [0.8, 0.3, 0.5] + rng.integers(40, size=(15, 20, 3))).astype(
            "u1"
        )
        for folder, array in (("images", image), ("masks", mask)):
            (tmp_path / "stains" / "dye" / folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(tmp_path / "stains" / "dye" / folder / f"{name}.png")
    rows = itertools.product(files.BERKELEY_IDS, runs.PAPER_A)
    pd.DataFrame(
        [(name, *pair.split(), *rng.uniform(1, 2, 2)) for name, pair in rows],
        columns=["image", "metric", "representation", "intra", "inter"],
    ).to_csv(tmp_path / "tables.csv")

    out = tmp_path / "out"
    done = command(download, "--quick", "--out", out, "--published", tmp_path / "tables.csv")
    assert done.returncode == 0, done.stderr
    blocks, kept = blocks_of(out), blocks_of(ROOT / "docs")
    assert not [name for name, text in blocks.items() if re.search(r"Skipped|\bnan\b", text)]
    assert all("](figures/" in text for name, text in kept.items() if text == blocks[name])
    assert re.search(r"dye \(2\), Dice \| 1\.00 ", blocks["guide"])
    links = set(re.findall(r"\((figures/.*?)\)", "".join(kept.values())))
    assert {f"figures/{path.name}" for path in (out / "figures").iterdir()} == links


def test_a_wrong_folder_is_refused(tmp_path):
    done = command(tmp_path, "--out", tmp_path / "out")
    assert done.returncode == 2
    assert "3096.jpg" in done.stderr
    assert not (tmp_path / "out").exists()
