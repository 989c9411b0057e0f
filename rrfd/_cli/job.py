"""One run of a command: its threads or its cluster, and the files that it skipped."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

import rrfd

from .._features.describing import as_descriptors, settings_for_fit
from .._features.descriptors import Descriptors
from .._features.settings import Settings
from .._io.scenes import SceneMask
from .._io.skipping import skip_unusable
from .._io.sources import Source, source
from .._io.table_text import is_table
from .._utils.outputs import Replaceable, check_apart, check_output
from .._utils.threads import check_n_jobs
from .._utils.types import Codes
from ..datasets import list_images, load_table
from .streams import tell


class Job(ExitStack):
    """What the commands share. Leaving it closes the connection to any cluster."""

    def __init__(self, arguments: Namespace) -> None:
        super().__init__()
        self.arguments, self.n_jobs = arguments, arguments.jobs
        self.progress = sys.stderr.isatty()
        self.skipped = self.exit_code = 0
        check_n_jobs(self.n_jobs)

    @cached_property
    def client(self) -> Any:
        """The Dask client, or None to work here."""
        if not self.arguments.scheduler:
            return None
        from distributed import Client

        client = Client(self.arguments.scheduler, timeout=10, set_as_default=False)
        return self.enter_context(client)

    def check_outputs(
        self, *outputs: tuple[str | None, Replaceable], inputs: Iterable[str | None]
    ) -> None:
        """Refuse, before the long work, any output that would destroy a file.

        Each output is a path and what it replaces without ``--force``. No output replaces one of
        ``inputs``, the files that the command reads. A path of None is an option not given.
        """
        given = [(path, replaceable) for path, replaceable in outputs if path is not None]
        check_apart([path for path, _ in given], filter(None, inputs))
        for path, replaceable in given:
            check_output(path, replaceable, self.arguments.force)

    def load(self, path: str, method: str, what: str) -> Any:
        """The saved estimator, which must have this method."""
        from .._estimators.base import set_everywhere  # imports scikit-learn

        loaded = rrfd.load(path)
        if not hasattr(loaded, method):
            raise ValueError(f"{path} holds {type(loaded).__name__}; this needs {what}.")
        return set_everywhere(loaded, n_jobs=self.n_jobs)

    def source(self, path: str) -> Source:
        """A file, within any ``--mask`` and ``--nodata``."""
        return source(path, self.mask, getattr(self.arguments, "nodata", None), "file")

    @cached_property
    def mask(self) -> SceneMask | None:
        path = getattr(self.arguments, "mask", None)
        return None if path is None else SceneMask(source(path, name="--mask").scene())

    def describe(self, images: list[Source], settings: Settings) -> Descriptors:
        if self.client:
            options = vars(settings)
            return rrfd.distributed.describe(images, self.client, progress=self.progress, **options)
        return as_descriptors(images, settings, self.n_jobs, self.progress)

    def describe_usable(
        self, paths: list[str], settings: Settings, to_fit: bool = True
    ) -> tuple[Descriptors, Codes]:
        """The usable files' descriptors, and their rows. ``to_fit`` reads them as a fit would."""

        def describe(images: list[Source]) -> Descriptors:
            return self.describe(
                images, settings_for_fit(images, settings)[1] if to_fit else settings
            )

        check = partial(as_descriptors, settings=settings, n_jobs=1)
        return self.on_usable(describe, paths, check=check)

    def on_usable(
        self, work: Callable[..., Any], paths: list[str], *columns: Any, check: Callable[..., Any]
    ) -> tuple[Any, Codes]:
        """The work's result on the usable files, and their rows. The others are named on stderr."""
        files = list(map(self.source, paths))
        result, rows, _ = skip_unusable(
            work, files, *columns, check=check, report=self.report_skipped, n_jobs=self.n_jobs
        )
        return result, rows

    def report_skipped(self, message: str) -> None:
        self.skipped += 1
        tell(f"rrfd: skipped {message}")


def list_files(names: list[str]) -> list[str]:
    """The images in some files and folders, or in one table. Among others, a table is a stray."""
    return load_table(names[0])[0] if len(names) == 1 and is_table(names[0]) else list_images(names)
