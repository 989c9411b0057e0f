"""The command with standard streams that are closed, full or unread."""

import os
import shlex
import subprocess
import sys

import pytest
from PIL import Image

import rrfd

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs sh and /dev/full")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    Image.effect_noise((16, 16), 30).save("a.png")


def shell(line, stdout=subprocess.PIPE):
    command = f"{shlex.quote(sys.executable)} -m rrfd {line}"
    return subprocess.run(command, shell=True, stdout=stdout, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
@pytest.mark.parametrize(
    "command", ["--help", "describe a.png -o d", "describe a.png a.png --json"]
)
def test_a_lost_result_is_one_line_of_error(command, redirection):
    done = shell(f"{command} {redirection}")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("rrfd: error: Cannot write to stdout")


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_lost_messages_change_nothing(redirection):
    done = shell(f"describe a.png missing.png -o d --csv {redirection}")
    assert (done.returncode, done.stdout) == (1, "row,file\n0,a.png\n")
    assert shell(f"describe a.png {redirection}").returncode == 0
    assert shell(f"describe {redirection}").returncode == 2


def test_files_are_written_with_every_stream_closed():
    assert shell("describe a.png missing.png -o d <&- >&- 2>&-").returncode == 1
    assert len(rrfd.load("d")) == 1


def test_a_reader_that_left_is_no_error_to_report():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        done = shell("describe a.png", pipe)
    assert (done.returncode, done.stderr) == (141, "")
