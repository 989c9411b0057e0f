import numpy as np
import pytest
import reference
from textures import disc, texture

import rrfd

ANGLES = np.array([0, 1, 30, 44.9, 45, 45.1, 90, 117.3, 135, 179, 180, 225, 270, -20, 725])


def offsets(sinogram):
    return np.arange(len(sinogram)) - (len(sinogram) - 1) / 2


def centres(height, width):
    return np.meshgrid(np.arange(width) - (width - 1) / 2, (height - 1) / 2 - np.arange(height))


@pytest.mark.parametrize(
    "shape", [(8, 8), (9, 14, 1), (33, 20, 3), (17, 31, 5), (8, 600), (530, 9, 2), (290, 270, 4)]
)
def test_follows_josephs_rule(instruction_set, shape):
    image = texture(shape)
    got = rrfd.radon(image, ANGLES)
    expected = [reference.line_integrals(np.atleast_3d(image), a, offsets(got)) for a in ANGLES]
    assert got.shape[1:] == (len(ANGLES), *shape[2:])
    np.testing.assert_allclose(np.atleast_3d(got), np.stack(expected, 1), 2e-6, 2e-4)


@pytest.mark.parametrize(("shape", "count"), [((200, 200), 284), ((30, 40), 50), ((40, 31), 51)])
def test_offsets_cover_the_diagonal_with_the_parity_of_the_width(shape, count):
    assert rrfd.radon(np.ones(shape)).shape == (count, 180)


def test_disc_gives_its_chords(instruction_set):
    radius = 70
    image = np.clip(radius + 0.5 - np.hypot(*centres(161, 180)), 0, 1)
    got = rrfd.radon(image)
    inner = np.abs(offsets(got)) < radius - 3
    chords = 2 * np.sqrt(radius**2 - offsets(got)[inner] ** 2)
    errors = np.abs(got[inner] - chords[:, None])
    assert errors.max() < 1  # of up to 140; the rim is only as round as its pixels
    assert errors.mean() < 0.1
    assert not got[np.abs(offsets(got)) > radius + 2].any()


def test_off_centre_gaussian_gives_a_shifted_gaussian(instruction_set):
    x, y = centres(150, 171)
    sigma, radians = 9, np.radians(np.arange(180))
    got = rrfd.radon(np.exp(-((x - 21) ** 2 + (y + 13) ** 2) / (2 * sigma**2)))
    away = offsets(got)[:, None] - (21 * np.cos(radians) - 13 * np.sin(radians))
    expected = np.sqrt(2 * np.pi) * sigma * np.exp(-(away**2) / (2 * sigma**2))
    np.testing.assert_allclose(got, expected, atol=2e-3 * expected.max())


def test_threads_do_not_change_the_sinogram():
    image = texture((600, 300))
    np.testing.assert_array_equal(rrfd.radon(image, n_jobs=1), rrfd.radon(image, n_jobs=2))


def test_masked_pixels_count_as_zero():
    image, inside = texture((40, 50)), disc((40, 50))
    masked = np.ma.masked_invalid(np.where(inside, image, np.nan))
    np.testing.assert_array_equal(rrfd.radon(masked), rrfd.radon(image * inside))


@pytest.mark.parametrize("angles", [[np.nan], [[0, 1]], [np.inf]])
def test_bad_angles_are_refused(angles):
    with pytest.raises(ValueError, match="finite numbers"):
        rrfd.radon(np.ones((8, 8)), angles)
