"""Sphinx's settings. ci/build_docs.sh runs it."""

import sys
from pathlib import Path

import rrfd

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE), str(HERE.parents[1] / "tests")]

project, release = "rrfd", rrfd.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "manual"]
include_patterns = ["*.md", "docs/*.md", "reference/*.rst"]

smartquotes = False  # docstrings quote Python strings
myst_heading_anchors = 3
autodoc_typehints = "none"  # the docstrings give the types, in users' words
autodoc_preserve_defaults = True
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"
nitpicky = True
# Links to other projects' names would need the network.
nitpick_ignore_regex = [("py:.*", r"(sklearn|dataclasses)\..*")]

html_theme = "furo"
html_title = f"rrfd {release}"
html_show_copyright = html_copy_source = False
