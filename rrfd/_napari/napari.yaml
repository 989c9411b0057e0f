# This folder has no __init__.py, so that what imports every module of rrfd does not need napari.
name: rrfd
display_name: rrfd
categories: [Segmentation]
contributions:
  commands:
    - id: rrfd.paint
      title: Map from strokes
      python_name: rrfd._napari.widget:PaintingWidget
  widgets:
    - command: rrfd.paint
      display_name: Map from strokes
