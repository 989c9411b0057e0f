import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from rrfd._learn.alarms import Alarms
from rrfd._learn.ranking import heat_counts, ranking, score_counts


@pytest.mark.parametrize(
    ("count", "share"), [(5, 0.05), (10, 0.2), (40, 0.05), (40, 0.01), (500, 0.05)]
)
def test_the_threshold_gives_about_the_share_asked(count, share):
    logs = 0.5 + 0.1 * np.random.default_rng(0).gumbel(size=(400, count))
    thresholds = [Alarms(np.sort(np.exp(some)), 1).threshold(share) for some in logs]
    passing = 1 - np.exp(-np.exp((0.5 - np.log(thresholds)) / 0.1))
    assert 0.7 * share < passing.mean() < 1.5 * share


def test_ranking_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    faulty = rng.random(5000) < 0.1
    heat = np.exp(rng.normal(faulty, 1)).astype(np.float32)
    for scores, counts in ((heat.round(), score_counts), (heat, heat_counts)):
        expected = roc_auc_score(faulty, scores), average_precision_score(faulty, scores)
        np.testing.assert_allclose(ranking(counts(scores, faulty)), expected, atol=1e-3)
    assert np.isnan(ranking(score_counts(heat, heat < 0))).all()
