"""What the site adds to the Markdown: its contents, and a reference from the docstrings."""

import inspect
import re
from pathlib import Path

from public import public_names
from sphinx.util.logging import getLogger

PUBLIC = public_names()
MODULES = {"rrfd"} | {name for name, thing in PUBLIC.items() if inspect.ismodule(thing)}
NAME = re.compile(r"`(rrfd\.[\w.]+)`")


def members_of(parent):
    return [name for name in PUBLIC if name.rpartition(".")[0] == parent]


def directive(name):
    """The autodoc directive for a public name, with those for a class's members inside it."""
    thing, (parent, _, short) = PUBLIC[name], name.rpartition(".")
    if parent not in MODULES:
        return f"   .. auto{'property' if isinstance(thing, property) else 'method'}:: {short}\n"
    if inspect.isclass(thing):
        kind = "exception" if issubclass(thing, Exception) else "class"
        return "\n".join([f".. auto{kind}:: {short}\n", *map(directive, members_of(name))])
    if callable(thing) and thing.__module__ in MODULES - {parent}:
        return f".. function:: {short}\n\n   The same as :func:`{thing.__module__}.{short}`.\n"
    if callable(thing):
        return f".. autofunction:: {short}\n"
    return f".. data:: {short}\n\n   A ready :class:`{type(thing).__name__}`: ``{thing!r}``.\n"


def write_reference(app):
    """A page for each public module, and for each name at the top of the package."""
    folder = Path(app.srcdir, "reference")
    folder.mkdir(exist_ok=True)
    for name in members_of("rrfd"):
        if name in MODULES:
            parts = [f".. automodule:: {name}\n", *map(directive, members_of(name))]
        else:
            parts = [".. currentmodule:: rrfd\n", directive(name)]
        page = "\n".join([f"{name}\n{'=' * len(name)}\n", *parts])
        (folder / f"{name}.rst").write_text(page, "utf-8")


def contents(pages):
    return "\n".join(["", "```{toctree}", ":hidden:", "", *pages, "```", ""])


def add_navigation(app, page, source):
    if page == "index":
        table = source[0].partition("\n## Manual\n")[2]
        source[0] += contents(re.findall(r"\]\(([^)]+)\.md\)", table))
    elif page == "docs/api":
        pages = [f"/reference/{name}" for name in sorted(members_of("rrfd"), key=str.lower)]
        source[0] = NAME.sub(r"{py:obj}`\1`", source[0]) + contents(pages)


def check_reference(app, environment):
    for name in sorted(PUBLIC.keys() - environment.domains["py"].objects.keys()):
        getLogger(__name__).warning(f"{name} is public, but the reference lacks it.")


def setup(app):
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_navigation)
    app.connect("env-check-consistency", check_reference)
