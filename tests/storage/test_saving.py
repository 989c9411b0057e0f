import io
import json
import os
import pickle
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from textures import labelled

import rrfd

IMAGES, LABELS = labelled(3, (24, 24))
SAVED = Path(__file__).parents[1] / "saved" / "format-1"
KINDS = ["descriptors", "classifier", "paper", "transformer", "index"]


def make(kind):
    return {
        "descriptors": lambda: rrfd.describe_windows(IMAGES[0], 16, 8, bin_size=0.5),
        "classifier": lambda: rrfd.RRFDClassifier(bin_size=0.5, reject=0.1).fit(IMAGES, LABELS),
        "paper": lambda: (
            rrfd.paper_classifier("median").set_params(describe__bin_size=0.5).fit(IMAGES, LABELS)
        ),
        "transformer": lambda: rrfd.RRFDTransformer(oriented=True).fit(IMAGES),
        "index": lambda: rrfd.TextureIndex(illumination="affine").fit(IMAGES, names=LABELS),
    }[kind]()


def answers(kind, thing, images):
    return {
        "descriptors": lambda: [
            thing.counts,
            thing.means,
            thing.grid_shape,
            rrfd.RRFDTransformer().transform(thing),
        ],
        "classifier": lambda: [
            thing.predict(images),
            thing.predict_proba(images),
            thing.novelty_score(images),
            thing.predict_map(images[0]),
        ],
        "paper": lambda: [thing.predict(images), thing.decision_function(images)],
        "transformer": lambda: [thing.transform(images)],
        "index": lambda: [*thing.kneighbors(images, 3), thing.names_],
    }[kind]()


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_what_is_loaded_answers_as_what_was_saved(tmp_path, kind, mmap):
    thing, path = make(kind), tmp_path / "no extension"
    rrfd.save(thing, path)
    loaded = rrfd.load(path, mmap)
    for got, expected in zip(
        answers(kind, loaded, IMAGES), answers(kind, thing, IMAGES), strict=True
    ):
        np.testing.assert_array_equal(got, expected)
    assert os.listdir(tmp_path) == ["no extension"]
    with np.load(path, allow_pickle=False) as plain:
        assert json.loads(plain["header"].tobytes())["format"] == 1


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_format_1_still_give_their_answers(kind):
    """Never write these files again: they stand for what users have stored."""
    with np.load(SAVED / "answers.npz") as stored:
        for i, got in enumerate(answers(kind, rrfd.load(SAVED / f"{kind}.rrfd"), stored["images"])):
            expected = stored[f"{kind}{i}"]
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(got, expected, 5e-3, 2e-3)
            else:
                np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(
    "labels", [pd.Series(LABELS), np.arange(9) // 3, np.arange(9) > 3, ["é", "=1", "木"] * 3]
)
def test_labels_keep_their_type(tmp_path, labels):
    model = rrfd.RRFDClassifier().fit(IMAGES, labels)
    rrfd.save(model, tmp_path / "m")
    np.testing.assert_array_equal(rrfd.load(tmp_path / "m").classes_, model.classes_, strict=True)


def test_a_loaded_index_grows_and_a_mapped_file_can_be_replaced(tmp_path):
    rrfd.save(make("index"), tmp_path / "a")
    index = rrfd.load(tmp_path / "a", mmap=True).add(IMAGES[:0]).add(IMAGES[:2])
    rrfd.save(index, tmp_path / "a")
    assert len(rrfd.load(tmp_path / "a")) == 11


@pytest.mark.parametrize("letters", range(0, 70, 9))
def test_arrays_are_mapped_aligned(tmp_path, letters):
    rrfd.save(rrfd.TextureIndex().fit(IMAGES[:1], names=["n" * letters]), tmp_path / "index")
    rrfd.save(rrfd.describe(IMAGES[: 1 + letters // 9], local=True), tmp_path / "descriptors")
    columns = rrfd.load(tmp_path / "descriptors", mmap=True).columns.values()
    for array in (rrfd.load(tmp_path / "index", mmap=True).vectors_, *columns):
        assert (array.ctypes.data % 64, array.flags.writeable) == (0, False)


@pytest.mark.parametrize("spaces", range(4))
def test_vectors_that_were_saved_unaligned_load_aligned(tmp_path, spaces):
    path = rewritten("index", tmp_path / "a", lambda header, _: header.update(note=" " * spaces))
    vectors = rrfd.load(path, mmap=True).vectors_
    assert vectors.flags.aligned
    np.testing.assert_array_equal(vectors, rrfd.load(SAVED / "index.rrfd").vectors_)


def test_what_cannot_be_saved_is_refused(tmp_path):
    with pytest.raises(NotFittedError):
        rrfd.save(rrfd.RRFDClassifier(), tmp_path / "a")
    with pytest.raises(TypeError, match="then a path"):
        rrfd.save("a", make("index"))
    with pytest.raises(TypeError, match="four steps"):
        rrfd.save(make_pipeline(make("classifier")), tmp_path / "a")
    with pytest.raises(ValueError, match="not a regular file"):
        rrfd.save(make("index"), tmp_path)
    assert not os.listdir(tmp_path)


def test_only_saved_files_and_empty_ones_are_replaced_unasked(tmp_path):
    index, path = make("index"), tmp_path / "a.npz"
    model = (SAVED / "classifier.rrfd").read_bytes()
    for old in (b"", model, model[:1000]):
        path.write_bytes(old)
        rrfd.save(index, path)
        assert len(rrfd.load(path)) == 9
    np.savez(path, header=np.arange(9))
    for old in (path.read_bytes(), b"notes", b"notes" + model):
        path.write_bytes(old)
        with pytest.raises(FileExistsError, match="force=True"):
            rrfd.save(index, path)
        assert path.read_bytes() == old
        rrfd.save(index, path, force=True)
        assert len(rrfd.load(path)) == 9


def rewritten(kind, path, change):
    """A file with valid checksums, whose header and members `change` has edited."""
    with zipfile.ZipFile(SAVED / f"{kind}.rrfd") as original:
        members = {name: original.read(name) for name in original.namelist()}
    header = json.loads(np.load(io.BytesIO(members["header.npy"])).tobytes())
    change(header, members)
    members["header.npy"] = npy(np.frombuffer(json.dumps(header).encode(), np.uint8))
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def npy(array):
    np.save(buffer := io.BytesIO(), array, allow_pickle=True)
    return buffer.getvalue()


@pytest.mark.parametrize("version", ["format", "recipe"])
def test_a_newer_version_asks_for_an_upgrade(tmp_path, version):
    path = rewritten("classifier", tmp_path / "a", lambda header, _: header.update({version: 99}))
    with pytest.raises(rrfd.FormatError, match=f"{version} version 99.*upgrade"):
        rrfd.load(path)


def test_a_huge_bit_depth_is_refused_and_not_computed_with(tmp_path):
    path = rewritten(
        "classifier", tmp_path / "a", lambda header, _: header["embedding"].update(depth=10**30)
    )
    with pytest.raises(rrfd.FormatError, match="bits"):
        rrfd.load(path)


class Payload:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (self.folder,)


def test_no_code_runs(tmp_path):
    payload = Payload(str(tmp_path / "ran"))
    (tmp_path / "a").write_bytes(pickle.dumps(payload))
    rewritten(
        "classifier",
        tmp_path / "b",
        lambda _, members: members.update({"classes.npy": npy(np.array([payload]))}),
    )
    for name in "ab":
        with pytest.raises(rrfd.FormatError):
            rrfd.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_small_file_that_declares_a_huge_array(tmp_path):
    header = {"descr": "<i8", "fortran_order": False, "shape": (10**12, 6)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    path = rewritten(
        "descriptors",
        tmp_path / "a",
        lambda _, members: members.update({"counts.npy": buffer.getvalue()}),
    )
    with pytest.raises(rrfd.FormatError, match="does not fit"):
        rrfd.load(path)


@given(
    st.sampled_from(KINDS),
    st.integers(0, 1 << 30),
    st.sampled_from(["cut", "flip", "flip the index"]),
)
def test_damage_is_an_error_or_harmless(tmp_path, kind, seed, how):
    rng, data = np.random.default_rng(seed), bytearray((SAVED / f"{kind}.rrfd").read_bytes())
    if how == "cut":
        del data[rng.integers(len(data)) :]
    else:
        data[-rng.integers(1, len(data) if how == "flip" else 400)] ^= rng.integers(1, 256)
    (tmp_path / "a").write_bytes(data)
    try:
        loaded = rrfd.load(tmp_path / "a")
    except rrfd.FormatError:
        return
    whole = rrfd.load(SAVED / f"{kind}.rrfd")
    for got, expected in zip(
        answers(kind, loaded, IMAGES), answers(kind, whole, IMAGES), strict=True
    ):
        np.testing.assert_array_equal(got, expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.sampled_from(KINDS), st.data())
def test_a_wrong_header_gives_only_documented_errors(tmp_path, kind, data):
    values = st.sampled_from(
        [None, True, -1, 0, 2, 3, 17, 1e-9, 10**30, "", "gain", "sum", [], [1], {}]
    )

    def change(node, members):
        if data.draw(st.booleans()):
            name, other = (data.draw(st.sampled_from(sorted(members))) for _ in range(2))
            members[name] = members[other]
            return
        while True:
            key = data.draw(
                st.sampled_from(sorted(node) if isinstance(node, dict) else range(len(node)))
            )
            if not (
                isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 4))
            ):
                node[key] = data.draw(values)
                return
            node = node[key]

    try:
        loaded = rrfd.load(rewritten(kind, tmp_path / "a", change))
    except rrfd.FormatError:
        return
    with suppress(ValueError):  # such as a parameter that is only checked when it is used
        assert answers(kind, loaded, IMAGES)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("action", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_a_save_that_fails_midway_leaves_the_old_file(tmp_path, action):
    path = tmp_path / "kept.rrfd"
    rrfd.save(make("index"), path)
    old = path.read_bytes()
    code = f"""if True:
        import resource, signal, sys, numpy, rrfd
        described, save = rrfd.describe(numpy.ones((200, 8, 8))), rrfd.save
        signal.signal(signal.SIGXFSZ, signal.{action})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
        save(described, sys.argv[1])"""
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True)
    assert path.read_bytes() == old
    if action == "SIG_DFL":
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert b"OSError" in done.stderr
        assert os.listdir(tmp_path) == ["kept.rrfd"]
