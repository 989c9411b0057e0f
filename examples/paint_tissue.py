"""Map a micrograph of colon from ten strokes, and write tissue.png."""

import numpy as np
from PIL import Image, ImageDraw
from skimage.data import immunohistochemistry

import rrfd

# The ends of each stroke, as x, y, x, y. They are model-labelled, and serve only to illustrate.
STROKES = {
    "gland": [(40, 80, 130, 170), (370, 60, 430, 200), (70, 330, 120, 440), (295, 340, 365, 385)],
    "stroma": [(170, 290, 290, 265), (480, 30, 485, 220), (195, 380, 235, 480)],
    "lumen": [(10, 310, 25, 440), (322, 95, 365, 180), (448, 410, 450, 445)],
}

image = immunohistochemistry()
canvas = Image.new("L", image.shape[1::-1])
for number, lines in enumerate(STROKES.values(), 1):
    for line in lines:
        ImageDraw.Draw(canvas).line(line, number, width=5)
strokes = np.asarray(canvas)

segmenter = rrfd.Segmenter().fit([image], [strokes])
found = segmenter.predict_map(image, output="indices")

painted = np.where(
    strokes[..., None],
    np.uint8([[0, 0, 0], [31, 119, 180], [255, 127, 14], [44, 160, 44]])[strokes],
    image,
)
figure = rrfd.plot.texture_map(painted, found, list(STROKES))
figure.savefig("tissue.png", dpi=90)
for name, pixels in zip(STROKES, np.bincount(found.ravel()), strict=True):
    print(f"{name}: {pixels / found.size:.0%} of the area")
print(f"mean IoU on held-out strokes: {segmenter.held_out_score_:.3f}")
