"""What each ``rrfd`` command does."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import rrfd

from .archive import atomic_write, check_writable, is_archive
from .base import set_everywhere
from .datasets import list_images, load_folder, specimen_groups
from .describing import as_descriptors
from .descriptors import Descriptors
from .errors import ImageError
from .evaluation import Evaluation, Method
from .images import Source, source
from .settings import Settings
from .text import Row, printable, write_rows
from .threads import run

Result = TypeVar("Result")


class Job:
    """One run of a command. Files that cannot be used are named and skipped."""

    def __init__(self, arguments: Namespace) -> None:
        self.arguments, self.n_jobs = arguments, arguments.jobs
        self.progress = sys.stderr.isatty()
        self.skipped = 0
        self.cleanup = ExitStack()

    def run(self) -> int:
        self._check_outputs()
        with self.cleanup:
            result = getattr(self, self.arguments.command)()
        if isinstance(result, list):
            write_rows(result, self.arguments.style, sys.stdout)
        elif self.arguments.style == "json":
            print(json.dumps(result, indent=2))
        else:
            flat = {name: value for name, value in result.items() if not isinstance(value, list)}
            if self.arguments.style == "csv":
                write_rows([flat], "csv", sys.stdout)
            else:
                print(*map(printable, _summary(flat)), sep="\n")
        sys.stdout.flush()
        return 1 if self.skipped else 0

    def demo(self) -> Row:
        from .demo import views

        training, (images, labels) = views(5, 0), views(50, 1)
        if self.arguments.method == "paper":
            model = rrfd.paper_classifier("median", self.n_jobs)
        else:
            model = rrfd.RRFDClassifier(n_jobs=self.n_jobs)
        return {
            "data": "turned, sheared, zoomed and darkened views of brick, grass and gravel",
            "method": self.arguments.method,
            "training_images": len(training[1]),
            "test_images": len(labels),
            "accuracy": float(model.fit(*training).score(images, labels)),
        }

    def evaluate(self) -> Row:
        a, method = self.arguments, self._method()
        if a.leave_one_out and a.train_per_class is not None:
            raise ValueError("--leave-one-out has no training set; leave out --train-per-class.")
        if a.leave_one_out and not method.paper:
            self._refuse_radon_settings("--leave-one-out without --method paper")
        paths, labels, groups = self._labelled()
        rows, described = self._described(paths, method.settings)
        evaluation = Evaluation(described, labels[rows], groups[rows], method, self.n_jobs)
        result = {
            "folder": a.folder,
            "method": a.method,
            "images": len(rows),
            "classes": len(evaluation.classes),
            "groups": len(np.unique(evaluation.groups)),
        }
        if a.leave_one_out:
            return result | {
                "protocol": "leave-one-out nearest neighbour",
                "accuracy": evaluation.nearest_neighbour_accuracy(),
            }
        size = 5 if a.train_per_class is None else a.train_per_class
        try:
            splits = evaluation.splits(size, a.splits, a.seed)
        except ValueError as error:
            if len(np.unique(groups)) < len(groups) and not a.group_pattern:
                raise ValueError(
                    f"{error} Folders within a class count as groups, unless --ignore-folders."
                ) from None
            raise
        accuracies = evaluation.accuracies(splits)
        return result | {
            "train_per_class": size,
            "splits": len(splits),
            "accuracy": float(accuracies.mean()),
            "deviation": float(accuracies.std()),
            "accuracies": accuracies.tolist(),
        }

    def train(self) -> Row:
        method, (paths, labels, groups) = self._method(), self._labelled()
        model, settings = method.estimator(self.n_jobs), method.settings
        if method.paper or self.client:
            rows, described = self._described(paths, settings)
            model.fit(described, labels[rows], **({} if method.paper else {"groups": groups[rows]}))
        else:  # it streams, so that a large folder's descriptors are never all held
            model.set_params(progress=self.progress)
            rows, _ = self._skipping(
                paths,
                lambda images, rows: model.fit(images, labels[rows], groups[rows]),
                lambda image: as_descriptors([image], settings, 1),
            )
        rrfd.save(set_everywhere(model, n_jobs=None, progress=False), self.arguments.output)
        result = {
            "model": self.arguments.output,
            "images": len(rows),
            "classes": len(model.classes_),
        }
        if not method.paper and not np.isnan(model.held_out_accuracy_):
            result["held_out_accuracy"] = model.held_out_accuracy_
        return result

    def predict(self) -> list[Row]:
        model, reject = (
            self._load(self.arguments.model, "predict", "a classifier"),
            self.arguments.reject,
        )
        default = isinstance(model, rrfd.RRFDClassifier)
        if reject is not None and not default:
            raise ValueError("--reject needs a model of the default method.")
        if reject is not None:
            model.set_params(reject=reject)
        paths = list_images(self.arguments.images)
        rows, answers = self._apply(
            model, "predict_with_probability" if default else "predict", paths
        )
        columns = dict(
            zip(("label", "probability"), answers if default else [answers], strict=False)
        )
        return _rows(file=np.array(paths, object)[rows], **columns)

    def describe(self) -> list[Row]:
        a, paths = self.arguments, list_images(self.arguments.images)
        if not a.output:
            self._refuse_radon_settings("describe without -o")
        settings = Settings(a.angle_step, a.bin_size, a.projection or "mean", True, a.downscale)
        rows, described = self._described(paths, settings)
        files = np.array(paths, object)[rows]
        if a.output:
            rrfd.save(described, a.output)
            return _rows(row=np.arange(len(rows)), file=files)
        transformer = rrfd.RRFDTransformer(**self._looking())
        vectors = transformer.fit_transform(described)
        return _rows(
            file=files, **dict(zip(transformer.get_feature_names_out(), vectors.T, strict=True))
        )

    def search(self) -> list[Row] | Row:
        a = self.arguments
        if not a.queries and not a.output:
            raise ValueError("Give query images, or -o to save the index.")
        if os.path.isdir(a.collection):
            paths, index = list_images([a.collection]), rrfd.TextureIndex(**self._looking())
            rows, described = self._described(
                paths, rrfd.RRFDTransformer(**self._looking()).settings
            )
            index.fit(described, names=[paths[row] for row in rows])
        else:
            self._refuse_looking("a saved index")
            index = self._load(a.collection, "kneighbors", "an index")
        if a.output:
            rrfd.save(index, a.output)
        if not a.queries:
            return {"index": a.output, "images": len(index)}
        paths, count = list_images(a.queries), min(a.neighbors, len(index))
        rows, (distances, found) = self._skipping(
            paths,
            lambda images, _: index.kneighbors(
                self._describe(images, index.transformer_.settings), count
            ),
            lambda image: index.kneighbors([image], 1),
        )
        return _rows(
            query=np.array(paths, object)[rows].repeat(count),
            rank=np.tile(np.arange(1, count + 1), len(rows)),
            neighbor=np.array([index.names_[i] or str(i) for i in found.flat], object),
            distance=distances.ravel(),
        )

    def segment(self) -> list[Row]:
        a = self.arguments
        if (a.textures is None) == (a.model is None):
            raise ValueError("Give either -n, the number of textures to find, or --model.")
        if a.output and Path(a.output).suffix.lower() not in (".png", ".tif", ".tiff", ".npy"):
            raise ValueError(
                f"{a.output} must end in .png, .tif or .npy, which keep numbers exact."
            )

        sizes = {"stride": a.stride} | ({} if a.window is None else {"window": a.window})
        if a.model is None:
            numbers = rrfd.segment(a.image, a.textures, **sizes, **self._looking())
            classes = np.arange(a.textures)
        else:
            self._refuse_looking("a model")
            model = self._load(a.model, "predict_map", "a classifier of the default method")
            numbers, classes = model.predict_map(a.image, **sizes, output="indices"), model.classes_
        if a.output:
            _write_map(numbers, len(classes), a.output)
        if a.plot:
            figure = rrfd.plot.texture_map(a.image, numbers, classes)
            with atomic_write(a.plot) as file:
                figure.savefig(file, format=Path(a.plot).suffix[1:] or None, dpi=120)
        if not a.output and not a.plot and self.progress:
            print("rrfd: to keep the map, give -o or --plot.", file=sys.stderr)
        pixels = np.array([np.ma.sum(numbers == number) for number in range(len(classes))])
        return _rows(number=np.arange(len(classes)), label=classes, share=pixels / pixels.sum())

    @cached_property
    def client(self) -> Any:
        if not self.arguments.scheduler:
            return None
        from distributed import Client

        return self.cleanup.enter_context(
            Client(self.arguments.scheduler, timeout=10, set_as_default=False)
        )

    def _check_outputs(self) -> None:
        """Before the long work, and so that a slip such as ``-o *.png`` destroys no image."""
        a = self.arguments
        targets = [
            check_writable(path) for name in ("output", "plot") if (path := getattr(a, name, None))
        ]
        if a.command == "segment":
            if len({Path(a.image).resolve(), *targets}) <= len(targets):
                raise ValueError("The image, -o and --plot would overwrite each other; rename one.")
        elif any(
            path.exists() and path.stat().st_size and not is_archive(path) for path in targets
        ):
            raise ValueError(f"{a.output} is not an rrfd file, so -o will not overwrite it.")

    def _refuse_radon_settings(self, what: str) -> None:
        if self.arguments.angle_step != 30 or self.arguments.projection == "sum":
            raise ValueError(f"{what} uses vectors, which fix --angle-step and --projection.")

    def _looking(self) -> dict[str, Any]:
        a = self.arguments
        return {
            "illumination": a.illumination or "gain",
            "oriented": a.oriented,
            "downscale": a.downscale,
            "n_jobs": self.n_jobs,
        }

    def _refuse_looking(self, what: str) -> None:
        if self.arguments.illumination or self.arguments.oriented or self.arguments.downscale != 1:
            raise ValueError(f"--illumination, --oriented and --downscale are fixed by {what}.")

    def _method(self) -> Method:
        a = self.arguments
        paper = a.method == "paper"
        if a.oriented if paper else (a.projection, a.sigma) != (None, None):
            raise ValueError(
                "--projection and --sigma belong to --method paper, and --oriented to auto."
            )
        settings = Settings(
            a.angle_step,
            a.bin_size,
            a.projection or ("sum" if paper else "mean"),
            True,
            a.downscale,
        )
        illumination = a.illumination or ("paper" if paper else "gain")
        return Method(
            paper, settings, illumination, a.oriented, 55.0 if a.sigma is None else a.sigma
        )

    def _labelled(self) -> tuple[list[str], NDArray[Any], NDArray[np.intp]]:
        a = self.arguments
        paths, labels = load_folder(a.folder)
        if a.ignore_folders and not a.group_pattern:
            return paths, labels, np.arange(len(paths))
        return paths, labels, specimen_groups(paths, a.folder, a.group_pattern)

    def _load(self, path: str, method: str, what: str) -> Any:
        loaded = rrfd.load(path)
        if not hasattr(loaded, method):
            raise ValueError(f"{path} holds {type(loaded).__name__}; this needs {what}.")
        return set_everywhere(loaded, n_jobs=self.n_jobs)

    def _describe(self, images: list[Source], settings: Settings) -> Descriptors:
        if self.client:
            return rrfd.distributed.describe(
                images, self.client, progress=self.progress, **asdict(settings)
            )
        return as_descriptors(images, settings, self.n_jobs, self.progress)

    def _described(
        self, paths: list[str], settings: Settings
    ) -> tuple[NDArray[np.intp], Descriptors]:
        return self._skipping(
            paths,
            lambda images, _: self._describe(images, settings),
            lambda image: as_descriptors([image], settings, 1),
        )

    def _apply(self, model: Any, method: str, paths: list[str]) -> tuple[NDArray[np.intp], Any]:
        def work(images: list[Source], _: Any) -> Any:
            if self.client:
                return rrfd.distributed.predict(
                    model, images, self.client, method=method, progress=self.progress
                )
            try:
                return getattr(set_everywhere(model, progress=self.progress), method)(images)
            finally:
                set_everywhere(model, progress=False)

        return self._skipping(paths, work, lambda image: model.predict([image]))

    def _skipping(
        self,
        paths: list[str],
        work: Callable[[list[Source], NDArray[np.intp]], Result],
        trial: Callable[[Source], object],
    ) -> tuple[NDArray[np.intp], Result]:
        """The rows of the usable files, and the work's result on them.

        Only when the work fails is each file tried alone, to find all those at fault.
        """
        images, rows = [source(path, name="file") for path in paths], np.arange(len(paths))
        try:
            return rows, work(images, rows)
        except ImageError as error:
            failure = error

        def fault(image: Source) -> str | None:
            try:
                trial(image)
            except ImageError as error:
                return str(error) if image.name in str(error) else f"{image.name}: {error}"
            return None

        faults = list(run(fault, images, self.n_jobs))
        rows = np.flatnonzero([message is None for message in faults])
        self.skipped += len(paths) - len(rows)
        if len(rows) == len(paths) or len(paths) == 1:
            raise failure
        for message in filter(None, faults):
            print(f"rrfd: skipped {printable(message)}", file=sys.stderr)
        if not len(rows):
            raise ValueError("None of the files could be used.")
        return rows, work([images[row] for row in rows], rows)


def _rows(**columns: NDArray[Any]) -> list[Row]:
    values = (column.tolist() for column in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def _summary(result: Row) -> list[str]:
    shown = {
        name: f"{100 * value:.2f} %" if name.endswith("accuracy") else value
        for name, value in result.items()
    }
    if "deviation" in shown:
        shown["accuracy"] = f"{100 * result['accuracy']:.2f} ± {100 * shown.pop('deviation'):.2f} %"
    width = max(map(len, shown))
    return [f"{name.replace('_', ' '):{width}}  {value}" for name, value in shown.items()]


def _write_map(numbers: NDArray[Any], classes: int, path: str) -> None:
    """Pixels outside the mask get the largest number that the file can hold."""
    dtype = np.uint8 if classes < 256 else np.uint16
    plain = np.ma.filled(numbers.astype(dtype), np.iinfo(dtype).max)
    with atomic_write(path) as file:
        if path.lower().endswith(".npy"):
            np.save(file, plain)
        else:
            Image.fromarray(plain).save(file, "PNG" if path.lower().endswith(".png") else "TIFF")
