"""Reading images and writing results."""

from os import PathLike

type FilePath = str | PathLike[str]

COMPANION = ".ome"
"""The suffix of a file that only describes the TIFFs beside it."""
