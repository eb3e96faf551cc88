import numpy as np
import pytest
from skimage import data

from grouptalk.bundles import Bundle, shipped_path
from grouptalk.engine.choice import confidences
from grouptalk.families.manifest import Calibration
from grouptalk.settings import Settings
from grouptalk_models.training.calibration import fit_calibration, labelled_scores

PRIOR = Calibration(points=[(0, -1), (0.5, 0), (1, 1)])
SCORES = [0.0, 0.5, 1.0]


def fitted_chances(shares_right, each, **options):
    """For each of SCORES, `each` texts, of which its share is right."""
    labels = [number < share * each for share in shares_right for number in range(each)]
    fitted = fit_calibration(np.repeat(SCORES, each).tolist(), labels, PRIOR, **options)
    return confidences(fitted, SCORES, is_describable=True)


def test_confidence_becomes_the_share_of_right_texts_at_each_score():
    assert fitted_chances([0.1, 0.7, 0.9], each=2000) == pytest.approx([0.1, 0.7, 0.9], abs=0.02)


def test_confidence_never_falls_as_the_score_rises():
    low, middle, high = fitted_chances([0.1, 0.8, 0.4], each=2000)
    assert low < middle <= high
    assert [middle, high] == pytest.approx([0.6, 0.6], abs=0.03)


def test_a_few_texts_move_the_prior_only_a_little():
    before = confidences(PRIOR, SCORES, is_describable=True)
    after = fitted_chances([1, 1, 1], each=1)
    assert all(old < new < old + 0.1 for old, new in zip(before, after, strict=True))
    assert min(fitted_chances([1, 1, 1], each=1, prior_strength=0.001)) > 0.9


def test_a_pictures_own_captions_are_labelled_right_and_other_pictures_wrong():
    model = Bundle.open(shipped_path("fast")).load_model(Settings())
    pictures = model.encode(np.stack([photo[50:274, 120:344] for photo in (data.chelsea(), data.coffee())]))
    cat, cup = "A close up of a cat.", "A cup of coffee."
    scores, labels = labelled_scores(model, pictures, [[cat], [cup]], lambda text, said: said == [cup])
    assert labels == [True, False, False, True, False, True]
    assert scores[:2] == pytest.approx(model.score(pictures[0], [cat, cup]))
    assert scores[3:5] == pytest.approx(model.score(pictures[1], [cup, cat]))
