"""Print the accuracy table of docs/accuracy.md."""

import argparse
from dataclasses import replace

import numpy as np
import peers
from inputs import SETS, real_set
from report import print_table

from rrfd.evaluation import DEFAULT, PAPER, Evaluation


def rows(data, network):
    for name, sizes in SETS.items():
        images, labels = real_set(data, name)
        each = np.arange(len(labels))  # the published protocol keeps no near copies together
        default, paper = (Evaluation(images, labels, each, method) for method in (DEFAULT, PAPER))
        median = Evaluation(paper.descriptors, labels, each, replace(PAPER, sigma="median"))
        vectors = [peers.on_all_cores(peers.lbp_and_colour, images)]
        if network:
            vectors.append(peers.dinov2(images))
        for size in sizes:
            splits = default.splits(size)
            ours = [evaluation.accuracies(splits).mean() for evaluation in (default, paper, median)]
            theirs = [peers.best_accuracy(x, labels, splits) for x in vectors]
            yield name, size, *(100 * np.array(ours + theirs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds the sets")
    parser.add_argument("--network", action="store_true", help="add DINOv2-small")
    arguments = parser.parse_args()
    header = ["set", "T", "default", "paper", 'paper, `sigma="median"`', "LBP + histogram"]
    print_table(
        "Percent right",
        header + ["DINOv2-small"] * arguments.network,
        list(rows(arguments.data, arguments.network)),
    )
