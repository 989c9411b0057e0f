import os
from pathlib import Path

import pytest

from rrfd.datasets import list_images, load_folder, specimen_groups


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [str(root / name) for name in names]


def test_classes_and_files_are_sorted_and_spelled_as_they_are(tmp_path):
    names = ["007/a.PNG", "007/deep/er/b.JPeG", "Red brick/a b.tif", "Red brick/z.npy", "木/é.bmp"]
    expected = make(tmp_path, *reversed(names))[::-1]
    paths, labels = load_folder(tmp_path)
    assert paths == expected
    assert labels.tolist() == ["007", "007", "Red brick", "Red brick", "木"]
    assert labels.dtype.kind == "U"


def test_junk_and_empty_classes_are_skipped(tmp_path):
    expected = make(tmp_path, "a/x.png")
    make(tmp_path, ".DS_Store", "README.md", "overview.png", "__MACOSX/a/x.png", ".git/x.png")
    make(tmp_path, "a/._x.png", "a/Thumbs.db", "a/README", "a/.ipynb_checkpoints/x.png")
    make(tmp_path, "a/@eaDir/x.png/thumb.jpg", "notes/desktop.ini")
    (tmp_path / "empty").mkdir()
    paths, labels = load_folder(tmp_path)
    assert (paths, labels.tolist()) == (expected, ["a"])


def test_images_are_known_by_their_content_too(tmp_path):
    names = ["a/1", "a/2.dat", "a/3.pcx", "a/4.tif", "a/4.tif.ovr", "a/4.nef", "a/labels.mat"]
    paths = make(tmp_path, *names)
    for path in paths[:-1]:
        Path(path).write_bytes(b"II*\0")
    assert load_folder(tmp_path)[0] == list_images(tmp_path) == paths[:4]


def test_a_class_of_unknown_files_is_listed_so_that_reading_reports_it(tmp_path):
    expected = make(tmp_path, "a/1.png", "b/1.xyz", "b/2.xyz")
    make(tmp_path, "b/README", "annotations/1.json")
    assert load_folder(tmp_path)[0] == expected


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_links_are_followed_but_not_round_a_loop(tmp_path):
    make(tmp_path, "set/a/x.png", "elsewhere/y.png")
    root = tmp_path / "set"
    (root / "b").symlink_to(tmp_path / "elsewhere")
    for name, target in [("same", root / "a"), ("up", root), ("top", tmp_path), ("self", "self")]:
        (root / "a" / name).symlink_to(target)
    (tmp_path / "elsewhere" / "back").symlink_to(root)
    assert load_folder(root)[0] == [str(root / "a/x.png"), str(root / "b/y.png")]


def test_unusable_folders_are_named(tmp_path):
    (file,) = make(tmp_path, "x.png")
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        load_folder(tmp_path / "absent")
    with pytest.raises(NotADirectoryError, match="is a file"):
        load_folder(file)
    with pytest.raises(ValueError, match="each class in its own subfolder"):
        load_folder(tmp_path)


def test_list_images_expands_folders_and_keeps_named_files(tmp_path):
    a, b, odd, _ = make(tmp_path, "f/a.png", "f/sub/b.jpg", "scan.dat", "f/notes.txt")
    assert list_images([odd, tmp_path / "f", "absent.png"]) == [odd, a, b, "absent.png"]
    assert list_images(tmp_path / "f") == [a, b]


def test_list_images_refuses_a_folder_without_images(tmp_path):
    with pytest.raises(ValueError, match="holds no image files"):
        list_images([tmp_path])


def test_groups_from_nested_folders(tmp_path):
    names = ["a/s1/1.png", "a/s1/more/2.png", "a/s2/1.png", "a/x.png", "a/y.png", "b/s1/1.png"]
    assert specimen_groups(make(tmp_path, *names), tmp_path).tolist() == [0, 0, 1, 2, 3, 0]


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        (["a/1.png", "b/1.png", "b/1.png.d/1.png"], [0, 1, 2]),
        (["a/lab1/p1/1.png", "a/lab3/p2/1.png", "b/lab2/p1/1.png"], [0, 1, 0]),
        (["a/p1/1.png", "a/p2/1.png", "b/later/p1/1.png"], [0, 1, 0]),
        (["a/p1/left/1.png", "a/p2/left/1.png", "b/p3/left/1.png", "b/p1/x/1.png"], [0, 1, 2, 0]),
    ],
)
def test_which_deeper_folders_join_specimens(names, groups):
    assert specimen_groups([f"set/{name}" for name in names], "set").tolist() == groups


@pytest.mark.parametrize("pattern", [r"s\d", r"(s\d)_(\d)"])
def test_groups_from_a_pattern_span_classes(tmp_path, pattern):
    paths = make(tmp_path, "a/s1_1.png", "a/s9/s1_2.png", "a/s2_1.png", "b/s1_1.png")
    assert specimen_groups(paths, tmp_path, pattern).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("path", "pattern", "message"),
    [
        ("set/a/x.png", r"s\d", r"no specimen in the name of set/a/x\.png"),
        ("set/a/x.png", r"(s)?x", "no specimen"),
        ("set/a/x.png", "(", "not a regular expression"),
        ("other/a/x.png", None, "not in a class subfolder"),
    ],
)
def test_group_errors(path, pattern, message):
    with pytest.raises(ValueError, match=message):
        specimen_groups([path], "set", pattern)
