"""From what users bring (arrays, files, Pillow images, masks) to pixels for the kernels."""
