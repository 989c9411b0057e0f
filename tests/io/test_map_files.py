"""Maps in files."""

import numpy as np
import pytest
from PIL import Image

import rrfd


@pytest.mark.parametrize("suffix", [".png", ".TIF", ".npy"])
@pytest.mark.parametrize(("count", "outside"), [(3, 255), (255, 255), (256, 65535)])
def test_numbers_are_exact_and_masked_pixels_are_no_class(tmp_path, suffix, count, outside):
    numbers = np.ma.array(np.arange(600).reshape(20, 30) % count, mask=np.eye(20, 30))
    rrfd.write_map(numbers, path := tmp_path / f"map{suffix}")
    stored = np.load(path) if suffix == ".npy" else np.asarray(Image.open(path))
    np.testing.assert_array_equal(stored, numbers.filled(outside))


@pytest.mark.parametrize(
    ("numbers", "name", "count", "message"),
    [
        ([[0]], "map.jpg", None, "keep numbers exact"),
        ([["cork"]], "map.png", None, "indices"),
        ([[-1]], "map.png", None, "from -1"),
        ([[300]], "map.png", 3, "for 3 classes"),
        ([[70_000]], "map.png", None, "at most 65,535"),
    ],
)
def test_what_would_not_be_exact_is_refused(tmp_path, numbers, name, count, message):
    with pytest.raises(ValueError, match=message):
        rrfd.write_map(numbers, tmp_path / name, count)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_map_replaces_a_map_of_any_size_but_no_other_image(tmp_path, monkeypatch, suffix):
    Image.new("L", (30, 30)).save(path := tmp_path / f"map{suffix}")
    with pytest.raises(FileExistsError, match="force=True"):
        rrfd.write_map([[1]], path)
    assert Image.open(path).size == (30, 30)
    rrfd.write_map(np.full((40, 40), 300), path, force=True)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    rrfd.write_map([[2]], path)
    assert np.asarray(Image.open(path)).tolist() == [[2]]


def test_an_npy_file_is_replaced_only_by_force(tmp_path):
    rrfd.write_map([[1]], path := tmp_path / "map.npy")
    with pytest.raises(FileExistsError):
        rrfd.write_map([[2]], path)
    rrfd.write_map([[3]], path, force=True)
    assert np.load(path).tolist() == [[3]]
