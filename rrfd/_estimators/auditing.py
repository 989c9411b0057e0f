"""Auditing a labelled collection, with its arguments checked as a classifier's are."""

from dataclasses import replace
from typing import Any

from .._features.describing import as_descriptors, join_if_listed, settings_for_fit
from .._features.descriptors import Descriptors
from .._features.embedding import Embedding
from .._features.recipes import latest_recipe
from .._features.settings import Settings
from .._learn.audit import Audit, audit_labels
from .._learn.training import blank_rows, indexable
from .._utils.progress import Progress
from .._utils.threads import check_n_jobs
from .labels import encode_groups, encode_labels


def audit(
    images: Any,
    labels: Any,
    groups: Any = None,
    *,
    illumination: str = "gain",
    oriented: bool = False,
    downscale: int = 1,
    n_jobs: int | None = None,
    progress: Progress = False,
) -> Audit:
    """Rank labels by how likely they are to be wrong, and find copies whose labels differ.

    Each image is judged by a classifier that saw neither it, its near copies nor its group. That
    is done twice, and the second classifiers do not learn from the labels that the first doubted.

    Parameters
    ----------
    images : collection of images, or Descriptors
        Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.
    labels : array of shape (images,)
        The class of each image. Windows outside their mask are left out.
    groups : array of shape (images,), optional
        The specimen that each image shows, so that a mislabelled one cannot vouch for itself.
    illumination : {"gain", "affine", "none"}, default "gain"
        As in :class:`rrfd.RRFDClassifier`.
    oriented : bool, default False
        As in :class:`rrfd.RRFDClassifier`.
    downscale : int, default 1
        As in :class:`rrfd.RRFDClassifier`. Descriptors keep their own.
    n_jobs : int, optional
        Threads to use; all cores by default.
    progress : bool or callable, default False
        True shows a bar on stderr. A function is called with ``(done, total)``.

    Returns
    -------
    Audit
        Its ``rows`` begin with the most doubtful label.

    Examples
    --------
    >>> images, labels = rrfd.demo.views(10, half=0)
    >>> labels[0] = labels[-1]
    >>> int(audit(images, labels).rows[0])
    0
    """
    check_n_jobs(n_jobs)
    embedding, images = Embedding(1, illumination, oriented), join_if_listed(images)
    settings = audit_settings(downscale)
    if isinstance(images, Descriptors):
        settings = replace(images.settings, local=True)
    images = indexable(images, settings)
    blank = blank_rows(images)
    classes, codes = encode_labels(labels, blank)
    groups = encode_groups(groups, blank)
    described = as_descriptors(*settings_for_fit(images, settings), n_jobs, progress)
    return audit_labels(described, classes, codes, groups, embedding, n_jobs)


def audit_settings(downscale: int = 1) -> Settings:
    """The least that an audit needs of each image."""
    recipe = latest_recipe().for_models.without("swatch")
    return Settings(local=True, downscale=downscale, recipe=recipe)
