"""Finding the files that typed paths mean, whichever system they were typed on."""

import os
import unicodedata
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath


def folded(name: str) -> str:
    """One spelling for names that differ only in letter case, Unicode form or outer spaces."""
    return unicodedata.normalize("NFD", name).casefold().strip()


class _Listing:
    """A folder's names, read once however many paths lead to it."""

    def __init__(self, real: str) -> None:
        self.real = real
        self.is_file: dict[str, bool] = {}
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(real) as entries:
            self.is_file = {
                entry.name: os.path.isfile(entry) if entry.is_symlink() else entry.is_file()
                for entry in entries  # a link that leads nowhere must not stop the listing
            }

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in sorted(self.is_file):
            names.setdefault(folded(name), []).append(name)
        return names

    def matching(self, name: str) -> list[str]:
        return [name] if name in self.is_file else self._by_spelling.get(folded(name), [])


class FileFinder:
    """Finds files from a folder. An exact name wins over one in other case or Unicode form."""

    def __init__(self, base: str) -> None:
        self._base = base
        self._listings: dict[str, _Listing] = {}
        self._folders: dict[str, list[tuple[str, _Listing]]] = {}

    def find(self, typed: str) -> dict[tuple[str, str], str]:
        """The files that may be meant: a path for each real folder and name."""
        return self._find(typed) or self._find(typed.replace("\\", "/"))

    def _find(self, typed: str) -> dict[tuple[str, str], str]:
        cut = max(typed.rfind("/"), typed.rfind(os.sep)) + 1
        folder = typed[:cut]
        if folder not in self._folders:
            self._folders[folder] = [
                (os.path.join(path, ""), self._listing(path)) for path in self._paths_of(folder)
            ]
        return {
            (listing.real, name): prefix + name
            for prefix, listing in self._folders[folder]
            for name in listing.matching(typed[cut:])
            if listing.is_file[name]
        }

    def _paths_of(self, folder: str) -> list[str]:
        typed = PurePath(folder)
        paths = [typed.anchor or self._base]
        for part in typed.parts[bool(typed.anchor) :]:
            paths = [
                os.path.join(path, name) for path in paths for name in self._subfolders(path, part)
            ]
        return paths

    def _subfolders(self, path: str, name: str) -> list[str]:
        if os.path.isdir(os.path.join(path, name)):  # which needs no right to list its parent
            return [name]
        return self._listing(path).matching(name)

    def _listing(self, path: str) -> _Listing:
        if path not in self._listings:
            real = os.path.realpath(path)
            self._listings[path] = self._listings[real] = self._listings.get(real) or _Listing(real)
        return self._listings[path]
