"""Print docs/accuracy.md's tables beside the peers: on clean images, and with a changed camera."""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
import peers
from cameras import OTHER, USUAL, as_bytes
from inputs import SETS, real_set, real_splits
from report import print_table
from scoring import accuracy, models

import rrfd
from rrfd._learn.splits import Split
from rrfd.evaluation import PAPER, Evaluation

CHANGES = USUAL | OTHER
TESTED = 150  # images of each set that are changed


@peers.remembered
def peer_variants(peer, images):
    """The peer's vectors, in each of its forms."""
    if peer == "DINOv2-small":
        return [peers.dinov2(images, bfloat16=True)]
    both = peers.on_all_cores(peers.lbp_and_colour, images)
    return [both, both[:, : sum(points + 2 for points, _ in peers.SCALES)]]


def clean_rows(data, rivals, seed):
    for name, sizes in SETS.items():
        images, labels = real_set(data, name)
        described, each = rrfd.describe(images, local=True), np.arange(len(labels))
        paper = Evaluation(images, labels, each, PAPER)  # the protocol keeps no copies together
        median = Evaluation(paper.descriptors, labels, each, replace(PAPER, sigma="median"))
        for size in sizes:
            splits = real_splits(data, name, size, seed=seed)
            row = [accuracy(models(described, labels, splits), described, labels, splits)]
            row += [100 * evaluation.accuracies(splits).mean() for evaluation in (paper, median)]
            for peer in rivals:
                variants = peer_variants(peer, images)
                row.append(100 * max(peers.best_accuracy(x, labels, splits) for x in variants))
            yield name, size, *row


def changed_rows(data, rivals, seed):
    for name, (size, *_) in SETS.items():
        images, labels = real_set(data, name)
        splits, rng = real_splits(data, name, size, 5, seed), np.random.default_rng(0)
        pool = splits[0].test if name == "colorectal" else len(labels)
        rows = np.sort(rng.permutation(pool)[:TESTED])
        changed = [[as_bytes(change(images[i], rng)) for i in rows] for change in CHANGES.values()]
        # Each test image stands after the training images, whose own changed copies are left out.
        splits = [
            Split(train, len(labels) + np.flatnonzero(~np.isin(rows, train))) for train, _ in splits
        ]
        labels = np.concatenate([labels, labels[rows]])

        described = rrfd.describe(images, local=True)
        score = partial(accuracy, models(described, labels, splits), labels=labels, splits=splits)
        ours = [score(rrfd.concatenate([described, rrfd.describe(x, local=True)])) for x in changed]
        row = [np.mean(ours[: len(USUAL)]), np.mean(ours[len(USUAL) :])]
        for peer in rivals:
            clean, figures = peer_variants(peer, images), []
            for some in changed:
                variants = map(np.vstack, zip(clean, peer_variants(peer, some), strict=True))
                figures.append(100 * max(peers.best_accuracy(x, labels, splits) for x in variants))
            row += [np.mean(figures[: len(USUAL)]), np.mean(figures[len(USUAL) :])]
        worst = np.argmin(ours)
        yield name, *row, f"{ours[worst]:.1f}, {list(CHANGES)[worst]}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds the sets")
    parser.add_argument("--network", action="store_true", help="add DINOv2-small")
    parser.add_argument("--seed", type=int, default=0, help="of the splits")
    arguments = parser.parse_args()
    rivals = ["LBP", "DINOv2-small"][: 1 + arguments.network]
    inputs = arguments.data, rivals, arguments.seed
    header = ["set", "T", "default", "paper", 'paper, `sigma="median"`', *rivals]
    print_table("Percent right", header, clean_rows(*inputs))
    columns = [f"{name}, {kind}" for name in ["default", *rivals] for kind in ("usual", "other")]
    header = ["set", *columns, "default's worst"]
    print_table("Percent right with a changed camera", header, changed_rows(*inputs))
