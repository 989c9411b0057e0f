"""A table with a row for each region of a label image: its class, and its texture vector."""

import numpy as np
import pandas as pd
from skimage.measure import regionprops_table
from skimage.segmentation import slic

import rrfd
from rrfd.demo import photographs

names, sheets = zip(*photographs().items(), strict=True)
known, scene = np.split(np.hstack(sheets), 2)  # three textures side by side, in two halves


def superpixels(image):
    return slic(image, n_segments=100, compactness=1, channel_axis=None)


labels = superpixels(known)
columns = regionprops_table(labels, properties=["centroid"])["centroid-1"]
textures = np.take(names, columns.astype(int) // sheets[0].shape[1])
model = rrfd.RRFDClassifier().fit(rrfd.describe_regions(known, labels)[1], textures)

labels = superpixels(scene) + 2
labels[40, 40], labels[100, 600:700] = 1, 2  # a pixel and a thin line are regions too
ids, regions = rrfd.describe_regions(scene, labels)

transformer = rrfd.RRFDTransformer().fit(regions)
table = pd.DataFrame(
    transformer.transform(regions),
    pd.Index(ids, name="region"),
    transformer.get_feature_names_out(),
)
table["pixels"] = np.bincount(labels.ravel())[ids]
table["texture"], table["probability"] = model.predict_with_probability(regions)
print(table.iloc[:, -4:].round(3))
