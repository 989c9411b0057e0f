"""Sources that make each frame in the place of the last."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageSequence

import rrfd
from rrfd._io import snapshots
from rrfd._io.sources import sources

FRAMES = np.random.default_rng(0).integers(0, 256, (5, 16, 20), np.uint8)


class Tensor:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


class Video:
    """A sequence whose frames all come through one function."""

    def __init__(self, deliver):
        self.deliver = deliver

    def __len__(self):
        return len(FRAMES)

    def __getitem__(self, i):
        return self.deliver(FRAMES[i])


def opened_late(images):
    return [item.open().pixels[..., 0] for item in list(sources(images))]


@pytest.mark.parametrize("stream", [lambda video: video, iter])
@pytest.mark.parametrize("wrap", [np.asarray, np.ma.asarray, Tensor, memoryview, Image.fromarray])
def test_one_buffer(stream, wrap):
    buffer = np.empty_like(FRAMES[0])

    def deliver(frame):
        buffer[:] = frame
        return wrap(buffer)

    assert_array_equal(opened_late(stream(Video(deliver))), FRAMES)


@pytest.mark.parametrize("first_bytes", [0, 1 << 20])
@pytest.mark.parametrize(
    ("name", "wrap"),
    [
        ("a.bmp", str),
        ("a.tif", lambda path: path),
        ("a.png", Image.open),
        ("a.npy", str),
        ("a.npy", lambda path: np.load(path, mmap_mode="r")),
    ],
)
def test_one_file(tmp_path, monkeypatch, name, wrap, first_bytes):
    monkeypatch.setattr(snapshots, "_FIRST_BYTES", first_bytes)
    path = tmp_path / name

    def deliver(frame):
        np.save(path, frame) if name.endswith("npy") else Image.fromarray(frame).save(path)
        return wrap(path)

    assert_array_equal(opened_late(Video(deliver)), FRAMES)
    means = rrfd.skip_unusable(rrfd.describe, Video(deliver)).result.means
    assert_array_equal(means, rrfd.describe(FRAMES).means)


def test_frames_of_one_file_have_different_identities(tmp_path):
    def deliver(frame):
        np.save(tmp_path / "a.npy", frame)
        return tmp_path / "a.npy"

    assert len({item.identity() for item in list(sources(Video(deliver)))}) == len(FRAMES)


def test_an_old_file_stays_on_disk_and_is_refused_if_it_then_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_FIRST_BYTES", 0)
    monkeypatch.setattr(snapshots, "_CLOCK_SLACK", -60)
    np.save(tmp_path / "a.npy", FRAMES[0])
    (item,) = sources(tmp_path.iterdir())
    assert_array_equal(item.open().pixels[..., 0], FRAMES[0])
    np.save(tmp_path / "a.npy", FRAMES[1, :10])
    with pytest.raises(rrfd.ImageError, match=r"a\.npy\) was rewritten"):
        item.open()


def test_pillows_iterator_gives_each_frame(tmp_path):
    first, *rest = map(Image.fromarray, FRAMES)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    with Image.open(tmp_path / "a.tif") as image:
        assert_array_equal(opened_late(ImageSequence.Iterator(image)), FRAMES)
