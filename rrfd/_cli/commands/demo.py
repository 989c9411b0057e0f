"""``rrfd demo``."""

from argparse import ArgumentParser

import rrfd

from ..._utils.text import Row
from ..job import Job
from ..options import add_method_option


def add_arguments(parser: ArgumentParser) -> None:
    add_method_option(parser)


def run(job: Job) -> Row:
    training, (images, labels) = rrfd.demo.views(5, 0), rrfd.demo.views(50, 1)
    if job.arguments.method == "paper":
        model = rrfd.paper_classifier("median", job.n_jobs)
    else:
        model = rrfd.RRFDClassifier(n_jobs=job.n_jobs)
    return {
        "data": "turned, sheared, zoomed and darkened views of brick, grass and gravel",
        "method": job.arguments.method,
        "training_images": len(training[1]),
        "test_images": len(labels),
        "accuracy": float(model.fit(*training).score(images, labels)),
    }
