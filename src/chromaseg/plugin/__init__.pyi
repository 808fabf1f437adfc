from .regions import layer_regions as layer_regions
from .regions import layer_strokes as layer_strokes
from .scripting import segment_layer as segment_layer
from .source import layer_image as layer_image
from .widget import SegmentationWidget as SegmentationWidget
