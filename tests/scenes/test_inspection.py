"""The detector's kernels against the naive reference, and the regions of a map in pieces."""

from itertools import product

import numpy as np
import pytest
import reference
from scipy import ndimage
from textures import disc, texture

from rrfd._io.map_files import Piece
from rrfd._io.raster import Raster
from rrfd._scenes import inspection
from rrfd._scenes.brightness import Scaling
from rrfd._scenes.defects import Defect, DefectFinder
from rrfd._scenes.walk import Tile
from rrfd._utils.threads import spans


@pytest.mark.parametrize(
    ("shape", "masked"), [((70, 101, 1), False), ((19, 530, 3), False), ((75, 66, 5), True)]
)
def test_windows_and_their_distances(instruction_set, shape, masked):
    image, mask = texture(shape, 1, 1.5), disc(shape) if masked else np.ones(shape[:2], bool)
    grid, rng = inspection.inspection_grid(Raster.open(image, mask), 0), np.random.default_rng(0)
    grids = inspection.tile_grids(Tile(grid, grid.sites), shape[2], Scaling(0, 120), 2)
    expected = reference.inspected_windows(np.arcsinh(image / 60), mask)
    for number, (weights, vectors) in enumerate(expected):
        used = inspection.window_weights(weights, number) > 0.01
        vectors = vectors[:, used].T
        got = inspection.kernels.sample_windows(grids, number, *np.array(np.nonzero(used)))
        np.testing.assert_allclose(got[:, 0], weights[used], 1e-5)
        np.testing.assert_allclose(got[:, 1:], vectors, atol=2e-3)

        size = vectors.shape[1]
        whiteners = np.tril(rng.standard_normal((3, size + -size % 4, size + 1), np.float32), 1)
        offsets = whiteners @ np.column_stack([np.ones(len(vectors)), vectors]).T
        distances = inspection.window_distances(grids, number, whiteners, 2)[0]
        np.testing.assert_allclose(distances[used], np.linalg.norm(offsets, axis=1).min(0), 1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_defects_do_not_depend_on_the_pieces(seed):
    rng = np.random.default_rng(seed)
    heat = ndimage.gaussian_filter(rng.standard_normal((40, 50), np.float32), seed % 3)
    inside, threshold = rng.random(heat.shape) < 0.95, np.quantile(heat, 0.6 + seed / 40)
    regions = ndimage.label((heat > threshold) & inside, np.ones((3, 3)))[0]
    expected = [
        Defect((y.start, x.start, y.stop, x.stop), np.sum(regions == k), heat[regions == k].max())
        for k, (y, x) in enumerate(ndimage.find_objects(regions), 1)
    ]
    finder = DefectFinder(threshold, 50)
    for box in product(spans(40, 1 + seed), spans(50, 7)):
        finder.add(Piece(box, heat[box], inside[box]))
    assert finder.defects() == sorted(expected, key=lambda defect: -defect.score)
    assert finder.score == heat[inside].max()
