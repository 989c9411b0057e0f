"""The batch interfaces on a Dask cluster. Workers need rrfd, and must see files at the same paths.

A task carries its own inputs and nothing is scattered, so Dask can rerun a lost worker's tasks.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.delayed import delayed
from distributed import Client, default_client
from numpy.typing import NDArray

from ._estimators.base import set_everywhere
from ._features import distances
from ._features.describing import as_descriptors, count_of, gather, join_if_listed
from ._features.descriptors import Descriptors
from ._features.recipes import chosen_recipe
from ._features.settings import Settings
from ._io.chunks import chunks
from ._io.scenes import ArrayScene
from ._io.sources import Source, array_scene, sources
from ._learn.neighbours import Neighbours, candidates, merge, nearest
from ._scenes.drawing import Drawing, given_sizes, render
from ._storage.kinds.shards import (
    ANY_MANIFEST,
    MANIFEST,
    Shard,
    ShardedDescriptors,
    read_shard,
    write_manifest,
)
from ._storage.registry import save_plain
from ._utils.checks import check_count, check_flag
from ._utils.cluster import Feeder, Opaque
from ._utils.digests import digest
from ._utils.errors import FormatError
from ._utils.outputs import check_output
from ._utils.progress import Progress
from ._utils.threads import spans
from ._utils.types import Box, Mask, StrPath

__all__ = [
    "anomaly_map",
    "describe",
    "kneighbors",
    "pairwise_distances",
    "predict",
    "predict_map",
    "transform",
]

_SHARD_IMAGES = 4096
_TASK_PIXELS = 1 << 24  # of arrays, which travel with their task


def describe(
    images: Any,
    client: Client | None = None,
    *,
    output: StrPath | None = None,
    chunk_size: int | None = None,
    masks: Any = None,
    nodata: float | None = None,
    progress: Progress = False,
    n_jobs: int | None = None,
    force: bool = False,
    **settings: Any,
) -> Descriptors:
    """Describe images on a cluster, with the result of :func:`rrfd.describe`.

    Parameters
    ----------
    images : collection
        Paths travel best; arrays are sent through the scheduler.
    client : distributed.Client, optional
        By default the current one.
    output : str or path-like, optional
        A folder that all workers see. They write shards there, and the result is those shards,
        still on disk, as :func:`rrfd.load` opens them. A rerun skips each finished shard whose
        images and settings are unchanged.
    chunk_size : int, optional
        Images in a task: by default up to 256, or 4096 for a shard.
    masks : collection of arrays of bool, optional
        One for each image, or None; True inside.
    nodata : float, optional
        A pixel value that stands for outside the mask.
    progress : bool or callable, default False
        True shows a bar on stderr. A function is called with ``(done, total)``.
    n_jobs : int, optional
        Has no effect: each task takes one of the cluster's threads.
    force : bool, default False
        Replace a ``manifest.rrfd`` in ``output`` even if it is no manifest of shards. The folder's
        other files are left alone either way.
    **settings
        ``angle_step``, ``bin_size``, ``projection``, ``local``, ``downscale`` and ``recipe``, as
        in :func:`rrfd.describe`.

    Returns
    -------
    Descriptors
        One for each image, in order.
    """
    recipe = chosen_recipe(settings.pop("recipe", None))
    chosen, count = Settings(**settings, recipe=recipe), count_of(images)
    if output is not None and chunk_size is None:
        chunk_size = _SHARD_IMAGES  # whatever the cluster, so that a rerun cuts the same shards
    feeder = Feeder(client, count, chunk_size)
    tasks = _task_chunks(sources(images, masks, nodata), feeder)
    if output is None:
        work = partial(as_descriptors, settings=chosen, n_jobs=1)
        return gather(feeder.map(work, tasks, progress), chosen, count)
    folder = Path(output).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    check_output(folder / MANIFEST, ANY_MANIFEST, check_flag("force", force))
    write = partial(_write_shard, settings=chosen, folder=folder)
    shards = list(feeder.map(write, tasks, progress))
    write_manifest(folder, chosen, shards, force)
    return ShardedDescriptors(folder, chosen, shards)


def _write_shard(chunk: list[Source], settings: Settings, folder: Path) -> Shard:
    """Describe a chunk into its file, unless that is whole already."""
    # Named after all that it depends on, so that a stale shard is never taken for a finished one.
    images = (digest(image.identity()) for image in chunk)
    token = digest((settings.recipe.number, *sorted(settings.arguments.items()), *images))
    path, described = folder / f"{token}.rrfd", None
    with suppress(FileNotFoundError, FormatError):
        described = read_shard(path, verify=True)
    if described is None:
        described = as_descriptors(chunk, settings, 1)
        save_plain(described, path, force=True)  # only a damaged shard can have this name
    return Shard(path.name, len(described), described.channels, described._depth)


def transform(
    transformer: Any, images: Any, client: Client | None = None, **options: Any
) -> NDArray[Any]:
    """Compute a fitted transformer's vectors on a cluster.

    Parameters
    ----------
    transformer : RRFDTransformer
        It must be fitted, if only on one image, so that all tasks agree on the channels.
    images : collection of images, or Descriptors
        Paths and shards travel best.
    client : distributed.Client, optional
        By default the current one.
    **options
        ``chunk_size`` and ``progress``, as in :func:`predict`.

    Returns
    -------
    ndarray of shape (images, features)
        The vectors.
    """
    if not transformer.__sklearn_is_fitted__():
        raise ValueError(
            "Fit the transformer first, on a few images, so that all tasks agree on the channels."
        )
    return predict(transformer, images, client, method="transform", **options)  # type: ignore[no-any-return]


def predict(
    model: Any,
    images: Any,
    client: Client | None = None,
    *,
    method: str = "predict",
    chunk_size: int | None = None,
    progress: Progress = False,
) -> Any:
    """Call a fitted model on a cluster.

    Parameters
    ----------
    model : RRFDClassifier or sklearn.pipeline.Pipeline
        Any fitted estimator that takes images. It is sent to each worker once.
    images : collection of images, or Descriptors
        Paths and shards travel best.
    client : distributed.Client, optional
        By default the current one.
    method : str, default "predict"
        The method to call, such as ``"predict_proba"``.
    chunk_size : int, optional
        Images in a task; by default up to 256.
    progress : bool or callable, default False
        True shows a bar on stderr. A function is called with ``(done, total)``.

    Returns
    -------
    ndarray or tuple of ndarray
        What the method gives for all the images.
    """
    getattr(model, "_check_collection", lambda _: None)(images)  # the tasks get only lists
    images = join_if_listed(images)
    feeder = Feeder(client, count_of(images), chunk_size)
    if isinstance(images, Descriptors):
        tasks: Iterable[Any] = (_Part.of(images, some) for some in feeder.spans())
    else:
        tasks = _task_chunks(sources(images), feeder)
    shared = feeder.client.submit(getattr, Opaque(_for_workers(model)), "value", pure=False)
    parts = list(feeder.map(partial(_call, method=method), tasks, progress, shared))
    if not parts:
        return getattr(model, method)([])
    if isinstance(parts[0], tuple):
        return tuple(map(np.concatenate, zip(*parts, strict=True)))
    return np.concatenate(parts)


def _for_workers(model: Any) -> Any:
    """A silent copy of the model that uses one thread, as Dask runs a task on each core already."""
    # A function for progress, in whichever step, may bear neither being copied nor being sent.
    bars = (value for name, value in model.get_params().items() if name.endswith("progress"))
    left_out = {id(bar): False for bar in bars if callable(bar)}
    return set_everywhere(deepcopy(model, memo=left_out), n_jobs=1, progress=False)


def _call(chunk: Any, model: Any, method: str) -> Any:
    return getattr(model, method)(chunk.read() if isinstance(chunk, _Part) else chunk)


def pairwise_distances(
    d: Descriptors, e: Descriptors | None = None, illumination: str = "gain", chunk_size: int = 2048
) -> da.Array:
    """Give :func:`rrfd.pairwise_distances` as a lazy Dask array, in square chunks.

    Parameters
    ----------
    d : Descriptors
        The images of the rows. Shards are read by the workers.
    e : Descriptors, optional
        The images of the columns; by default ``d``.
    illumination : {"gain", "affine", "none", "paper"}, default "gain"
        What the distance ignores.
    chunk_size : int, default 2048
        The side of a chunk of the matrix.

    Returns
    -------
    dask.array.Array of shape (len(d), len(e))
        The distances, not yet computed.
    """
    others = d if e is None else e
    distances.pairwise_distances(d[:0], others[:0], illumination)  # the usual checks, at once
    size, depth = check_count("chunk_size", chunk_size), others._depth or d._depth
    rows, columns = spans(len(d), size), spans(len(others), size)
    if not rows or not columns:
        return da.empty((len(d), len(others)))  # type: ignore[no-any-return]
    name = f"distances-{uuid4().hex}"
    graph: dict[Any, Any] = {}
    for side, collection, slices in (("d", d, rows), ("e", others, [] if e is None else columns)):
        for i, some in enumerate(slices):
            graph[f"{side}-{name}", i] = _Part.of(collection, some)
    compare = partial(_distances, illumination=illumination, depth=depth)
    for i, j in np.ndindex(len(rows), len(columns)):
        if e is None and j < i:
            graph[name, i, j] = (np.transpose, (name, j, i))
        else:
            other = None if e is None and i == j else (f"{'d' if e is None else 'e'}-{name}", j)
            graph[name, i, j] = (compare, (f"d-{name}", i), other)
    sizes = [tuple(some.stop - some.start for some in slices) for slices in (rows, columns)]
    return da.Array(graph, name, sizes, np.float64)


def _distances(x: "_Part", y: "_Part | None", illumination: str, depth: int) -> NDArray[np.float64]:
    others = None if y is None else y.read()
    return distances.distance_matrix(x.read(), others, illumination, depth, 1)


def kneighbors(
    queries: Descriptors,
    collection: Descriptors,
    n_neighbors: int = 5,
    client: Client | None = None,
    *,
    illumination: str = "gain",
    chunk_size: int = 2048,
) -> Neighbours:
    """Find each query's nearest images by :func:`rrfd.pairwise_distances`.

    Each chunk of the matrix is reduced to its nearest few where it is made, and then dropped.

    Parameters
    ----------
    queries : Descriptors
        The images to find neighbours for.
    collection : Descriptors
        The images to search. Shards are read by the workers.
    n_neighbors : int, default 5
        How many to find for each query.
    client : distributed.Client, optional
        By default the current one.
    illumination : {"gain", "affine", "none", "paper"}, default "gain"
        What the distance ignores.
    chunk_size : int, default 2048
        The side of a chunk of the matrix.

    Returns
    -------
    distances : ndarray of shape (queries, n_neighbors)
        In rising order.
    indices : ndarray of shape (queries, n_neighbors)
        The neighbours' positions in ``collection``.
    """
    if check_count("n_neighbors", n_neighbors) > len(collection):
        raise ValueError(f"n_neighbors is {n_neighbors}, but there are {len(collection)} images.")
    if not len(queries):
        return np.empty((0, n_neighbors)), np.empty((0, n_neighbors), np.intp)
    matrix, found = pairwise_distances(queries, collection, illumination, chunk_size), []
    for row in matrix.to_delayed(optimize_graph=False):
        best = [delayed(_nearest)(part, j * chunk_size, n_neighbors) for j, part in enumerate(row)]
        while len(best) > 1:
            best = [delayed(_merged)(best[some], n_neighbors) for some in spans(len(best), 16)]
        found += best
    parts = (client or default_client()).compute(found, sync=True)
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _nearest(chunk: NDArray[np.float64], start: int, count: int) -> Neighbours:
    rows, columns = candidates(chunk, count)
    return nearest(rows, columns + start, chunk[rows, columns], min(count, chunk.shape[1]))


def _merged(parts: list[Neighbours], count: int) -> Neighbours:
    return reduce(partial(merge, count=count), parts)


def predict_map(
    model: Any,
    image: da.Array,
    window: int | None = None,
    stride: int | None = None,
    *,
    output: str = "labels",
    mask: Any = None,
    nodata: float | None = None,
) -> da.Array:
    """Map a Dask array lazily, on the very tiles that ``model.predict_map`` would use.

    Parameters
    ----------
    model : estimator
        A fitted one that has ``predict_map``.
    image : dask.array.Array of shape (height, width) or (height, width, channels)
        With chunks of any size.
    window : int, optional
        A classifier's window, with the default of its ``predict_map``.
    stride : int, optional
        A classifier's stride, likewise.
    output : {"labels", "indices", "probabilities"}, default "labels"
        What each pixel holds.
    mask : array of bool, optional
        True inside; it may be a Dask array too. The chunks are then masked arrays.
    nodata : float, optional
        A pixel value that stands for outside the mask. The chunks are then masked arrays.

    Returns
    -------
    dask.array.Array
        The map, with a chunk for each tile.
    """
    sizes = given_sizes(model, window=window, stride=stride)
    return _lazy_map(model, partial(model._drawing, output=output, **sizes), image, mask, nodata)


def anomaly_map(
    detector: Any, image: da.Array, *, mask: Any = None, nodata: float | None = None
) -> da.Array:
    """Give a Dask array's heat map lazily, on the very tiles that the detector would use.

    Parameters
    ----------
    detector : DefectDetector
        A fitted detector.
    image : dask.array.Array of shape (height, width) or (height, width, channels)
        With chunks of any size. A few small boxes are read at once, for its brightness.
    mask : array of bool, optional
        True inside; it may be a Dask array too. The chunks are then masked arrays.
    nodata : float, optional
        A pixel value that stands for outside the mask. The chunks are then masked arrays.

    Returns
    -------
    dask.array.Array
        The heat map, with a chunk for each tile.
    """
    return _lazy_map(detector, detector._drawing, image, mask, nodata)


def _lazy_map(
    model: Any, plan: Callable[..., Drawing], image: da.Array, mask: Any, nodata: float | None
) -> da.Array:
    if not hasattr(image, "shape"):
        raise TypeError("image must be a Dask array; for a file, use the model's own method.")
    image = da.asarray(image, name=False)  # Dask may give an array and its transpose one name
    mask = None if mask is None else da.asarray(mask, name=False)
    opener = partial(model._raster, array_scene(image, "image"), mask, nodata)
    drawing = plan(opener)
    grid, raster = drawing.grid, drawing.grid.raster
    blank = np.empty((0, 0, raster.scene.whole.shape[2]))  # each task brings its own pixels
    shared = delayed(Opaque(_with_pixels(drawing, blank, None, None)), traverse=False, pure=False)
    rows: dict[int, list[da.Array]] = {}
    for core in grid.cores():
        part = raster.own_pixels(grid.pixels(core))
        task = delayed(partial(_map_tile, core=core, part=part), pure=False)
        tile = task(image[part], None if mask is None else mask[part], shared)
        shape = drawing.shape(grid.covered(core))
        rows.setdefault(core[0].start, []).append(da.from_delayed(tile, shape, drawing.dtype))
    return da.concatenate([da.concatenate(row, axis=1) for row in rows.values()])  # type: ignore[no-any-return]


def _with_pixels(drawing: Drawing, pixels: Any, mask: Mask | None, part: Box | None) -> Drawing:
    """The drawing, with a raster that holds only these pixels, of the image's box ``part``."""
    raster = drawing.grid.raster
    scene = replace(raster.scene, whole=ArrayScene(pixels, raster.name), mask=mask)
    grid = replace(drawing.grid, raster=replace(raster, scene=scene, part=part))
    return drawing._replace(grid=grid)


def _map_tile(pixels: NDArray[Any], mask: Mask | None, shared: Opaque, core: Box, part: Box) -> Any:
    drawing = _with_pixels(shared.value, pixels, mask, part)
    drawn = render(drawing, 1, sites=core)
    return np.ma.asarray(drawn) if drawing.grid.raster.scene.masked else drawn


class _Part:
    """Some rows of descriptors. Shards are left for the worker to read."""

    def __init__(self, descriptors: Descriptors, rows: slice) -> None:
        self.descriptors, self.rows = descriptors, rows

    @classmethod
    def of(cls, descriptors: Descriptors, rows: slice) -> "_Part":
        if isinstance(descriptors, ShardedDescriptors):
            return cls(*descriptors._around(rows))
        return cls(descriptors[rows], slice(0, rows.stop - rows.start))

    def __len__(self) -> int:
        return int(self.rows.stop - self.rows.start)

    def read(self) -> Descriptors:
        return self.descriptors[self.rows]


def _task_chunks(images: Iterator[Source], feeder: Feeder) -> Iterator[list[Source]]:
    portable = (image.with_absolute_path() for image in images)
    return chunks(
        portable, lambda count, pixels: count >= feeder.task_size() or pixels >= _TASK_PIXELS
    )
