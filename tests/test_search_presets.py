import numpy as np
import pytest
from skimage import data as samples
from skimage.io import imread

import chromaseg
from chromaseg.search.agreement import agreement, overlaps


@pytest.mark.parametrize("name", chromaseg.PRESETS)
def test_options_reproduce_the_settings(name):
    preset = chromaseg.PRESETS[name]
    preset.options.clear()
    result = chromaseg.segment(samples.astronaut()[::8, ::8], **preset.options)
    assert result.model.settings == preset.settings


def test_the_leaf_preset_finds_lesions_that_the_defaults_miss(data):
    folder = data / "stains/leaves"
    scores = []
    for path in sorted((folder / "images").iterdir())[:4]:
        image, lesions = imread(path), imread(folder / "masks" / path.name) == 255
        results = (
            chromaseg.segment(image, **given) for given in ({}, chromaseg.PRESETS["leaf"].options)
        )
        scores.append([agreement(overlaps(result.labelled(), lesions)).dice for result in results])
    default, preset = np.mean(scores, axis=0)
    assert preset > default + 0.2
