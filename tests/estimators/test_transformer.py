import numpy as np
import pytest
from adapters import RowTransformer
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from textures import as_bytes, labelled, texture

import rrfd
from rrfd import RRFDTransformer


@parametrize_with_checks([RowTransformer()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("channels", "length"), [(1, 385), (2, 489), (3, 617), (13, 942)])
def test_vectors_have_a_name_for_each_entry(channels, length):
    images = [texture((20 + i, 30, channels), i) for i in range(3)]
    table = RRFDTransformer().set_output(transform="pandas").fit_transform(images)
    assert table.shape == (3, length) == (3, len(set(table.columns)))
    assert {name.partition("_")[0] for name in table.columns} == {
        "local",
        "pooled",
        "alignment",
        "radon",
    }
    np.testing.assert_array_equal(RRFDTransformer().fit(images).transform(iter(images)), table)


def test_works_in_pipelines():
    images, labels = labelled(8)
    assert (
        make_pipeline(RRFDTransformer(), LogisticRegression())
        .fit(images, labels)
        .score(*labelled(seed=1))
        == 1
    )
    clusters = make_pipeline(RRFDTransformer(), KMeans(3, random_state=0)).fit_predict(images)
    assert adjusted_rand_score(labels, clusters) == 1


def test_descriptors_give_the_vectors_of_their_images():
    images = [texture((70, 70, 3), i) for i in range(3)]
    from_descriptors = RRFDTransformer().transform(rrfd.describe(images, local=True))
    np.testing.assert_allclose(from_descriptors, RRFDTransformer().transform(images), atol=1e-4)


def test_the_length_is_fixed_by_fit_and_not_by_the_batch():
    grey, colour = as_bytes(texture((30, 30))), texture((30, 30, 3))
    mixed, plain = RRFDTransformer().fit([grey, colour]), RRFDTransformer().fit([grey])
    as_colour = np.dstack([grey] * 3)
    np.testing.assert_allclose(mixed.transform([grey]), mixed.transform([as_colour]), atol=1e-4)
    np.testing.assert_allclose(plain.transform([as_colour]), plain.transform([grey]), atol=1e-4)
    assert mixed.transform([]).shape == (0, 617)
