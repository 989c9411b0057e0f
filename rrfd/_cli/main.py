"""Running a command, and turning whatever goes wrong into one line and an exit code."""

import logging
import signal
import sys
from collections.abc import Sequence

from .parser import parse
from .results import print_result
from .streams import prepare_streams, printing, tell

_EXTRAS = {
    "skimage": "demo",
    "matplotlib": "plot",
    "dask": "distributed",
    "distributed": "distributed",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit code is 1 if it failed or skipped a file, and 2 for bad arguments."""
    for library in ("tifffile", "imagecodecs"):  # their warnings would repeat our one line
        logging.getLogger(library).setLevel(logging.CRITICAL)
    prepare_streams()
    try:
        with printing():
            arguments = parse(sys.argv[1:] if argv is None else argv)
        from .job import Job  # not needed for --help

        with Job(arguments) as job:
            result = arguments.run(job)
        with printing():
            print_result(result, arguments.style)
        return 1 if job.skipped else job.exit_code
    except KeyboardInterrupt:
        # End as the signal would have, without waiting for a thread in a long library call.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        return 130
    except BrokenPipeError:  # the reader left, as `head` does
        return 141
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        message = f"{error}; install rrfd with its [{extra}] extra." if extra else str(error)
    except (ValueError, OSError, MemoryError) as error:
        message = str(error) or "out of memory."
    tell(f"rrfd: error: {message}")
    return 1
