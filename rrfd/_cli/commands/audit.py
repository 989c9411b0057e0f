"""``rrfd audit``."""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._estimators.auditing import audit, audit_settings
from ..._learn.audit import Audit
from ..._reports.audit import write_audit_report
from ..._utils.checks import check_count
from ..._utils.text import Row
from ..job import Job
from ..labelled import add_collection_arguments, list_folder
from ..options import (
    VECTOR_OPTIONS,
    add_force_option,
    add_scheduler_option,
    add_vector_options,
    given,
)
from ..reporting import REPORT, add_report_option, album_of, page_of
from ..results import table
from ..streams import tell


def add_arguments(parser: ArgumentParser) -> None:
    add_collection_arguments(parser)
    parser.add_argument(
        "-n",
        "--count",
        type=int,
        metavar="N",
        help="list the N most doubtful (default: those with a likelier class or a conflicting "
        "copy; with --csv or --json, all)",
    )
    add_report_option(parser)
    add_force_option(parser)
    add_vector_options(parser, recipe=False)
    add_scheduler_option(parser)


def run(job: Job) -> list[Row]:
    arguments = job.arguments
    if arguments.count is not None:
        check_count("--count", arguments.count)
    paths, labels, groups = list_folder(arguments)
    job.check_outputs((arguments.report, REPORT), inputs=[arguments.folder, *paths])
    settings = audit_settings(**given(arguments, "downscale"))
    described, rows = job.describe_usable(paths, settings)
    paths, labels = [paths[row] for row in rows], labels[rows]
    options = given(arguments, "illumination", "oriented")
    groups = None if groups is None else groups[rows]
    found = audit(described, labels, groups, **options, n_jobs=job.n_jobs)
    if arguments.report is not None:
        chosen = given(arguments, *VECTOR_OPTIONS, "group_pattern")
        used = {"groups": "none" if groups is None else len(np.unique(groups))}
        page = page_of(job, arguments.folder, used | chosen)
        write_audit_report(page, album_of(job, paths, described.settings.alpha), labels, found)
    return _listed(arguments, paths, labels, found)


def _listed(
    arguments: Namespace, paths: list[str], labels: NDArray[Any], found: Audit
) -> list[Row]:
    copies = {row: paths[other] for pair in found.conflicts for row, other in (pair, pair[::-1])}
    doubted = (found.likelier != labels[found.rows]) | np.isin(found.rows, found.conflicts)
    every = arguments.count is not None or arguments.style != "table"
    shown = slice(arguments.count) if every else doubted
    if not every and not doubted.any():
        tell(f"rrfd: none of the {len(paths)} labels is in doubt.")
    rows = found.rows[shown]
    return table(
        file=[paths[row] for row in rows],
        label=labels[rows],
        likelier=found.likelier[shown],
        doubt=found.doubts[shown],
        copy_of=[copies.get(row, "") for row in rows],
    )
