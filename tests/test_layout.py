"""The package's layers, and what it shows to users."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from public import public_names

import rrfd

PACKAGE = Path(rrfd.__file__).parent
# A module imports only from its own layer and those before it.
LAYERS = [
    *("_core", "_utils", "_io", "_radon", "_features", "_scenes", "_learn", "_reports"),
    *("_estimators", "paper", "_storage", "datasets", "demo", "evaluation", "distributed", "plot"),
    *("_cli", "_napari", "__main__"),
]
PUBLIC_MODULES = [name for name in LAYERS if not name.startswith("_")]
SOURCES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def imported_by(path):
    """The dotted name of everything that a file imports, at any depth of its code."""
    package = ("rrfd", *path.relative_to(PACKAGE).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = [*base, *filter(None, [node.module])]
            yield from (".".join([*module, alias.name]) for alias in node.names)


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_imports_point_one_way(path):
    allowed = [*LAYERS[: LAYERS.index(layer_of(path)) + 1], "__version__"]
    if layer_of(path) in ("_cli", "_napari"):
        allowed.append("")  # the package itself, with all its names
    ours = [name for name in imported_by(path) if name.partition(".")[0] == "rrfd"]
    assert [name for name in ours if f"{name}.".split(".")[1] not in allowed] == []


def test_only_the_estimators_import_scikit_learn():
    users = {
        path.relative_to(PACKAGE).as_posix()
        for path in SOURCES
        if layer_of(path) != "_estimators"
        and any(name.startswith("sklearn") for name in imported_by(path))
    }
    assert users == {"paper.py", "_storage/estimators.py"}


def test_the_public_modules_load_on_first_use():
    assert sorted(path.stem for path in PACKAGE.glob("[!_]*.py")) == sorted(PUBLIC_MODULES)
    code = f"import rrfd; print(all(getattr(rrfd, name).__all__ for name in {PUBLIC_MODULES}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"


def test_a_star_import_needs_no_extra():
    code = "import sys; from rrfd import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rrfd.evaluation" in loaded
    assert not {"matplotlib", "dask", "skimage"} & set(loaded)


def test_no_helper_leaks_from_a_public_class():
    members = {name.rpartition(".")[2] for name in public_names()}
    assert "predict_map" in members
    assert not members & {"window_scorer", "restore", "in_colour", "write", "with_channels"}
