"""Map a satellite scene from training polygons, and write land_cover.tif.

    python map_land_cover.py SCENE.tif POLYGONS.shp FIELD

FIELD holds each polygon's class, as a number from 1. This needs rasterio, pyogrio and shapely.
"""

import sys

import numpy as np
import rasterio
import shapely
from pyogrio.raw import read
from rasterio.features import rasterize
from rasterio.warp import transform_geom

import rrfd

scene, polygons, field = sys.argv[1:]

about, _, outlines, (classes,) = read(polygons, columns=[field])
with rasterio.open(scene) as raster:
    shapes = transform_geom(about["crs"], raster.crs, list(shapely.from_wkb(outlines)))
    labels = rasterize(
        zip(shapes, classes.tolist(), strict=True),
        raster.shape,
        transform=raster.transform,
        all_touched=True,
    )

segmenter = rrfd.Segmenter().fit([scene], [labels])
segmenter.predict_map(scene, out="land_cover.tif")

with rasterio.open("land_cover.tif") as written:
    found = written.read(1, masked=True)
    hectares = np.bincount(found.compressed()) * abs(written.transform.determinant) / 1e4
for number in np.flatnonzero(hectares):
    print(f"class {number}: {hectares[number]:,.0f} hectares")
print(f"scales of texture: {segmenter.scales_}; smoothing: {segmenter.smoothing_:g} pixels")
print(f"agreement with the polygons: {np.mean(found[labels > 0] == labels[labels > 0]):.3f}")
