"""The cases of tests/saved/0.1.0: files that a release saved, with the answers that it gave.

``python tests/frozen.py FOLDER`` writes such a folder with the installed version. Do that once for
each release, and never for a folder that exists: it stands for what users have stored.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from textures import as_bytes, disc, texture

import rrfd

# name: (channels, the estimators' options)
CASES = {
    "rgb": (3, {}),
    "bands": (5, {}),
    "masks": (1, {}),
    "oriented": (1, {"oriented": True}),
    "affine": (3, {"illumination": "affine"}),
    "none": (3, {"illumination": "none"}),
    "downscale": (1, {"downscale": 2}),
}
KINDS = ["classifier", "transformer", "index", "descriptors", "paper"]
LABELS = np.tile(["cork", "felt", "linen"], 4)


def make_pixels(case):
    """Twelve images to train on and six to ask about. The classes overlap in every respect."""
    channels, options = CASES[case]
    scale, rng = options.get("downscale", 1), np.random.default_rng(0)
    grains = scale * np.array([(0.6, 1.2), (0.9, 1.1), (1.3, 1.3)])
    tints = rng.uniform(0.75, 1, (3, channels))
    return as_bytes(
        [
            texture((24 * scale, 28 * scale, channels), i, grains[i % 3])
            * (tints[i % 3] * rng.uniform(0.9, 1.1, channels) * rng.uniform(0.7, 1))
            for i in range(18)
        ]
    )


def as_images(case, pixels):
    """The images as the case presents them."""
    if case == "masks":
        outside = ~disc(pixels.shape[1:], 0.55)[..., None]
        return list(np.ma.array(pixels, mask=np.broadcast_to(outside, pixels.shape)))
    if case == "none":  # files have a bit depth, which counts where brightness does
        deep = Image.fromarray(pixels[-1, ..., 0] * np.uint16(257))
        return [*map(Image.fromarray, pixels[:-1]), deep]
    return list(pixels)


def fit(case, kind, images):
    options = CASES[case][1]
    scale = options.get("downscale", 1)
    if kind == "descriptors":
        return rrfd.describe(images[:3], bin_size=0.5, local=True, downscale=scale)
    if kind == "paper":
        paper = rrfd.paper_classifier("median").set_params(
            describe__bin_size=0.5,
            describe__downscale=scale,
            kernel__illumination=options.get("illumination", "paper"),
        )
        return paper.fit(images, LABELS)
    if kind == "classifier":
        return rrfd.RRFDClassifier(bin_size=0.5, **options).fit(images, LABELS)
    make = rrfd.RRFDTransformer if kind == "transformer" else rrfd.TextureIndex
    return make(**options).fit(images)


def answers(case, kind, thing, queries):
    """What a saved thing is asked, by name."""
    if kind == "descriptors":
        fresh = rrfd.describe(queries, bin_size=0.5, downscale=thing.settings.downscale)
        return {
            "counts": thing.counts,
            "means": thing.means,
            "covariances": thing.covariances,
            "distances": rrfd.pairwise_distances(thing, fresh, "none"),
            "vectors": rrfd.RRFDTransformer(**CASES[case][1]).fit_transform(thing),
        }
    if kind == "paper":
        return {"labels": thing.predict(queries), "votes": thing.decision_function(queries)}
    if kind == "classifier":
        windows = [np.asarray(query) for query in queries[:4]]
        return {
            "labels": thing.predict(queries),
            "probabilities": thing.predict_proba(queries),
            "novelty": thing.novelty_score(queries),
            "map": thing.predict_map(np.hstack(windows), 16, output="indices"),
        }
    if kind == "transformer":
        return {
            "vectors": thing.transform(queries),
            "names": thing.get_feature_names_out().astype(str),
        }
    return dict(zip(("distances", "indices"), thing.kneighbors(queries, 3), strict=True))


def write_shards(images, folder):
    from distributed import Client

    with Client(processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None):
        rrfd.distributed.describe(images, output=folder, chunk_size=2, bin_size=0.5, local=True)


def write(folder):
    folder.mkdir()
    for case in CASES:
        (folder / case).mkdir()
        stored = {"pixels": make_pixels(case)}
        images = as_images(case, stored["pixels"])
        for kind in KINDS:
            thing = fit(case, kind, images[:12])
            rrfd.save(thing, folder / case / f"{kind}.rrfd")
            given = answers(case, kind, thing, images[12:])
            stored |= {f"{kind} {name}": value for name, value in given.items()}
        np.savez_compressed(folder / case / "answers.npz", **stored)
    write_shards(make_pixels("rgb")[:3], folder / "rgb" / "shards")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
