"""The batch interfaces on a Dask cluster. Workers need rrfd, and must see files at the same paths.

A task carries its own inputs and nothing is scattered, so Dask can rerun a lost worker's tasks.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import asdict, replace
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.delayed import delayed
from distributed import Client, default_client
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from . import distances
from .archive import StrPath
from .base import set_everywhere
from .blas import single_threaded_blas
from .canvas import Box, Canvas
from .classifier import RRFDClassifier
from .describing import as_descriptors, count_of, gather, joined, with_progress
from .descriptors import Descriptors, common_channels
from .errors import FormatError
from .images import Source, source, sources
from .maps import Grid, map_layout, masked, paint_tile
from .neighbours import Neighbours, candidates, merge, nearest
from .settings import RECIPE, Settings, check_count
from .stored_descriptors import (
    Shard,
    ShardedDescriptors,
    read_shard,
    save_descriptors,
    write_manifest,
)
from .threads import spans

Result = TypeVar("Result")

_TASK_IMAGES = 256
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
    progress: bool = False,
    n_jobs: int | None = None,
    **settings: Any,
) -> Descriptors:
    """:func:`rrfd.describe` on a cluster.

    Parameters
    ----------
    images : collection
        Paths travel best; arrays are sent through the scheduler.
    client : distributed.Client, optional
        By default the current one.
    output : path, optional
        A folder that all workers see. They write shards there, and the result is those shards,
        still on disk, as :func:`rrfd.load` opens them. A rerun skips each finished shard whose
        images and settings are unchanged.
    chunk_size : int, optional
        Images in a task: by default 256, or 4096 for a shard.
    masks, nodata, progress, **settings
        As in :func:`rrfd.describe`.
    n_jobs
        Has no effect: each task takes one of the cluster's threads.
    """
    chosen, count = Settings(**settings), count_of(images)
    size = _SHARD_IMAGES if output is not None else _task_size(count, client)
    chunks = _chunks(sources(images, masks, nodata), size if chunk_size is None else chunk_size)
    if output is None:
        work = partial(as_descriptors, settings=chosen, n_jobs=1)
        return gather(_map(work, chunks, client, progress, count), chosen, count)
    folder = Path(output).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    shards = list(
        _map(partial(_write_shard, settings=chosen, folder=folder), chunks, client, progress, count)
    )
    write_manifest(folder, chosen, shards)
    return ShardedDescriptors(folder, chosen, shards)


def _write_shard(chunk: list[Source], settings: Settings, folder: Path) -> Shard:
    # Named after all that it depends on, so that a stale shard is never taken for a finished one.
    token = tokenize(RECIPE, asdict(settings), [image.identity() for image in chunk])
    path, described = folder / f"{token}.rrfd", None
    with suppress(FileNotFoundError, FormatError):
        described = read_shard(path, verify=True)
    if described is None:
        described = as_descriptors(chunk, settings, 1)
        save_descriptors(described, path)
    return Shard(path.name, len(described), described.channels, described.depth)


def transform(
    transformer: Any, images: Any, client: Client | None = None, **options: Any
) -> NDArray[Any]:
    """A fitted :class:`rrfd.RRFDTransformer`'s vectors. ``options`` are as in :func:`predict`."""
    if not hasattr(transformer, "embedding_"):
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
    progress: bool = False,
) -> Any:
    """Call a fitted model's ``method``, such as ``"predict_proba"``, on images or descriptors."""
    images = joined(images)
    client, count = client or default_client(), count_of(images)
    size = (
        _task_size(count, client) if chunk_size is None else check_count("chunk_size", chunk_size)
    )
    if isinstance(images, Descriptors):
        chunks: Iterable[Any] = (_Part.of(images, some) for some in spans(count, size))
    else:
        chunks = _chunks(sources(images), size)
    shared = client.submit(_single_threaded, _Opaque(model), pure=False)
    parts = list(_map(partial(_call, method=method), chunks, client, progress, count, shared))
    if not parts:
        return getattr(model, method)([])
    if isinstance(parts[0], tuple):
        return tuple(map(np.concatenate, zip(*parts, strict=True)))
    return np.concatenate(parts)


