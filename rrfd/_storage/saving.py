"""Saving and loading, with no pickle."""

from pathlib import Path
from typing import Any

from .._features.descriptors import Descriptors
from .._utils.checks import check_flag
from .._utils.types import StrPath
from . import archive
from .kinds.shards import manifest_of
from .registry import save_plain, unpack


def save(obj: object, path: StrPath, *, force: bool = False) -> None:
    """Write descriptors, a fitted model or transformer, or an index to one file.

    The file opens in every later release, which a pickle does not. It appears whole or not at
    all: an interrupted save leaves the old one as it was.

    Parameters
    ----------
    obj : Descriptors or fitted estimator
        An ``RRFDClassifier``, ``Segmenter``, ``DefectDetector``, ``RRFDTransformer``,
        ``TextureIndex`` or ``paper_classifier()``.
    path : str or path-like
        It is used as it is given. ``.rrfd`` is the usual extension.
    force : bool, default False
        Replace whatever file is there. Otherwise only an empty one is replaced, or one that
        ``save`` wrote.

    Raises
    ------
    FileExistsError
        If another file is there, and ``force`` is not set.
    TypeError
        If ``obj`` is of any other type.

    Examples
    --------
    >>> save(rrfd.describe(np.ones((3, 16, 16))), "flat.rrfd")
    >>> len(load("flat.rrfd"))
    3
    """
    force = check_flag("force", force)
    if isinstance(obj, Descriptors):
        save_plain(obj, path, force=force)
        return
    from .estimators import unwrap  # imports scikit-learn

    model, parameters = unwrap(obj)
    save_plain(model, path, parameters, force)


def load(path: StrPath, mmap: bool = False) -> Any:
    """Read what :func:`save` wrote, or a folder of shards. No code in the file is ever run.

    Parameters
    ----------
    path : str or path-like
        The file, or the folder.
    mmap : bool, default False
        Map descriptors and an index's vectors instead of reading them. Their checksums are then
        not verified. Shards are always mapped, and each is verified when it is first used.
        An index that 0.1.0 saved may be read all the same; save it again to have it mapped.

    Returns
    -------
    Descriptors or fitted estimator
        What was saved.

    Raises
    ------
    FormatError
        If the file is damaged, or needs a newer release.
    """
    with archive.read(manifest_of(Path(path)) if Path(path).is_dir() else path, mmap) as reader:
        model = unpack(reader)
        if isinstance(model, Descriptors):
            return model
        from .estimators import wrap  # imports scikit-learn

        return wrap(model, reader.header["parameters"], reader.recipe)
