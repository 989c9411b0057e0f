"""Uses rrfd as another project would, so that its types and its install are checked."""

from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import rrfd


def main() -> None:
    noise = np.random.default_rng(0).random((8, 40, 40))
    images = np.concatenate([noise[:4], noise[4:].cumsum(axis=1)])
    labels = ["rough"] * 4 + ["streaked"] * 4

    described = assert_type(rrfd.describe(images, local=True), rrfd.Descriptors)
    distances = assert_type(rrfd.pairwise_distances(described), NDArray[np.float64])
    model = assert_type(rrfd.RRFDClassifier().fit(described[::2], labels[::2]), rrfd.RRFDClassifier)
    assert distances.shape == (8, 8)
    assert list(model.predict(images)) == labels
    print("The downstream project works.")


if __name__ == "__main__":
    main()
