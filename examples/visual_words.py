"""Cluster patches into visual words, and describe each photograph by its words."""

import numpy as np
from sklearn.cluster import KMeans

import rrfd
from rrfd.demo import photographs

photos = photographs()
patches = [rrfd.describe_windows(photo, window=48, stride=24) for photo in photos.values()]
vectors = rrfd.RRFDTransformer().fit_transform(rrfd.concatenate(patches))
words = KMeans(n_clusters=8, random_state=0).fit_predict(vectors).reshape(len(photos), -1)

counts = np.array([np.bincount(row, minlength=8) for row in words])
for name, row in zip(photos, counts, strict=True):
    print(f"{name:8}", row)
print(f"patches whose word belongs to their photograph: {counts.max(0).sum() / counts.sum():.3f}")
