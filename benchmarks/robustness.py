"""Print the tables of docs/accuracy.md on changed images, sizes, novelty, masks, search, maps."""

import argparse
from functools import partial

import numpy as np
import peers
from cameras import as_bytes, jpeg
from inputs import SETS, mosaic_layout, real_set, resized
from report import print_table
from scipy.ndimage import affine_transform
from scoring import accuracy, models
from sklearn.metrics import accuracy_score, adjusted_rand_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors

import rrfd
from rrfd.evaluation import random_splits

FIVE = ["kth-tips", "kth-tips-grey", "uiuc-half", "neu-steel", "eurosat"]


def describe(images):
    return rrfd.describe(images, local=True)


def warped(image, matrix, order=3, mode="reflect"):
    """About the centre, at the same size."""
    centre = (np.array(image.shape[:2]) - 1) / 2
    planes = np.moveaxis(np.atleast_3d(image).astype(float), 2, 0)
    moved = [
        affine_transform(p, matrix, centre - matrix @ centre, order=order, mode=mode)
        for p in planes
    ]
    return np.dstack(moved).reshape(image.shape)


def turn(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def zoomed(image, factor):
    return resized(image, (round(image.shape[1] * factor), round(image.shape[0] * factor)))


CHANGES = {
    "none": lambda image, rng: image,
    "gain 0.1 to 1": lambda image, rng: image * rng.uniform(0.1, 1),
    "rotation, any angle": lambda image, rng: warped(image, turn(rng.uniform(0, 2 * np.pi))),
    "shear up to 0.5": lambda image, rng: warped(
        image, np.array([[1, 0], [rng.uniform(-0.5, 0.5), 1]])
    ),
    "rescaling 0.7 to 1.4": lambda image, rng: zoomed(
        image, np.exp(rng.uniform(*np.log([0.7, 1.4])))
    ),
    "noise, σ = 2": lambda image, rng: image + rng.normal(0, 2, image.shape),
    "noise, σ = 8": lambda image, rng: image + rng.normal(0, 8, image.shape),
    "JPEG, quality 90": lambda image, rng: jpeg(image, 90),
    "JPEG, quality 50": lambda image, rng: jpeg(image, 50),
}


def changes(data):
    columns = []
    for name in FIVE:
        images, labels = real_set(data, name)
        splits, rng = list(random_splits(labels, 5)), np.random.default_rng(0)
        fitted, clean = (
            models(describe(images), labels, splits),
            peers.on_all_cores(peers.lbp_histogram, images),
        )
        columns.append([])
        for change in CHANGES.values():
            changed = [as_bytes(change(image, rng)) for image in images]
            lbp = peers.best_accuracy(
                clean, labels, splits, peers.on_all_cores(peers.lbp_histogram, changed)
            )
            columns[-1].append(
                f"{accuracy(fitted, describe(changed), labels, splits):.1f} / {100 * lbp:.1f}"
            )
    print_table(
        "Percent right at T = 5: default / LBP",
        ["test images", *FIVE],
        zip(CHANGES, *columns, strict=True),
    )


def sizes(data):
    rows = []
    for name in [*FIVE, "brodatz-rotated"]:
        (images, labels), counts = real_set(data, name), SETS[name]
        crops = [
            x[len(x) // 4 :, x.shape[1] // 4 :][: len(x) // 2, : x.shape[1] // 2] for x in images
        ]
        whole, crop = describe(images), describe(crops)
        for count in counts:
            splits = list(random_splits(labels, count))
            on_whole, on_crop = models(whole, labels, splits), models(crop, labels, splits)
            cases = ((on_crop, crop), (on_whole, crop), (on_whole, whole), (on_crop, whole))
            rows.append([name, count, *(accuracy(*case, labels, splits) for case in cases)])
    header = ["set", "T", "crops → crops", "whole → crops", "whole → whole", "crops → whole"]
    print_table("Percent right, trained → tested", header, rows)


def novelty(data):
    rows = []
    for name in FIVE:
        images, labels = real_set(data, name)
        described, classes, rng = describe(images), np.unique(labels), np.random.default_rng(0)
        for count in SETS[name]:
            figures = []
            for train, test in random_splits(labels, count):
                strange = np.isin(labels, rng.choice(classes, len(classes) // 4, replace=False))
                train, new = train[~strange[train]], strange[test]
                model = rrfd.RRFDClassifier(reject=0.05).fit(described[train], labels[train])
                answers, confidence = model.predict_with_probability(described[test])
                rejected, score = answers == "unknown", model.novelty_score(described[test])
                right = model.set_params(reject=None).score(
                    described[test[~new]], labels[test[~new]]
                )
                figures.append(
                    [
                        roc_auc_score(new, score),
                        rejected[new].mean(),
                        rejected[~new].mean(),
                        right,
                        confidence[~new].mean(),
                    ]
                )
            rows.append([name, count, *(100 * np.mean(figures, axis=0))])
    header = [
        "set",
        "T",
        "AUROC",
        "strangers rejected",
        "familiar rejected",
        "familiar right",
        "mean probability",
    ]
    print_table("Percent, with a quarter of the classes held out", header, rows)


def masks(data):
    images, labels = real_set(data, "kth-tips")
    rng, splits = np.random.default_rng(0), list(random_splits(labels, 5))
    y, x = np.indices((200, 200)) - 99.5
    lobes = [1 + 0.2 * np.sin(3 * np.arctan2(y, x) + rng.uniform(0, 6)) for _ in images]
    inside = [np.hypot(y, x) < 55 * lobe for lobe in lobes]
    backgrounds = [images[rng.choice(np.flatnonzero(labels != label))] for label in labels]
    pasted = [
        np.where(m[..., None], a, b) for m, a, b in zip(inside, images, backgrounds, strict=True)
    ]
    matrices = [
        turn(rng.uniform(0, 6.3)) @ np.array([[1, rng.uniform(-0.5, 0.5)], [0, 1]]) for _ in images
    ]
    moved = [warped(image, m) for image, m in zip(pasted, matrices, strict=True)]
    moved_inside = [
        warped(mask, m, 1, "constant") > 0.99 for mask, m in zip(inside, matrices, strict=True)
    ]

    rows = []
    for name, make, projection in (
        ("default", rrfd.RRFDClassifier, "mean"),
        ("paper", rrfd.paper_classifier, "sum"),
    ):
        plain, masked, both_moved = (
            rrfd.describe(x, projection=projection, local=True, masks=m)
            for x, m in ((pasted, None), (pasted, inside), (moved, moved_inside))
        )
        rows.append([name])
        for trained, tested in ((plain, plain), (masked, masked), (masked, both_moved)):
            fitted = [make().fit(trained[train], labels[train]) for train, _ in splits]
            rows[-1].append(accuracy(fitted, tested, labels, splits))
        apart = rrfd.pairwise_distances(both_moved, masked)
        rows[-1].append(
            float(np.median(apart.diagonal()) / np.median(apart[labels[:, None] != labels]) * 100)
        )
    header = [
        "method",
        "no masks",
        "masks",
        "test image and mask warped",
        "distance to own warp (% of between classes)",
    ]
    print_table("kth-tips pasted over other classes, T = 5", header, rows)


def search(data):
    rows = []
    for name in FIVE:
        images, labels = real_set(data, name)
        found = [rrfd.TextureIndex().fit(images).kneighbors(images, 11)[1][:, 1:]]
        for peer in (peers.lbp_histogram, peers.lbp_and_colour):
            found.append(
                NearestNeighbors(n_neighbors=10)
                .fit(peers.on_all_cores(peer, images))
                .kneighbors()[1]
            )
        rows.append([name, *(100 * np.mean(labels[ids] == labels[:, None]) for ids in found)])
    print_table("Precision at 10, percent", ["set", "TextureIndex", "LBP", "LBP + histogram"], rows)


def maps(data):
    images, _ = real_set(data, "brodatz-rotated", native=True)
    photos, rng = np.reshape(images, (13, 7, 512, 512)), np.random.default_rng(0)
    names = [
        "`predict_map`, 20 crops of 64 × 64 a class",
        "`predict_map`, 3 whole images a class",
        "`segment` (adjusted Rand index × 100)",
    ]
    figures = []
    for _ in range(30):
        layout, chosen, turns = (
            mosaic_layout(512, 5, rng),
            rng.permutation(13)[:5],
            rng.permutation(7),
        )
        mosaic, others = np.choose(layout, photos[chosen, turns[0]]), photos[chosen][:, turns[1:]]
        corners = rng.integers(0, 449, (20, 2))
        crops = [
            others[k, i % 6, y : y + 64, x : x + 64]
            for k in range(5)
            for i, (y, x) in enumerate(corners)
        ]
        on_crops = rrfd.RRFDClassifier().fit(crops, np.arange(5).repeat(20))
        on_whole = rrfd.RRFDClassifier().fit(
            others[:, :3].reshape(-1, 512, 512), np.arange(5).repeat(3)
        )
        figures.append([])
        for make, judge in (
            (on_crops.predict_map, accuracy_score),
            (on_whole.predict_map, accuracy_score),
            (partial(rrfd.segment, n_textures=5), adjusted_rand_score),
        ):
            figures[-1].append(100 * judge(layout.ravel(), make(mosaic).ravel()))
    rows = zip(names, np.mean(figures, axis=0), np.min(figures, axis=0), strict=True)
    title = "30 five-texture mosaics of brodatz-rotated, 512 × 512"
    print_table(title, ["", "mean", "worst"], rows)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (changes, sizes, novelty, masks, search, maps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds the sets")
    parser.add_argument("--only", choices=tables)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else tables:
        tables[name](arguments.data)
