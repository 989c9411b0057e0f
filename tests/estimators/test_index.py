import numpy as np
import pytest
from scipy.spatial.distance import cdist
from textures import labelled, texture, write_folder

from rrfd import RRFDTransformer, TextureIndex
from rrfd._learn.index import Index

IMAGES, LABELS = labelled(15, (24, 24))


@pytest.mark.parametrize("count", [1, 7, 45])
def test_neighbours_are_exact_across_blocks(monkeypatch, count):
    monkeypatch.setattr("rrfd._learn.index._BLOCK_ROWS", 4)
    monkeypatch.setattr("rrfd._learn.index._QUERIES", 5)
    index, queries = TextureIndex().fit(IMAGES), labelled(4, (24, 24), seed=1)[0]
    apart = cdist(RRFDTransformer().transform(queries), index.vectors_)
    distances, indices = index.kneighbors(queries, count)
    np.testing.assert_array_equal(indices, apart.argsort(axis=1)[:, :count])
    np.testing.assert_allclose(distances, np.sort(apart)[:, :count], 1e-6)


def test_near_ties_that_float32_products_cannot_tell_apart():
    index = TextureIndex().fit(IMAGES[:1])
    steps = np.random.default_rng(0).permutation(50)
    vectors = index.vectors_.repeat(50, axis=0)
    vectors[:, 0] += 1e-5 * steps
    _, indices = Index(index._model.vectoriser, vectors, [""] * 50).kneighbors(IMAGES[:1], 5)
    np.testing.assert_array_equal(steps[indices[0]], range(5))


@pytest.mark.parametrize("shape", [(24, 24), (24, 24, 3)])
def test_adding_equals_fitting_all_at_once(shape):
    later = [texture(shape, i) for i in range(3)]
    index = TextureIndex().add(IMAGES[:2])
    for images in (IMAGES[2:5], later, IMAGES[5:6]):
        index.add(images)
    whole = TextureIndex().fit([*IMAGES[:5], *later, IMAGES[5]])
    np.testing.assert_allclose(index.vectors_, whole.vectors_, atol=1e-4)
    assert index.kneighbors(later, 1)[1].ravel().tolist() == [5, 6, 7]


def test_files_keep_their_names(tmp_path):
    paths = write_folder(tmp_path, IMAGES[:3], LABELS[:3])
    index = TextureIndex().fit(iter(paths)).add(IMAGES[3:4], ["loose"])
    assert index.names_ == [*map(str, paths), "loose"]
    with pytest.raises(ValueError, match="holds 4 images"):
        index.kneighbors(paths, 5)


def test_a_colour_query_meets_grey_images_as_three_equal_channels():
    queries = [texture((24, 24, 3), i) for i in range(3)]
    expected = TextureIndex().fit(IMAGES[..., None].repeat(3, axis=3)).kneighbors(queries)
    grey = TextureIndex().fit(IMAGES)
    np.testing.assert_allclose(grey.kneighbors(queries)[0], expected[0], 1e-4)
    np.testing.assert_array_equal(grey.kneighbors(queries, return_distance=False), expected[1])
