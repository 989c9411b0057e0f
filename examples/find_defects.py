"""Find defects with an outlier detector that has seen only good surface."""

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.covariance import LedoitWolf
from sklearn.metrics import roc_auc_score

import rrfd
from rrfd.demo import photographs

good, inspected = np.split(photographs()["gravel"].astype(float), 2)
inspected[60:110, 100:150] = gaussian_filter(inspected, 2)[60:110, 100:150]  # worn smooth
inspected[180:184, 300:420] = 255  # scratched
defects = np.zeros(inspected.shape, bool)
defects[60:110, 100:150] = defects[180:184, 300:420] = True

transformer = rrfd.RRFDTransformer()
detector = LedoitWolf().fit(transformer.fit_transform(rrfd.describe_windows(good, 32, 8)))
windows = rrfd.describe_windows(inspected, 32, 32)
scores = detector.mahalanobis(transformer.transform(windows)).reshape(windows.grid_shape)

for row, column in np.argwhere(scores >= np.sort(scores, axis=None)[-4]):
    print(f"suspect: the window at y={32 * row}, x={32 * column}")
faulty = defects.reshape(8, 32, 16, 32).any(axis=(1, 3))
print(f"area under the ROC curve: {roc_auc_score(faulty.ravel(), scores.ravel()):.3f}")
