"""``rrfd evaluate``."""

from argparse import ArgumentParser, Namespace

import rrfd

from ..._estimators.base import set_everywhere
from ..._utils.text import Row
from ...evaluation import Evaluation
from ..detectors import add_false_alarms_option
from ..evaluating.classifier import measure_classifier
from ..evaluating.detector import measure_detector
from ..evaluating.segmenter import measure_segmenter
from ..evaluating.splits import TRAIN_PER_CLASS, cross_validate
from ..job import Job
from ..labelled import add_labelled_arguments, refuse_class_options
from ..options import VECTOR_OPTIONS, add_force_option, add_mask_options, default_of, given
from ..reporting import add_report_option

# Each kind of saved model is known by the first of these methods that it has.
_KINDS = (
    ("anomaly_map", "detector", measure_detector),
    ("predict", "classifier", measure_classifier),
    ("predict_map", "segmenter", measure_segmenter),
)
# The options that only some kinds of saved model take.
_OWNERS = {
    "training": ["classifier"],
    "labels": ["segmenter"],
    "false_alarms": ["detector"],
    "mask": ["segmenter", "detector"],
    "nodata": ["segmenter", "detector"],
}


def add_arguments(parser: ArgumentParser) -> None:
    add_labelled_arguments(
        parser,
        "one subfolder a class; for a segmenter, images; for a detector, MVTec AD's layout",
    )
    add_report_option(parser)
    add_force_option(parser)
    parser.add_argument(
        "--train-per-class",
        type=int,
        metavar="T",
        help=f"training images a class (default: {TRAIN_PER_CLASS})",
    )
    parser.add_argument(
        "--splits",
        type=int,
        default=default_of(Evaluation.splits, "count"),
        metavar="N",
        help="random splits (default: %(default)s)",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=default_of(Evaluation.splits, "seed"),
        help="of the splits (default: %(default)s)",
    )
    parser.add_argument(
        "--leave-one-out",
        action="store_true",
        default=None,
        help="use each image's nearest neighbour instead",
    )
    saved = parser.add_argument_group("a saved model on a test set")
    saved.add_argument("--model", help="measure this file from rrfd train instead")
    saved.add_argument(
        "--training", metavar="FOLDER", help="a classifier's training images, to show in --report"
    )
    saved.add_argument(
        "--labels",
        metavar="PATH",
        help="a segmenter's label image, or a folder of them (default: found in the folder)",
    )
    add_false_alarms_option(saved)
    add_mask_options(parser)


def run(job: Job) -> Row:
    arguments = job.arguments
    if arguments.model is None:
        _refuse_options_of_others(arguments, None)
        return cross_validate(job)
    refuse_class_options(arguments, "--model", "train_per_class", "leave_one_out", *VECTOR_OPTIONS)
    model = rrfd.load(arguments.model)
    for method, kind, measure in _KINDS:
        if hasattr(model, method):
            _refuse_options_of_others(arguments, kind)
            return measure(job, set_everywhere(model, n_jobs=job.n_jobs, progress=job.progress))
    held = type(model).__name__
    raise ValueError(f"{arguments.model} holds {held}; this needs a model from rrfd train.")


def _refuse_options_of_others(arguments: Namespace, kind: str | None) -> None:
    for name in given(arguments, *_OWNERS):
        if kind not in _OWNERS[name]:
            held = f", and {arguments.model} holds a {kind}" if kind else ""
            raise ValueError(
                f"--{name.replace('_', '-')} belongs to --model with a "
                f"{' or a '.join(_OWNERS[name])}{held}; leave it out."
            )
