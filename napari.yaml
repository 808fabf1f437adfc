name: napari-chromaseg
display_name: Color Segmentation
