"""Print docs/labelling.md's table: wrong labels that `audit` finds, and what `suggest` saves."""

import argparse

import numpy as np
from inputs import SETS, real_set
from report import print_table

import rrfd
from rrfd.evaluation import audit, random_splits

START, ROUNDS = 5, 4  # labelled images a class, and the rounds in which they are doubled


def found_in_top_tenth(described, labels, rng):
    classes, codes = np.unique(labels, return_inverse=True)
    changed = rng.permutation(len(codes))[: len(codes) // 10]
    codes[changed] += rng.integers(1, len(classes), len(changed))
    rows = audit(described, codes % len(classes)).rows
    return 100 * np.isin(changed, rows[: len(changed)]).mean()


def errors(described, labels, split, rng):
    """Percent wrong, on a third of the other images, after random and after suggested labels."""
    rest = rng.permutation(split.test)
    test, pool, train = rest[: len(rest) // 3], rest[len(rest) // 3 :], split.train
    at_random = np.r_[train, pool[: len(train)]]

    def fitted(rows):
        return rrfd.RRFDClassifier().fit(described[rows], labels[rows])

    for share in np.array_split(split.train, ROUNDS):
        picks = fitted(train).suggest(described[pool], len(share))
        train, pool = np.r_[train, pool[picks]], np.delete(pool, picks)
    return [100 - 100 * fitted(r).score(described[test], labels[test]) for r in (at_random, train)]


def first_of_new_class(described, labels, split, rng):
    """The place of the first suggestion of an unseen class, which is 2 % of the images."""
    new = labels == rng.choice(labels)
    train = split.train[~new[split.train]]
    pool = np.r_[split.test[~new[split.test]], rng.permutation(new.nonzero()[0])[: len(new) // 50]]
    model = rrfd.RRFDClassifier().fit(described[train], labels[train])
    return 1 + new[pool[model.suggest(described[pool], len(pool))]].argmax()


def rows(data, count, seed):
    savings = []
    for name in [name for name, sizes in SETS.items() if START in sizes]:
        images, labels = real_set(data, name)
        described, rng = rrfd.describe(images, local=True), np.random.default_rng(seed)
        splits = list(random_splits(labels, START, count, seed))
        found = np.mean([found_in_top_tenth(described, labels, rng) for _ in range(5)])
        before, after = np.mean([errors(described, labels, one, rng) for one in splits], axis=0)
        place = np.median([first_of_new_class(described, labels, one, rng) for one in splits])
        savings.append(100 * (1 - after / before))
        yield name, found, f"{before:.2f}", f"{after:.2f}", f"{savings[-1]:.0f}", f"{place:.0f}"
    yield "mean", "", "", "", f"{np.mean(savings):.0f}", ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds the sets")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    header = ["set", "wrong labels found", "errors, random", "errors, suggested", "fewer errors"]
    table = rows(arguments.data, arguments.splits, arguments.seed)
    print_table("Percent, and a place", [*header, "first of a new class"], table)
