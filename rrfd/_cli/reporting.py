"""What the commands that write a report share."""

from argparse import ArgumentParser
from typing import Any

from .._io.marks import REPORT
from .._reports.cases import Album
from .._reports.page import Page
from .._utils.text import Row
from .job import Job
from .options import given

__all__ = ["REPORT", "add_report_option", "album_of", "model_settings", "page_of"]


def add_report_option(parser: ArgumentParser) -> None:
    """A command that has this needs ``add_force_option`` too."""
    parser.add_argument(
        "--report", metavar="FILE.html", help="write a page with pictures, which works offline"
    )


def page_of(job: Job, title: str, settings: Row) -> Page:
    return Page(job.arguments.report, job.arguments.force, title, settings, job.skipped)


def album_of(job: Job, paths: list[str], alpha: bool) -> Album:
    return Album([job.source(path).with_alpha(alpha) for path in paths], paths)


def model_settings(job: Job, model: Any) -> Row:
    """The file of ``--model``, the parameters that shape its answers, and any masking."""
    steps = [step for _, step in getattr(model, "steps", [("", model)])]
    parameters = {
        name: value
        for step in steps
        for name, value in step.get_params().items()
        if name not in ("n_jobs", "progress") and (value is not None or name == "unlabelled")
    }
    kind = type(model).__name__ if len(steps) == 1 else "the paper's classifier"
    masking = given(job.arguments, "mask", "nodata")
    return {"model": job.arguments.model, "kind": kind, **parameters, **masking}