def _single_threaded(model: "_Opaque") -> Any:
    """Dask runs a task on each core already."""
    return set_everywhere(deepcopy(model.value), n_jobs=1, progress=False)


def _call(chunk: Any, model: Any, method: str) -> Any:
    return getattr(model, method)(chunk.read() if isinstance(chunk, _Part) else chunk)


def pairwise_distances(
    d: Descriptors, e: Descriptors | None = None, illumination: str = "gain", chunk_size: int = 2048
) -> da.Array:
    """:func:`rrfd.pairwise_distances` as a lazy Dask array, in square chunks."""
    others = d if e is None else e
    distances.pairwise_distances(d[:0], others[:0], illumination)  # the usual checks, at once
    size, depth = check_count("chunk_size", chunk_size), others.depth or d.depth
    rows, columns = spans(len(d), size), spans(len(others), size)
    if not rows or not columns:
        return da.empty((len(d), len(others)))  # type: ignore[no-any-return]
    name = f"distances-{uuid4().hex}"
    graph: dict[Any, Any] = {}
    for side, collection, slices in (("d", d, rows), ("e", others, [] if e is None else columns)):
        graph |= {
            (f"{side}-{name}", i): _Part.of(collection, some) for i, some in enumerate(slices)
        }
    for i, j in np.ndindex(len(rows), len(columns)):
        if e is None and j < i:
            graph[name, i, j] = (np.transpose, (name, j, i))
        else:
            other = None if e is None and i == j else (f"{'d' if e is None else 'e'}-{name}", j)
            graph[name, i, j] = (
                partial(_distances, illumination=illumination, depth=depth),
                (f"d-{name}", i),
                other,
            )
    chunks = [tuple(some.stop - some.start for some in slices) for slices in (rows, columns)]
    return da.Array(graph, name, chunks, np.float64)


def _distances(x: "_Part", y: "_Part | None", illumination: str, depth: int) -> NDArray[np.float64]:
    return distances.distance_matrix(
        x.read(), None if y is None else y.read(), illumination, depth, 1
    )


def kneighbors(
    queries: Descriptors,
    collection: Descriptors,
    n_neighbors: int = 5,
    client: Client | None = None,
    *,
    illumination: str = "gain",
    chunk_size: int = 2048,
) -> Neighbours:
    """Each query's nearest images by :func:`rrfd.pairwise_distances`: (distances, indices).

    Each chunk of the matrix is reduced to its nearest few where it is made, and then dropped.
    """
    if check_count("n_neighbors", n_neighbors) > len(collection):
        raise ValueError(f"n_neighbors is {n_neighbors}, but there are {len(collection)} images.")
    if not len(queries):
        return np.empty((0, n_neighbors)), np.empty((0, n_neighbors), np.intp)
    found = []
    for row in pairwise_distances(queries, collection, illumination, chunk_size).to_delayed(
        optimize_graph=False
    ):
        best = [
            delayed(_nearest)(chunk, j * chunk_size, n_neighbors) for j, chunk in enumerate(row)
        ]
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
    model: RRFDClassifier,
    image: da.Array,
    window: int = 64,
    stride: int = 8,
    *,
    output: str = "labels",
    nodata: float | None = None,
) -> da.Array:
    """``model.predict_map`` of a Dask array, lazily, on the very tiles that it would use.

    With ``nodata``, the chunks are masked arrays.
    """
    check_is_fitted(model)
    if not hasattr(image, "shape"):
        raise TypeError("image must be a Dask array; for a file, use the model's own predict_map.")
    image = da.asarray(image)
    outline = Canvas.open(
        np.broadcast_to(np.zeros((), image.dtype), image.shape),
        None,
        None,
        model.settings_.downscale,
    )
    common_channels([outline.channels, model.embedding_.channels])
    grid = Grid(replace(outline, pixels=np.empty(0)), window, stride, len(model.classes_))
    labels, depth, dtype = map_layout(model.classes_, output)
    shared = delayed(_Opaque(model), traverse=False, pure=False)
    rows: dict[int, list[da.Array]] = {}
    for core in grid.cores():
        box, source_box = grid.covered(core), grid.needed(core)
        shape = (*(some.stop - some.start for some in box), *depth)
        paint = partial(
            _map_tile, grid=grid, core=core, labels=labels, shape=shape, dtype=dtype, nodata=nodata
        )
        tile = da.from_delayed(delayed(paint, pure=False)(image[source_box], shared), shape, dtype)
        rows.setdefault(core[0].start, []).append(tile)
    return da.concatenate([da.concatenate(row, axis=1) for row in rows.values()])  # type: ignore[no-any-return]


