"""Walking folders, and telling the images in them from other files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from .files import looks_like_image

_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".tif", ".tiff", ".btf", ".bmp", ".gif"),
    *(".webp", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".jp2", ".j2k", ".avif", ".tga", ".npy"),
    ".svs",
    # These cannot be read, but an error that names them beats dropping them silently.
    *(".heic", ".heif", ".jxl"),
)
# Images too, unless they accompany one of the above, as a camera's raw file does its JPEG.
_RARE_SUFFIXES = (
    *(".pcx", ".qoi", ".sgi", ".rgb", ".rgba", ".bw", ".ras", ".dib", ".pam", ".psd", ".dds"),
    *(".exr", ".hdr", ".jxr", ".ico", ".dcm", ".fits", ".fit", ".czi", ".nd2", ".lif", ".dm3"),
    *(".dm4", ".mrc", ".img", ".raw", ".cr3", ".orf", ".raf", ".rw2"),
)
# What people and systems keep beside images. A folder of only these is not a class.
_NOTES = re.compile(
    r"(readme|licen[cs]e|copying).*|icon\r|.*\.(txt|md|rst|pdf|html?|docx?|xlsx?|[ct]sv|json|xml"
    r"|ya?ml|toml|ini|cfg|log|db|py|pyc|ipynb|sh|rrfd|zip|tar|gz|aux|ovr|msk|thm)",
    re.IGNORECASE | re.DOTALL,
)
_JUNK = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def named_as_image(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def images_among(paths: list[str]) -> list[str]:
    """The files that are images or, if none is, those that may have been meant as images."""
    usual = {path for path in paths if named_as_image(path)}
    stems = usual | {os.path.splitext(path)[0] for path in usual}
    others = [
        path
        for path in paths
        if path not in usual
        and os.path.splitext(path)[0] not in stems
        and not _NOTES.fullmatch(os.path.basename(path))
    ]
    rare = {p for p in others if p.lower().endswith(_RARE_SUFFIXES) or looks_like_image(p)}
    return [path for path in paths if path in usual or path in rare] or others


def walk(folder: str, above: tuple[Path, ...] = ()) -> list[tuple[str, tuple[str, ...]]]:
    """List each file under a folder, with the names that lead to it."""
    real = Path(folder).resolve()
    if any(ancestor.is_relative_to(real) for ancestor in above):  # a link back up the tree
        return []
    found: list[tuple[str, tuple[str, ...]]] = []
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if name.startswith(".") or name in _JUNK:
            continue
        if os.path.isdir(path):
            found += [(image, (name, *parts)) for image, parts in walk(path, (*above, real))]
        else:
            found.append((path, (name,)))
    return found


def folder_of_classes(paths: Iterable[str], labels: Iterable[str]) -> str | None:
    """The folder that holds these files in subfolders named as classes, if there is one."""
    parents = [Path(os.path.abspath(parent)) for parent in set(map(os.path.dirname, paths))]
    if len({parent.anchor for parent in parents}) > 1:  # on several drives
        return None
    root, classes = Path(os.path.commonpath(parents)), {(label,) for label in set(labels)}
    return str(root) if all(p.relative_to(root).parts[:1] in classes for p in parents) else None
