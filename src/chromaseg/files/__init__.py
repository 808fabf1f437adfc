"""Reading images and writing results."""

from os import PathLike

FilePath = str | PathLike[str]
