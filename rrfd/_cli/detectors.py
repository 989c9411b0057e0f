"""What the commands that take a defect detector share."""

from typing import Any

from .._reports.detector import Inspection
from .._utils.types import Floats
from .job import Job
from .options import given


def add_false_alarms_option(parser: Any) -> None:
    parser.add_argument(
        "--false-alarms",
        type=float,
        metavar="SHARE",
        help="of good images that may be called faulty (default: the model's, or 0.05)",
    )


def load_detector(job: Job) -> Any:
    detector = job.load(job.arguments.model, "anomaly_map", "a detector from rrfd train --good")
    return detector.set_params(**given(job.arguments, "false_alarms"))


def inspection_of(job: Job, detector: Any, paths: list[str], scores: Floats) -> Inspection:
    """What a report needs of the files that were scored."""
    images = list(map(job.source, paths))
    return Inspection(detector._model, detector.threshold_, images, paths, scores, job.n_jobs)
