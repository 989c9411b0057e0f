"""Classify a folder with one subfolder a class: python classify_folder.py [FOLDER]"""

import sys

from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split

import rrfd
from rrfd.demo import views

images, labels = rrfd.datasets.load_folder(sys.argv[1]) if sys.argv[1:] else views(30, half=0)
train, test, train_labels, test_labels = train_test_split(
    images, labels, train_size=0.2, stratify=labels, random_state=0
)

model = rrfd.RRFDClassifier().fit(train, train_labels)
print(classification_report(test_labels, model.predict(test), digits=3))
