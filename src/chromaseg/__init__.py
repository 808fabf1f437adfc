"""Segment colour and stain images by k-means, and measure the result.

The public names are listed in ``__init__.pyi``, and each is imported when first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
