"""Which kernels setup.py compiles for each platform, and with which flags."""

import runpy
import sys
import sysconfig
from pathlib import Path
from unittest.mock import MagicMock

import pytest

SETUP = Path(__file__).parents[1] / "setup.py"


@pytest.fixture
def flags(monkeypatch):
    """A function that runs setup.py with no compiler, and gives each module's flags."""

    def flags(platform, archflags=""):
        tools = MagicMock(build_ext=object)
        for name in ("setuptools", "setuptools.command.build_ext", "Cython.Build"):
            monkeypatch.setitem(sys.modules, name, tools)
        monkeypatch.setattr(sysconfig, "get_platform", lambda: platform)
        monkeypatch.setenv("ARCHFLAGS", archflags)
        runpy.run_path(str(SETUP))
        return {
            call.args[0].removeprefix("rrfd._core."): call.kwargs["extra_compile_args"]
            for call in tools.Extension.call_args_list
        }

    return flags


@pytest.mark.parametrize(
    "target",
    [
        ["linux-aarch64"],
        ["linux-aarch64", "-arch x86_64"],
        ["win-amd64"],
        ["macosx-11.0-arm64"],
        ["macosx-10.9-universal2", "-arch arm64"],
        ["macosx-10.9-x86_64", "-arch arm64"],
    ],
)
def test_other_processors_get_baseline_alone(flags, target):
    assert flags(*target) == {"baseline": []}


@pytest.mark.parametrize(
    "target",
    [
        ["linux-x86_64"],
        ["macosx-10.9-x86_64"],
        ["macosx-10.9-universal2", "-arch x86_64"],
        ["macosx-11.0-arm64", "-arch x86_64"],
    ],
)
def test_x86_gets_every_instruction_set(flags, target):
    got = flags(*target)
    assert (got["baseline"], got["avx2"]) == ([], ["-mavx2", "-mfma"])
    assert "-mavx512f" in got["avx512"]


@pytest.mark.parametrize(
    "target", [["macosx-10.9-universal2"], ["macosx-11.0-arm64", "-arch arm64  -arch x86_64"]]
)
def test_a_universal_build_keeps_x86_flags_from_its_arm_slice(flags, target):
    got = flags(*target)
    assert {name: words[1::2] for name, words in got.items()} == flags("linux-x86_64")
    assert {word for words in got.values() for word in words[::2]} == {"-Xarch_x86_64"}
