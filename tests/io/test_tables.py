"""Tables of labels, as people and spreadsheets save them."""

import csv
import os
import tracemalloc
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rrfd._utils.limits import MAX_TABLE_BYTES, MAX_TABLE_LINES
from rrfd._utils.text import write_rows
from rrfd.datasets import load_defects, load_folder, load_table

FILES = [os.path.join("img", name) for name in ("a.png", "café 1.png", "c.png")]
RESULT = (FILES, ["007", "red, wet", "7"], ["p1", "p1", "p2"])
ROWS = 'img/a.png,007,p1\nimg/café 1.png,"red, wet",p1\nimg/c.png,7,p2\n'
CLEAN = "file,label,group\n" + ROWS
SEMICOLONS = "file;label;group\nimg/a.png;007;p1\nimg/café 1.png;red, wet;p1\nimg/c.png;7;p2\n"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(*FILES)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def load(text, name="labels.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    paths, labels, groups = load_table(name)
    return paths, labels.tolist(), None if groups is None else groups.tolist()


def labelled(*labels):
    return "file,label\n" + "".join(f"{f},{x}\n" for f, x in zip(FILES, labels, strict=False))


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "separator line": "\ufeffsep=;\r\n" + SEMICOLONS,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").replace("img/", ".\\img\\"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Walls, by class;;\n\nPhotos of 2024;;\n" + SEMICOLONS,
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n , ,\n\n"),
    "spaces": CLEAN.replace(",p", " , p").replace(',"', ', "').replace("\n", "\xa0\n"),
    "other names": "Image Path,CLASS,Patient_ID\n" + ROWS,
    "rarer names": "name,type,slide\n" + ROWS,
    "usual names win": "".join(f"id,type,sample,{line}\n" for line in CLEAN.splitlines()),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "other case": CLEAN.replace("img/", "IMG/").replace("café 1.png", "CAFÉ 1.PNG"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "joined": CLEAN + "\ufeff" + CLEAN.replace("img/a", "img/../img/A"),
}


@pytest.mark.parametrize("name", SAME)
def test_an_untidy_table_reads_as_the_clean_one(name):
    assert load(SAME[name]) == RESULT


REFUSED = {
    "two labels": ("file,Label,class\n" + ROWS, "'Label' and 'class' could each be the label"),
    "corrections": ("file,label,true label\n" + ROWS, "could each be the label"),
    "two groups": ("file,label,group,patient\n" + ROWS, "could each be the group"),
    "no label column": ("Walls\nfile;width\na.png;3", "a label column; row 2 has 'file', 'width'"),
    "three unnamed columns": (ROWS, "no header that names a file and a label"),
    "header sorted down": ("img/a.png,x\nfile,label\nimg/c.png,y", r"not found in row 2 \(file\)"),
    "empty": ("\n,,\n", "is empty"),
    "header alone": ("file,label\n", "no rows below"),
    "latin-1": (CLEAN.encode("latin-1"), "not UTF-8 text: line 3 has the byte 0xE9.*CSV UTF-8"),
    "utf-16": (CLEAN.encode("utf-16"), "not UTF-8.*CSV UTF-8"),
    "utf-16 unmarked": (labelled("x").encode("utf-16-le"), "not UTF-8.*CSV UTF-8"),
    "open quote": ('file,label,note\nimg/a.png,x,"5 mm\nimg/c.png,y,\n', "Row 2 .*quotation"),
    "unquoted comma": (labelled("x", "red, wet"), "more cells than columns in row 3"),
    "failed lookup": (labelled("x", "#N/A"), r"label is missing in row 3 \(#N/A\)"),
    "letter case": (labelled("brick", "Brick"), r"row 3 \('Brick', but 'brick' in row 2\)"),
    "spacing": (labelled("red brick", "red  brick"), "only in letter case, spacing"),
    "full stop": (labelled("brick", "brick."), "or a full stop in row 3"),
    "full width": (labelled("ok", "ｏｋ"), "differs from another only"),
    "group case": (CLEAN.replace("p2", "P1"), "group differs .* row 4"),
    "blank group": (CLEAN.replace(",p2", ""), "group is missing in row 4;"),
    "two answers": (CLEAN + "IMG/a.png,7,p1", r"another label in row 5 \(.*as in row 2\)"),
    "two specimens": (CLEAN + "img/a.png,007,p2", "another group in row 5"),
    "folder": ("file,label\nimg,x", "not found in row 2"),
    "long label": (labelled("x" * 256), "limit of 255 characters in row 2"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause(name):
    text, message = REFUSED[name]
    with pytest.raises(ValueError, match=message):
        load(text)


def test_what_is_no_text_file_is_named():
    with pytest.raises(ValueError, match=r"workbook.*CSV UTF-8"):
        load(b"PK\3\4", "labels.XLSX")
    with pytest.raises(ValueError, match="is a folder"):
        load_table("img")
    with pytest.raises(FileNotFoundError, match="does not exist"):
        load_table("absent.csv")


def test_all_faults_are_reported_by_the_rows_of_a_spreadsheet():
    text = 'sep=,\nWalls\n\nfile,label,note\nimg/a.png,,"two\nlines"\n\nx.png,b\n,b\nimg/c.png\n'
    with pytest.raises(ValueError) as error:
        load(text + "y.png,b\n" * 30)
    for part in "label is missing in row 4, row 8;", "row 6 (x.png)", "file is missing in row 7;":
        assert part in str(error.value)
    assert "row 17 (y.png) and 21 more" in str(error.value)


@pytest.mark.parametrize("labels", [["NA", "None", "nan"], ["1", "1.0", "01"], ["'a", "a", r"b\t"]])
def test_labels_stay_as_typed(labels):
    assert load(labelled(*labels)) == (FILES, labels, None)


def test_labels_that_look_the_same_are_one_class():
    assert load(labelled("é", "e\u0301"))[1] == ["é", "é"]


def test_no_header_and_no_groups():
    expected = FILES[::2], ["x", "y"], None
    assert load("img/a.png,x\nimg/c.png,y") == load("\nx;img/a.png\ny;img/c.png") == expected
    assert load("file,label,group\nimg/a.png,x,\nimg/c.png,y,") == expected


def test_paths_start_from_the_table():
    touch("set/img/a.png")
    text = f"file,label\nimg/a.png,x\n../img/a.png,x\n{os.path.abspath(FILES[2])},y"
    found = map(os.path.relpath, load(text, "set/labels.csv")[0])
    assert list(found) == [os.path.join("set", FILES[0]), FILES[0], FILES[2]]


def test_names_that_differ_in_case_on_disk_are_kept_apart():
    touch("a/x.png", "A/x.png")
    if os.path.samefile("a", "A"):
        pytest.skip("this file system ignores case")
    os.symlink("loop", "a/loop")
    assert load("file,label\na/x.png,a\nA/x.png,A") == (["a/x.png", "A/x.png"], ["a", "A"], None)
    touch("a/X.png")
    with pytest.raises(ValueError, match=r"ambiguous in row 2 \(a/X.png or a/x.png\)"):
        load("file,label\na/x.PNG,a")


@given(st.text('ab-=+@＝;," é\xa0\u3000', min_size=1).map(str.strip).filter(bool))
def test_what_rrfd_writes_reads_back(text):
    name = text.replace('"', "") + ".png"
    touch(name)
    with open("out.csv", "w", encoding="utf-8", newline="") as file:
        write_rows([{"file": name, "label": text, "likelier": "x", "copy_of": name}], "csv", file)
    paths, labels, groups = load_table("out.csv")
    assert (paths[0].strip(), labels.tolist(), groups) == (name.strip(), [text], None)


@given(
    st.text("ab,;\t\"\n'", min_size=1).map(lambda text: f"x{text}x"),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.permutations(range(3)),
)
def test_any_dialect_and_order_of_columns(label, separator, quoting, order):
    with open("out.csv", "w", newline="") as file:
        rows = [["file", "label", "note"], [FILES[0], label, label]]
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows([row[i] for i in order] for row in rows)
    assert load_table("out.csv")[1].tolist() == [label]


def test_a_table_past_the_limits_is_refused():
    with pytest.raises(ValueError, match="1,048,576 lines"):
        load(CLEAN + "\n" * MAX_TABLE_LINES)
    os.truncate("labels.csv", MAX_TABLE_BYTES + 1)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="256 MiB"):
            load_table("labels.csv")
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_a_folder_is_listed_once_however_many_rows_name_it(monkeypatch):
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    assert load(CLEAN + ROWS.replace("img/a", "./img/A") * 100) == RESULT
    assert len(listed) == 1


def test_defects_from_a_table():
    load(labelled("crack", "Good", "007"))
    paths, faulty, outlines = load_defects("labels.csv")
    assert (paths, faulty.tolist(), outlines) == (FILES, [True, False, True], [None] * 3)
    load(CLEAN)
    with pytest.raises(ValueError, match="no row labelled good"):
        load_defects("labels.csv")


def test_a_table_of_a_test_folder_has_its_outlines():
    touch("test/cut/1.png", "test/good/1.png", "ground_truth/cut/1_mask.png")
    load("\n".join(map(",".join, zip(*load_folder("test"), strict=True))))
    outlines = [os.path.abspath("ground_truth/cut/1_mask.png"), None]
    assert load_defects("labels.csv")[2] == load_defects("test")[2] == outlines