def _map_tile(
    pixels: NDArray[Any],
    model: "_Opaque",
    grid: Grid,
    core: Box,
    labels: NDArray[Any] | None,
    shape: tuple[int, ...],
    dtype: Any,
    nodata: float | None,
) -> NDArray[Any]:
    top, left = (some.start for some in grid.needed(core))
    pixels, mask, _ = source(pixels, nodata=nodata).load()
    grid = copy(grid)
    grid.canvas = replace(grid.canvas, pixels=pixels, mask=mask, origin=(top, left))
    out = np.empty(shape, dtype)
    with single_threaded_blas():
        paint_tile(out, grid, core, model.value.window_scorer(0), labels, 1)
    return out if mask is None else masked(out, mask[grid.canvas.local(grid.covered(core))])


class _Opaque:
    """Keeps Dask from searching a value for collections, or splitting it up."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Part:
    """Some rows of descriptors. Shards are left for the worker to read."""

    def __init__(self, descriptors: Descriptors, rows: slice) -> None:
        self.descriptors, self.rows = descriptors, rows

    @classmethod
    def of(cls, descriptors: Descriptors, rows: slice) -> "_Part":
        if isinstance(descriptors, ShardedDescriptors):
            return cls(*descriptors.around(rows))
        return cls(descriptors[rows], slice(0, rows.stop - rows.start))

    def __len__(self) -> int:
        return int(self.rows.stop - self.rows.start)

    def read(self) -> Descriptors:
        return self.descriptors[self.rows]


def _threads(client: Client | None) -> int:
    return max(1, sum((client or default_client()).nthreads().values()))


def _task_size(count: int, client: Client | None) -> int:
    """Large enough to hide Dask's cost for a task, unless that would leave threads idle."""
    return (
        min(_TASK_IMAGES, max(16, -(-count // (32 * _threads(client))) * 16))
        if count
        else _TASK_IMAGES
    )


def _chunks(images: Iterator[Source], size: int) -> Iterator[list[Source]]:
    chunk: list[Source] = []
    pixels, size = 0, check_count("chunk_size", size)
    for image in images:
        chunk.append(image.with_absolute_path())
        pixels += image.size_hint
        if len(chunk) == size or pixels >= _TASK_PIXELS:
            yield chunk
            chunk, pixels = [], 0
    if chunk:
        yield chunk


def _map(
    work: Callable[..., Result],
    chunks: Iterable[Any],
    client: Client | None,
    progress: bool,
    count: int,
    *shared: Any,
) -> Iterator[Result]:
    """Results in order, with a bounded number of tasks on the scheduler at a time."""
    client = client or default_client()
    submitted = (
        (len(chunk), client.submit(_apply, _Opaque((work, chunk)), *shared, pure=False))
        for chunk in chunks
    )
    pending = deque(islice(submitted, 4 * _threads(client)))

    def results() -> Iterator[tuple[int, Result]]:
        while pending:
            pending.extend(islice(submitted, 1))
            done, future = pending.popleft()
            yield done, future.result()

    try:
        yield from with_progress(results(), progress, count)
    finally:
        client.cancel([future for _, future in pending])


def _apply(task: _Opaque, *shared: Any) -> Any:
    work, chunk = task.value
    return work(chunk, *shared)
