"""Finishing a job although some of its images cannot be used."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._utils.errors import ImageError
from .._utils.threads import check_n_jobs, run
from .._utils.types import Codes
from .batches import make_batch
from .sources import as_collection, source, sources


class Outcome(NamedTuple):
    """The work's result, the rows that it was given, and why each other row was left out."""

    result: Any
    rows: Codes
    skipped: dict[int, str]


def skip_unusable(
    work: Callable[..., Any],
    images: Any,
    *columns: Any,
    check: Callable[[list[Any]], object] | None = None,
    report: Callable[[str], object] | None = None,
    n_jobs: int | None = None,
) -> Outcome:
    """Call ``work(images, *columns)``, leaving out the images that cannot be used.

    The work is first tried on all the images, so a sound collection costs nothing extra. Only if
    it raises :class:`rrfd.ImageError` is each image checked alone, and the work done on the rest.
    If their channel counts do not mix, those with the rarer counts are left out too.

    Parameters
    ----------
    work : callable
        Such as ``rrfd.describe``, ``model.predict`` or ``model.fit``.
    images : collection
        Images as :func:`rrfd.describe` takes them. An iterator is read to its end first.
    *columns : sequences
        Further arguments with a value for each image, such as labels and groups.
    check : callable, optional
        It gets a list of one image, and raises ``ImageError`` if that must be left out. By
        default it is ``work`` itself or, with ``columns``, a check that the image can be read.
    report : callable, optional
        It gets the message about each skipped image, before the work is done again.
    n_jobs : int, optional
        Threads for the checks; all cores by default.

    Returns
    -------
    result : object
        What ``work`` returned.
    rows : ndarray of int
        The positions in ``images`` of those that were used.
    skipped : dict
        From the position of each other image to a message that names it, the cause and the fix.

    Raises
    ------
    ImageError
        If no image can be used, or no single image is at fault.

    Examples
    --------
    >>> images = [np.ones((16, 16)), "missing.png", np.eye(16)]
    >>> described, rows, skipped = skip_unusable(rrfd.describe, images)
    >>> len(described), rows.tolist(), list(skipped)
    (2, [0, 2], [1])
    """
    check_n_jobs(n_jobs)
    images = list(as_collection(images, "images"))
    try:
        return Outcome(work(images, *columns), np.arange(len(images)), {})
    except ImageError as error:
        failure = error
    if any(len(column) != len(images) for column in columns):
        raise ValueError(f"There are {len(images)} images; give as many values in each column.")
    trial = check or (check_readable if columns else work)

    def fault(row: int) -> str | None:
        """The message that says why this image cannot be used, or None if it can."""
        try:
            trial([images[row]])
        except ImageError as error:
            name = source(images[row], name=f"images[{row}]").name
            message = str(error).replace("images[0]", f"images[{row}]", 1)
            return message if name in message else f"{name}: {message}"
        return None

    def attempt(skipped: dict[int, str]) -> Outcome:
        rows = np.setdiff1d(np.arange(len(images)), list(skipped))
        if not rows.size:
            raise ImageError(f"None of the {len(images)} images could be used.") from failure
        kept = (np.asarray(column)[rows] for column in columns)
        result = work([images[row] for row in rows], *kept)
        return Outcome(result, rows, dict(sorted(skipped.items())))

    def reported(skipped: dict[int, str]) -> dict[int, str]:
        if report is not None:
            for message in skipped.values():
                report(message)
        return skipped

    if len(images) == 1:
        raise failure
    faults = run(fault, range(len(images)), n_jobs)
    skipped = reported({row: message for row, message in enumerate(faults) if message})
    if skipped:
        try:
            return attempt(skipped)
        except ImageError as error:
            failure = error
    # Channels come last, as work that takes each image alone does not mind a mixture.
    rest = {row: image for row, image in enumerate(images) if row not in skipped}
    odd = reported(_odd_channels(rest, n_jobs))
    if not odd:
        raise failure
    return attempt(skipped | odd)


def _odd_channels(images: dict[int, Any], n_jobs: int | None) -> dict[int, str]:
    """A message for each row whose channel count does not mix with the commonest.

    Grey and RGB count together, and win a tie. In any other tie no image is the odd one.
    """
    named = [source(image, name=f"images[{row}]") for row, image in images.items()]
    counts = list(run(lambda image: image.load()[0].shape[2], named, n_jobs))
    kinds = [3 if count == 1 else count for count in counts]
    votes = Counter(kinds)
    commonest = [kind for kind in votes if votes[kind] == max(votes.values())]
    if len(commonest) != 1 and 3 not in commonest:
        return {}
    usual = 3 if 3 in commonest else commonest[0]
    have = "are grey or RGB" if usual == 3 else f"have {usual}"
    others = f"{votes[usual]} of the {len(kinds)} images {have}"
    return {
        row: f"{image.name} has {count} channel{'s' * (count > 1)}, and {others}. "
        "Give all images the same channels."
        for row, image, count, kind in zip(images, named, counts, kinds, strict=True)
        if kind != usual
    }


def check_readable(images: list[Any]) -> None:
    make_batch([image.open() for image in sources(images)])
