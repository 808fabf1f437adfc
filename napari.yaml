name: napari-chromaseg
display_name: chromaseg
visibility: public
categories: [Segmentation, Measurement, IO]
contributions:
  commands:
    - id: napari-chromaseg.widget
      title: Color Segmentation
      python_name: chromaseg.plugin.widget:SegmentationWidget
    - id: napari-chromaseg.read
      title: Open with orientation and pixel size
      python_name: chromaseg.plugin.reader:get_reader
    - id: napari-chromaseg.sample
      title: Open the DAB and haematoxylin sample
      python_name: chromaseg.plugin.reader:sample
  widgets:
    - command: napari-chromaseg.widget
      display_name: Color Segmentation
  menus:
    napari/layers/segment:
      - command: napari-chromaseg.widget
  readers:
    - command: napari-chromaseg.read
      accepts_directories: true
      filename_patterns:
        ["*.png", "*.jpg", "*.jpeg", "*.bmp", "*.webp", "*.tif", "*.tiff", "*.btf", "*.tf8", "*.svs", "*.ndpi",
         "*.qptiff", "*.scn", "*.bif", "*.zarr"]
  sample_data:
    - command: napari-chromaseg.sample
      key: ihc
      display_name: Immunohistochemistry (DAB and haematoxylin)
