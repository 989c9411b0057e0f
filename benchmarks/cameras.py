"""Changes of camera, applied to 8-bit test images."""

import io

import numpy as np
from inputs import resized
from PIL import Image
from scipy import ndimage


def as_bytes(image):
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


def jpeg(image, quality):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def blurred(image, sigma=1):
    return ndimage.gaussian_filter(image.astype(np.float32), sigma, axes=(0, 1))


def resampled(image):
    height, width = image.shape[:2]
    return resized(resized(image, (width * 2 // 3, height * 2 // 3)), (width, height))


# Each takes an image and a random generator. A fit damps these kinds of change.
USUAL = {
    "noise": lambda image, rng: image + rng.normal(0, 8, image.shape),
    "JPEG": lambda image, rng: jpeg(image, 50),
    "blur": lambda image, rng: blurred(image),
    "gamma": lambda image, rng: 255 * (image / 255) ** rng.choice([0.7, 1.3]),
    "tint": lambda image, rng: image * 0.88 * rng.uniform(0.88, 1.12, image.shape[2:] or 1),
}
# And it knows nothing of these.
OTHER = {
    "median": lambda image, rng: ndimage.median_filter(image, 3, axes=(0, 1)),
    "motion": lambda image, rng: ndimage.uniform_filter1d(image.astype(np.float32), 4, axis=1),
    "resampling": lambda image, rng: resampled(image),
    "haze": lambda image, rng: 0.75 * image + 40,
    "speckle": lambda image, rng: image * rng.normal(1, 0.06, image.shape),
}
