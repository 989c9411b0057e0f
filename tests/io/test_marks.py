"""The mark on figures, and files that only seem to have it."""

import gzip
import io

import numpy as np
import pytest
import tifffile
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from rrfd._io.figure_files import write_figure
from rrfd._io.marks import MARK, REPORT, is_marked


@pytest.fixture
def figure():
    figure = Figure((1, 1))
    figure.text(0, 0, MARK)
    return figure


@pytest.mark.parametrize("suffix", sorted({*FigureCanvasBase.filetypes} - {"pgf", "raw", "rgba"}))
def test_every_format_with_room_is_marked(tmp_path, figure, suffix):
    figure.savefig(path := tmp_path / f"figure.{suffix.upper()}")
    with pytest.raises(FileExistsError):
        write_figure(figure, path, force=False)
    write_figure(figure, path, force=True)
    assert is_marked(path)


def test_a_tiled_big_tiff_is_marked_by_its_software_tag(tmp_path):
    tifffile.imwrite(tmp_path / "a", np.eye(32), tile=(16, 16), bigtiff=True, software=MARK)
    assert is_marked(tmp_path / "a")


def test_the_marks_words_elsewhere_are_no_mark(tmp_path, figure):
    def encoded(format, **options):
        Image.new("L", (8, 8)).save(buffer := io.BytesIO(), format, **options)
        return buffer.getvalue()

    (text := PngInfo()).add_text("Comment", MARK)
    write_figure(figure, path := tmp_path / "a.pdf", force=False)
    included = path.read_bytes()
    for content in (
        encoded("png", pnginfo=text),
        encoded("jpeg", comment=MARK),
        encoded("tiff", description=MARK),
        included + b"99 0 obj\n<< /Creator (TeX) >>\nendobj\n",
        gzip.compress(included),
        MARK.encode(),
        *(start + MARK.encode() for start in (b"\x89PNG", b"II*\0", b"%PDF", b"\x1f\x8b")),
    ):
        path.write_bytes(content)
        assert not is_marked(path), content[:20]


def test_a_report_is_marked_only_at_its_start(tmp_path, figure):
    page = f'<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta name="generator" content="{MARK}">'
    (path := tmp_path / "a.html").write_text(page)
    assert is_marked(path) and REPORT.matches(path)
    for other in (page.replace(MARK, "Hugo"), f"<!DOCTYPE html><html><body><pre>{page}"):
        path.write_text(other)
        assert not (is_marked(path) or REPORT.matches(path))
    write_figure(figure, path := tmp_path / "a.svg", force=False)
    assert not REPORT.matches(path)
