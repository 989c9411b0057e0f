"""The report of an audit: the labels that may be wrong."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._learn.audit import Audit
from . import limits
from .cases import EXAMPLES, Album, Shown
from .page import Page


def write_audit_report(page: Page, album: Album, labels: NDArray[Any], found: Audit) -> None:
    rows, doubts, likelier, conflicts = found
    disputed = np.flatnonzero(likelier != labels[rows])
    trusted = rows[~np.isin(rows, np.r_[rows[disputed], conflicts.ravel()])][::-1]

    def examples(label: object) -> list[Shown]:
        return [album[row] for row in trusted[labels[trusted] == label][:EXAMPLES]]

    def case(doubt: dict[str, Any]) -> dict[str, Any]:
        beside = {f"like_{side}": examples(doubt[side]) for side in ("label", "likelier")}
        return doubt | beside | {"image": album[doubt["row"]]}

    listed = [
        {"row": rows[k], "label": labels[rows[k]], "likelier": likelier[k], "doubt": doubts[k]}
        for k in disputed[: limits.TABLE_ROWS]
    ]
    cases = list(map(case, listed[: limits.CASES]))
    page.write(
        "audit",
        images=len(labels),
        classes=len(np.unique(labels)),
        disputed=len(disputed),
        cases=cases,
        others=[doubt | {"name": album.names[doubt["row"]]} for doubt in listed[len(cases) :]],
        conflicts=len(conflicts),
        pairs=[[(album[r], labels[r]) for r in pair] for pair in conflicts[: limits.CONFLICTS]],
    )
