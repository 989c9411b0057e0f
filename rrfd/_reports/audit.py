"""The report of an audit: the labels that may be wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._io.sources import Source
from .._utils.types import StrPath
from . import limits
from .cases import EXAMPLES, Album, Shown
from .page import Page


def write_audit_report(
    path: StrPath,
    force: bool | None,
    *,
    title: str,
    images: Sequence[Source],
    names: Sequence[str],
    labels: NDArray[Any],
    rows: NDArray[Any],
    doubts: NDArray[Any],
    likelier: NDArray[Any],
    conflicts: NDArray[Any],
    settings: dict[str, Any],
    skipped: int = 0,
) -> None:
    """``rows`` has the most doubtful first, and ``doubts`` and ``likelier`` follow it.

    ``conflicts`` has a pair of rows for near copies whose labels differ. An image that is not in
    ``rows`` is an example of its class only if too few of those that are can be.
    """
    album, disputed = Album(images, names), np.flatnonzero(likelier != labels[rows])
    trusted = np.r_[rows[::-1], np.setdiff1d(np.arange(len(labels)), rows)].astype(np.intp)
    trusted = trusted[~np.isin(trusted, np.r_[rows[disputed], np.ravel(conflicts)])]

    def examples(label: object) -> list[Shown]:
        return [album[row] for row in trusted[labels[trusted] == label][:EXAMPLES]]

    listed = [
        {"row": rows[k], "label": labels[rows[k]], "likelier": likelier[k], "doubt": doubts[k]}
        for k in disputed[: limits.TABLE_ROWS]
    ]
    cases = [
        doubt
        | {
            "image": album[doubt["row"]],
            "like_label": examples(doubt["label"]),
            "like_likelier": examples(doubt["likelier"]),
        }
        for doubt in listed[: limits.CASES]
    ]
    Page(path, force, title, settings, skipped).write(
        "audit",
        images=len(labels),
        classes=len(np.unique(labels)),
        disputed=len(disputed),
        cases=cases,
        others=[doubt | {"name": album.names[doubt["row"]]} for doubt in listed[len(cases) :]],
        conflicts=len(conflicts),
        pairs=[[(album[r], labels[r]) for r in pair] for pair in conflicts[: limits.CONFLICTS]],
    )
