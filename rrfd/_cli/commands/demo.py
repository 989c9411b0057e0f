"""``rrfd demo``."""

from argparse import ArgumentParser

from ..._io.figure_files import check_figure_path, write_figure
from ..._io.marks import MARKED
from ..._utils.text import Row
from ..demonstration.jobs import classify, inspect, map_scene
from ..job import Job
from ..options import add_force_option, add_method_option


def add_arguments(parser: ArgumentParser) -> None:
    add_method_option(parser)
    parser.add_argument("--plot", metavar="FIGURE", help="draw the three jobs, into this file")
    add_force_option(parser)


def run(job: Job) -> Row:
    arguments = job.arguments
    if arguments.plot is not None:
        check_figure_path(arguments.plot)
    job.check_outputs((arguments.plot, MARKED), inputs=[])
    shown = classify(arguments.method, job.n_jobs), map_scene(job.n_jobs), inspect(job.n_jobs)
    if arguments.plot is not None:
        from ..demonstration.figure import draw_jobs  # needs the plot extra

        write_figure(draw_jobs(*shown), arguments.plot, arguments.force)
    return {name: value for part in shown for name, value in part.figures.items()}
