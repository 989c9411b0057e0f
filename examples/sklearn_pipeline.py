"""Use the vectors in a scikit-learn pipeline, describing each image only once."""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rrfd
from rrfd.demo import views

(images, labels), (test_images, test_labels) = views(15, half=0), views(30, half=1)
pipeline = make_pipeline(rrfd.RRFDTransformer(), StandardScaler(), LogisticRegression())
grid = {
    "rrfdtransformer__illumination": ["gain", "affine"],
    "standardscaler__with_std": [True, False],
}

search = GridSearchCV(pipeline, grid, cv=3).fit(rrfd.describe(images, local=True), labels)
print(search.best_params_)
print(f"accuracy: {search.score(test_images, test_labels):.3f}")
