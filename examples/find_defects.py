"""Inspect a photograph of gravel with a detector that has seen only good tiles; write heat.png."""

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score

import rrfd
from rrfd.demo import photographs

top, part = np.split(photographs()["gravel"].astype(float), [320])
detector = rrfd.DefectDetector().fit(
    [tile for row in np.split(top, 2) for tile in np.split(row, 4, axis=1)]
)

worn, scratch = np.s_[50:100, 100:150], np.s_[130:133, 300:420]
part[worn], part[scratch] = gaussian_filter(part, 2)[worn], 255
truth = np.zeros(part.shape, bool)
truth[worn] = truth[scratch] = True

print("faulty" if detector.predict([part]) == -1 else "good")
for box, area, score in detector.find(part):
    print(f"a defect within {box}, of {area} pixels, scores {score:.1f}")

heat = detector.anomaly_map(part)
rrfd.plot.heat_map(part, heat, detector.threshold_).savefig("heat.png", dpi=90)
print(f"AUROC of the pixels: {roc_auc_score(truth.ravel(), heat.ravel()):.3f}")
