import dask.array as da
import numpy as np
import pandas as pd
import pytest
from skimage import data as samples
from skimage.metrics import variation_of_information
from sklearn.metrics import adjusted_rand_score, f1_score

import chromaseg
from chromaseg.search.agreement import overlaps

IMAGE = samples.astronaut()[::8, ::8]
REFERENCE = np.digitize(IMAGE[..., 0], [20, 90, 190])


def test_the_default_is_the_papers_eighteen_and_each_is_what_segment_gives():
    found = list(chromaseg.comparisons(IMAGE, 3, seed=5))
    pairs = [(row["metric"], row["representation"]) for row, _ in found]
    assert pairs == list(chromaseg.PAPER_CONFIGURATIONS)
    assert len(set(pairs)) == 18
    for (metric, representation), (row, result) in zip(pairs, found, strict=True):
        alone = chromaseg.segment(IMAGE, 3, metric=metric, representation=representation, seed=5)
        np.testing.assert_array_equal(result.labels, alone.labels)
        assert row.items() >= alone.scores._asdict().items()


def test_a_grid_skips_pairs_that_do_not_go_together():
    table = chromaseg.compare(
        IMAGE, [2, 3], metrics=["canberra", "cie94"], representations=["rgb", "lab"]
    )
    assert table[["metric", "representation", "k"]].to_numpy().tolist() == [
        [*pair, k] for k in (2, 3) for pair in (("canberra", "rgb"), ("cie94", "lab"))
    ]


def test_a_grey_image_gets_the_metrics_that_suit_it():
    table = chromaseg.compare(IMAGE[..., 0])
    assert len(table) == 9
    assert set(table.representation) == {"channels"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["euclidean", "euclid"]}, "Unknown metric"),
        ({"representations": ["rgb", "rbg"]}, "Unknown representation"),
        ({"metrics": "canberra", "representations": "lab"}, "None of these"),
        ({"k": [2, 0]}, "k must be"),
        ({"metrics": []}, "empty"),
        ({"metric": "cosine"}, "metrics="),
        ({"reference": REFERENCE[1:]}, "reference has shape"),
        ({"reference": 0 * REFERENCE}, "labels none"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        chromaseg.compare(IMAGE, **options)


@pytest.mark.parametrize("reference", [REFERENCE, REFERENCE * 70_000, REFERENCE == 3])
@pytest.mark.parametrize("wrap", [np.asarray, lambda array: da.from_array(array, 23)])
def test_agreement_matches_other_libraries(reference, wrap):
    mask = np.tri(64, dtype=bool)
    ((row, result),) = chromaseg.comparisons(
        wrap(IMAGE), 5, metrics="euclidean", reference=wrap(reference), mask=mask
    )
    scored = mask if reference.dtype == bool else mask & (reference > 0)
    truth = np.unique(reference[scored], return_inverse=True)[1]
    labels = np.asarray(result.labels)[scored]
    matched = pd.crosstab(truth, labels).idxmax()[labels]
    assert row["dice"] == pytest.approx(f1_score(truth, matched, average="macro"))
    assert row["ari"] == pytest.approx(adjusted_rand_score(truth, labels))
    assert row["vi"] == pytest.approx(variation_of_information(truth, labels).sum())


def test_several_images_are_named_and_each_has_its_reference():
    images = {"a": IMAGE, "b": lambda: IMAGE[::-1]}
    metrics = iter(["euclidean", "cosine"])
    table = chromaseg.compare(images, metrics=metrics, reference=[REFERENCE, REFERENCE[::-1]])
    assert table.image.tolist() == ["a", "a", "b", "b"]
    assert table.dice[0] == pytest.approx(table.dice[2], abs=0.02)
    with pytest.raises(ValueError, match="2 images and 1 masks"):
        chromaseg.compare([IMAGE, IMAGE], mask=[None])


TABLE = pd.DataFrame(
    {
        "image": [0, 0, 1, 1, 2, 2],
        "metric": ["euclidean", "cosine"] * 3,
        "representation": "rgb",
        "k": 4,
        "intra": [2, 1, 2, 1, 1, 90],
        "inter": [0.1, 0.2, 0.1, 0.3, 0.9, 0.1],
        "mse": [0.1, 0.2] * 3,
        "snr": [20, 10] * 3,
    }
)


def test_the_summary_goes_by_mean_rank_and_never_by_mse():
    summary = chromaseg.summarize_comparison(TABLE)
    assert summary.metric.tolist() == ["cosine", "euclidean"]
    assert summary["rank"].tolist() == pytest.approx([4 / 3, 5 / 3])
    judged = TABLE.assign(dice=[0.9, 0.5] * 3, ari=[0.9, 0.5] * 3, vi=[1, 2] * 3)
    assert chromaseg.summarize_comparison(judged).metric[0] == "euclidean"


def test_best_rows_follow_the_direction_of_each_score():
    table = TABLE.drop(columns="image").iloc[2:]
    assert chromaseg.best_rows(table) == {"intra": 3, "inter": 4, "mse": 2, "snr": 2}


def test_a_mask_does_not_turn_unpainted_pixels_into_background(ihc):
    reference = np.zeros((100, 100), np.uint8)
    reference[10:20, 10:20], reference[10:20, 80:90] = 1, 2
    result = chromaseg.segment(ihc[:100, :100], mask=np.indices((100, 100))[1] < 50)
    assert overlaps(result.labelled(), reference).sum() == 100
